#include "engine/upkeep/eviction.h"

#include <stdlib.h>

#include "base/data.h"
#include "engine/call/call.h"
#include "engine/client/unit.h"
#include "engine/keyspace/access.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/snapshot.h"
#include "engine/upkeep/compaction.h"

enum {
    MEASURE_PERIOD_MS = 100,
    VICTIMS_AT_ONCE = 16,
    SCANNED_MAX = 64 * 1024, /* for one round, once it has found any candidate */
    RARE_SHARE = 16,         /* Deadlines are rare when fewer keys than one in this have one. */
    SLICE_BYTES = 256 * 1024,
    IDLE_BYTES_MIN = 4 * 1024 * 1024, /* The heap's own tables count among its freed pages. */
    BATCH_LOG_SIZE = 16 * 1024,
};

/* Memory beyond the limit comes in four kinds: gaps in slabs, gaps in the heap's pages, freed pages
 * and a snapshot's copies. Each is put up with as far as this, and is then acted on. */
static size_t allowance(const struct engine *engine) {
    return compaction_allowance((size_t)engine->settings.maxmemory);
}

struct eviction {
    size_t gap_bytes; /* in the heap's pages of data, as last measured */
    int64_t ticked_ms;
    size_t checked_bytes; /* of data, after the last write that was let in or the last slice */
    bool behind;          /* still over the limit after the last slice */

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

/* Not while another thread frees, as its gaps are about to close. */
static void measure_gaps(struct engine *engine) {
    if (!disposal_is_pending(engine->disposal)) engine->eviction->gap_bytes = data_measure_gaps();
}

size_t eviction_used_memory(const struct engine *engine) {
    return EVICTION_EMPTY_BYTES + disposal_live_bytes(engine->disposal);
}

/* The gaps in the heap's pages of data, beyond their allowance. */
static size_t scattered_bytes(const struct engine *engine) {
    size_t gaps = engine->eviction->gap_bytes;
    return gaps - MIN(gaps, allowance(engine));
}

/* How far the data is over the limit. A cache also pays for pages that its data leaves partly
 * empty. */
static int64_t excess(const struct engine *engine) {
    int64_t limit = engine->settings.maxmemory;
    if (engine->settings.maxmemory_policy != EVICT_NOTHING)
        limit -= MIN((int64_t)scattered_bytes(engine), limit / 2);
    return (int64_t)eviction_used_memory(engine) - limit;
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
static void defragment(const struct candidate *survivors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct value value = entry_value(survivors[i].entry);
        if (value.type != TYPE_STRING || value.encoding != STRING_FLAT || string_is_pinned(&value))
            continue;
        value.object = data_defragment(value.object);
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
    if (scattered_bytes(engine) > 0) defragment(candidates, count);
    return freed;
}

/* When the sizes of values shift, the heap frees pages faster than it gives them back by itself. */
static void give_back_pages(struct engine *engine, int64_t evicted_bytes) {
    struct eviction *e = engine->eviction;
    size_t allowed = MAX(allowance(engine), (size_t)IDLE_BYTES_MIN);
    e->evicted_bytes += (size_t)evicted_bytes;
    if (e->evicted_bytes < allowed / 2) return;
    e->evicted_bytes = 0;
    measure_gaps(engine);
    struct mem_stats heap = mem_stats();
    if (heap.resident - heap.active > allowed + allowed / 2) mem_purge();
}

size_t eviction_snapshot_pressure(const struct engine *engine) {
    size_t limit = (size_t)engine->settings.maxmemory, held = snapshot_memory(engine->snapshot);
    if (!limit || eviction_used_memory(engine) + held <= limit) return 0;
    return 2 * held / allowance(engine);
}

/* Evicts until the data is a little under the limit, but no more than about `budget` bytes. Returns
 * false if it ran out of keys to evict while over the limit. */
static bool evict_slice(struct engine *engine, int64_t budget) {
    int64_t margin = MIN(engine->settings.maxmemory / 2048, (int64_t)SLICE_BYTES / 4);
    int64_t goal = MIN(excess(engine) + margin, budget);
    for (struct db *db; goal > 0 && (db = choose_db(engine));) {
        int64_t freed = evict_round(engine, db, goal);
        goal -= freed;
        give_back_pages(engine, freed);
    }
    unit_end(engine);
    compaction_step(engine);
    return goal <= 0 || excess(engine) <= 0;
}

/* Returns false if the data is over the limit for good. */
static bool work_off_excess(struct engine *engine, int64_t budget) {
    struct eviction *e = engine->eviction;
    data_charge_to(disposal_account(engine->disposal));
    bool possible = choose_db(engine) && (engine->running || evict_slice(engine, budget));
    e->behind = possible && excess(engine) > 0;
    e->checked_bytes = eviction_used_memory(engine);
    return possible;
}

bool eviction_make_room(struct engine *engine) {
    struct eviction *e = engine->eviction;
    size_t used = eviction_used_memory(engine);
    if (LIKELY(excess(engine) <= 0)) {
        e->checked_bytes = used;
        return true;
    }
    /* Twice the growth, so that eviction gains on any writer without one long pause. */
    size_t growth = e->checked_bytes ? used - MIN(used, e->checked_bytes) : 0;
    return work_off_excess(engine, (int64_t)(2 * growth + SLICE_BYTES));
}

int64_t eviction_tick(struct engine *engine) {
    struct eviction *e = engine->eviction;
    bool due = llabs(engine->now_ms - e->ticked_ms) >= MEASURE_PERIOD_MS;
    if (!due && !e->behind) return e->ticked_ms + MEASURE_PERIOD_MS;
    e->behind = false;
    if (due) e->ticked_ms = engine->now_ms;
    if (engine->settings.maxmemory == 0) {
        e->checked_bytes = e->gap_bytes = 0; /* A limit that is set later starts afresh. */
    } else {
        if (due) measure_gaps(engine);
        if (excess(engine) > 0 && !engine_admit_to_log(engine, BATCH_LOG_SIZE, false))
            work_off_excess(engine, SLICE_BYTES);
    }
    return e->behind ? engine->now_ms : e->ticked_ms + MEASURE_PERIOD_MS;
}
