#include "engine/keyspace/eviction.h"

#include <stdlib.h>

#include "engine/base/alloc.h"
#include "engine/client/dispatch.h"
#include "engine/keyspace/access.h"
#include "engine/keyspace/compaction.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/snapshot.h"

enum {
    MEASURE_PERIOD_MS = 100,
    UNCHECKED_WRITES_MAX = 64,
    VICTIMS_AT_ONCE = 16,
    SCANNED_MAX = 64 * 1024, /* for one round, once it has found any candidate */
    RARE_SHARE = 16,         /* Deadlines are rare when fewer keys than one in this have one. */
    SLICE_BYTES = 256 * 1024,
    BATCH_LOG_SIZE = 16 * 1024,
};

/* Memory beyond the limit comes in four kinds: gaps in slabs, gaps in the heap's pages, freed pages
 * and a snapshot's copies. Each is put up with as far as this, and is then acted on. */
static size_t allowance(const struct engine *engine) {
    return compaction_allowance((size_t)engine->settings.maxmemory);
}

struct eviction {
    /* The last measure of the process. Between measures only this thread's allocations count. */
    struct mem_stats measured;
    int64_t measured_balance, measured_ms;
    uint64_t measured_freed_bytes;

    /* There is room until this thread's balance passes this, under this limit. */
    int64_t safe_balance, safe_limit;
    unsigned unchecked_writes; /* They may refill the pools, which the balance does not show. */
    int64_t ticked_ms;
    bool behind; /* still over the limit after the last slice */

    size_t evicted_bytes; /* since freed pages were last looked at */
    uint64_t position;
    struct buffer candidates, name;
};

struct candidate {
    struct entry *entry;
    int64_t merit; /* The highest goes first. */
};

struct eviction *eviction_new(void) {
    return mem_zalloc(sizeof(struct eviction));
}

void eviction_free(struct eviction *e) {
    buffer_free(&e->candidates);
    buffer_free(&e->name);
    mem_free(e);
}

static void measure(struct engine *engine) {
    struct eviction *e = engine->eviction;
    e->measured_freed_bytes = disposal_freed_bytes(engine->disposal);
    e->measured = mem_stats();
    e->measured_balance = mem_thread_balance();
    e->measured_ms = engine->now_ms;
}

/* Not while another thread frees: what it has freed so far would be taken off twice. */
static void measure_if_settled(struct engine *engine) {
    if (!disposal_is_pending(engine->disposal) || !engine->eviction->measured.allocated)
        measure(engine);
}

static size_t exempt_bytes(const struct engine *engine) {
    return engine->effects.bytes.capacity + snapshot_memory(engine->snapshot) +
           compaction_gap_bytes(engine);
}

static int64_t estimate_used(const struct engine *engine) {
    const struct eviction *e = engine->eviction;
    return (int64_t)(e->measured.allocated - exempt_bytes(engine)) + mem_thread_balance() -
           e->measured_balance;
}

size_t eviction_used_memory(const struct engine *engine) {
    size_t allocated = mem_stats().allocated, exempt = exempt_bytes(engine);
    return allocated - MIN(allocated, exempt);
}

/* The part of the last measure that another thread has been given to free. */
static int64_t leaving_bytes(const struct engine *engine) {
    return (int64_t)(disposal_handed_bytes(engine->disposal) -
                     engine->eviction->measured_freed_bytes);
}

/* The gaps in the heap's pages, beyond their allowance. */
static int64_t scattered_bytes(const struct engine *engine) {
    const struct mem_stats *measured = &engine->eviction->measured;
    size_t gaps = measured->active - measured->allocated;
    return (int64_t)(gaps - MIN(gaps, allowance(engine)));
}

/* How far memory is over the limit. What another thread is about to free is not paid for, but a
 * cache does pay for heap pages that are partly empty. */
static int64_t excess(const struct engine *engine) {
    int64_t limit = engine->settings.maxmemory;
    if (engine->settings.maxmemory_policy != EVICT_NOTHING)
        limit -= MIN(scattered_bytes(engine), limit / 2);
    return estimate_used(engine) - leaving_bytes(engine) - limit;
}

static bool needs_deadline(enum eviction_policy policy) {
    return policy < EVICT_ALLKEYS_LRU;
}

static size_t eligible_count(const struct engine *engine, const struct db *db) {
    enum eviction_policy policy = engine->settings.maxmemory_policy;
    if (policy == EVICT_NOTHING) return 0;
    return needs_deadline(policy) ? db->deadline_count : db->entries.count;
}

/* Each database as often as it has keys to give. NULL if none has. */
static struct db *choose_db(struct engine *engine) {
    struct db *chosen = NULL;
    size_t total = 0;
    for (int64_t i = 0; i < engine->settings.databases; i++) {
        size_t count = eligible_count(engine, engine->dbs[i]);
        total += count;
        if (count && random_below(&engine->random, total) < count) chosen = engine->dbs[i];
    }
    return chosen;
}

static int64_t merit_of(struct engine *engine, const struct entry *entry) {
    switch (engine->settings.maxmemory_policy) {
    case EVICT_VOLATILE_TTL: return -entry_deadline_ms(entry);
    case EVICT_VOLATILE_RANDOM:
    case EVICT_ALLKEYS_RANDOM: return (int64_t)random_next(&engine->random);
    case EVICT_VOLATILE_LFU:
    case EVICT_ALLKEYS_LFU: return -(int64_t)access_frequency(engine, entry);
    default: return access_idle_ms(engine, entry);
    }
}

static void consider(void *context, void *item, uint64_t hash) {
    (void)hash;
    struct engine *engine = context;
    if (needs_deadline(engine->settings.maxmemory_policy) && entry_deadline_ms(item) == NO_DEADLINE)
        return;
    *ARRAY_PUSH(&engine->eviction->candidates, struct candidate) =
        (struct candidate){item, merit_of(engine, item)};
}

/* Goes by the table's notes of deadlines, so as not to read all the keys that must stay. */
static size_t sample_rare(struct engine *engine, struct db *db, size_t wanted) {
    struct eviction *e = engine->eviction;
    uint64_t first_end = 0;
    for (;;) {
        size_t count = ARRAY_COUNT(&e->candidates, struct candidate);
        if (count >= MIN(wanted, db->deadline_count)) return count;
        uint64_t end = table_scan_timed(&db->entries, e->position, consider, engine);
        if (end == first_end) return count; /* It has gone round, and these came twice. */
        if (!first_end) first_end = end;
        e->position = end % TABLE_END;
    }
}

/* Gathers candidates, no key twice, and returns how many. */
static size_t sample(struct engine *engine, struct db *db, size_t wanted) {
    struct eviction *e = engine->eviction;
    e->candidates.size = 0;
    size_t count = 0, scanned = 0;
    if (eligible_count(engine, db) < db->entries.count / RARE_SHARE)
        count = sample_rare(engine, db, wanted / 2);
    if (count) return count;
    e->candidates.size = 0;
    for (uint64_t left = TABLE_END; left && count < wanted && (!count || scanned < SCANNED_MAX);) {
        uint64_t to = table_range_end(&db->entries, e->position, wanted);
        to = MIN(to, e->position + left);
        table_scan_range(&db->entries, e->position, to, consider, engine);
        left -= to - e->position;
        e->position = to % TABLE_END;
        scanned += wanted;
        count = ARRAY_COUNT(&e->candidates, struct candidate);
        if (count >= wanted / 2) break;
    }
    return count;
}

static void evict(struct engine *engine, struct db *db, struct candidate victim) {
    struct key key;
    key_open_entry(db, victim.entry, &engine->eviction->name, &key);
    struct call call = {.engine = engine, .db = db};
    CALL_LOG(&call, OP_DEL, key.name);
    key_delete(&call, &key);
    key_changed(&call, &key, EVENT_EVICTED, "evicted");
    engine->stats.evicted_keys++;
}

/* Two passes, since in one each step would wait for a load that depends on the last. */
static struct candidate *find_worst(struct candidate *candidates, size_t count) {
    int64_t highest = INT64_MIN;
    for (size_t i = 0; i < count; i++) highest = MAX(highest, candidates[i].merit);
    while (candidates->merit != highest) candidates++;
    return candidates;
}

/* Survivors of eviction are what keeps partly empty pages alive. */
static void huddle(const struct candidate *survivors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct value value = entry_value(survivors[i].entry);
        if (value.type != TYPE_STRING || value.encoding != STRING_FLAT) continue;
        value.object = mem_huddle(value.object);
        entry_store_value(survivors[i].entry, value);
    }
}

/* Evicts the worst of one sample, for at most `goal` bytes. Returns about how many that was. */
static int64_t evict_round(struct engine *engine, struct db *db, int64_t goal) {
    size_t per_victim = 2 * (size_t)engine->settings.maxmemory_samples;
    size_t count = sample(engine, db, VICTIMS_AT_ONCE * per_victim);
    struct candidate *candidates = ARRAY_ITEMS(&engine->eviction->candidates, struct candidate);
    int64_t freed = 0;
    for (size_t left = howmany(count, per_victim); left && freed < goal; left--) {
        struct candidate *worst = find_worst(candidates, count);
        freed += (int64_t)entry_memory(worst->entry);
        evict(engine, db, *worst);
        *worst = candidates[--count];
    }
    if (scattered_bytes(engine) > 0) huddle(candidates, count);
    return freed;
}

/* When the sizes of values shift, the heap frees pages faster than it gives them back by itself. */
static void give_back_pages(struct engine *engine, int64_t evicted_bytes) {
    struct eviction *e = engine->eviction;
    size_t allowed = allowance(engine);
    e->evicted_bytes += (size_t)evicted_bytes;
    if (e->evicted_bytes < allowed / 2) return;
    e->evicted_bytes = 0;
    measure_if_settled(engine);
    if (e->measured.resident - e->measured.active > allowed + allowed / 2) mem_purge();
}

size_t eviction_snapshot_pressure(const struct engine *engine) {
    size_t limit = (size_t)engine->settings.maxmemory, held = snapshot_memory(engine->snapshot);
    if (!limit || estimate_used(engine) + (int64_t)held <= (int64_t)limit) return 0;
    return 2 * held / allowance(engine);
}

/* Evicts for up to `budget` bytes. Returns false if memory is over the limit for good. */
static bool work_off_excess(struct engine *engine, int64_t budget) {
    struct eviction *e = engine->eviction;
    if (disposal_freed_bytes(engine->disposal) != e->measured_freed_bytes) measure(engine);
    int64_t over = excess(engine), limit = engine->settings.maxmemory;
    if (over > 0 && e->measured_ms != engine->now_ms && !choose_db(engine)) {
        measure_if_settled(engine); /* Refuse on a fresh figure only. */
        over = excess(engine);
    }
    bool possible = over <= 0;
    if (!possible && engine->running) possible = choose_db(engine) != NULL;
    if (!possible && !engine->running) {
        int64_t goal = MIN(over + MIN(limit / 2048, (int64_t)SLICE_BYTES / 4), budget);
        for (struct db *db; goal > 0 && (db = choose_db(engine));) {
            int64_t freed = evict_round(engine, db, goal);
            goal -= freed;
            over -= freed;
            give_back_pages(engine, freed);
        }
        effects_end_unit(&engine->effects);
        compaction_step(engine);
        possible = goal <= 0 || over <= 0;
    }
    e->behind = possible && over > 0;
    /* Less may leave than was estimated, so room that rests on that is checked at each write. */
    int64_t sure_room = -over - leaving_bytes(engine);
    e->safe_balance = mem_thread_balance() + MAX(sure_room, -1);
    e->safe_limit = possible ? limit : 0;
    return possible;
}

bool eviction_make_room(struct engine *engine) {
    struct eviction *e = engine->eviction;
    if (UNLIKELY(e->measured.allocated == 0)) measure(engine);
    int64_t growth = mem_thread_balance() - e->safe_balance;
    if (growth <= 0 && e->safe_limit == engine->settings.maxmemory &&
        ++e->unchecked_writes % UNCHECKED_WRITES_MAX != 0)
        return true;
    /* Twice the growth, so that eviction gains on any writer without one long pause. */
    return work_off_excess(engine, (e->safe_limit ? 2 * MAX(growth, 0) : 0) + SLICE_BYTES);
}

void eviction_take_over(struct engine *engine, int64_t balance) {
    int64_t shift = mem_thread_balance() - balance;
    engine->eviction->measured_balance += shift;
    engine->eviction->safe_balance += shift;
}

int64_t eviction_tick(struct engine *engine) {
    struct eviction *e = engine->eviction;
    bool due = llabs(engine->now_ms - e->ticked_ms) >= MEASURE_PERIOD_MS;
    if (!due && !e->behind) return e->ticked_ms + MEASURE_PERIOD_MS;
    e->behind = false;
    if (due) e->ticked_ms = engine->now_ms;
    if (engine->settings.maxmemory == 0) {
        e->measured.allocated = 0; /* so that a limit that is set later starts with a measure */
    } else {
        if (due) measure_if_settled(engine);
        if (!dispatch_admit(engine, CMD_WRITE, BATCH_LOG_SIZE))
            work_off_excess(engine, SLICE_BYTES);
    }
    return e->behind ? engine->now_ms : e->ticked_ms + MEASURE_PERIOD_MS;
}
