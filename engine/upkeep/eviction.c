/* Room is made in three ways, the least harmful first: cold strings are packed, values are moved to
 * close gaps in the heap, and keys are evicted. The work is done in slices, before each write and
 * on each tick, so no client waits long. The price is that the data may be over the limit for a
 * moment.
 *
 * With a limit of 64 MB, nothing happens up to 60 MB. From there, a SET of an 8 KB page first packs
 * one or two cold pages, until all are packed and the data grows again. Say that it is now 8 KB
 * over the limit. The next write must free that and a margin of 32 KB. With `maxmemory-samples` at
 * 5, it reads the next 160 keys of the table, and evicts the worst of them until 40 KB are gone, 16
 * at the most before it reads on. The margin then lets a dozen packed pages in with no eviction. */
#include "engine/upkeep/eviction.h"

#include <stdlib.h>

#include "base/data.h"
#include "engine/call/call.h"
#include "engine/client/unit.h"
#include "engine/keyspace/access.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/keyspace/heat.h"
#include "engine/keyspace/packing.h"
#include "engine/keyspace/snapshot.h"
#include "engine/upkeep/compaction.h"
#include "engine/upkeep/gaps.h"

enum {
    MEASURE_PERIOD_MS = 100,
    VICTIMS_AT_ONCE = 16, /* from one sample: the worst 16 of 160 beat the worst of each 10 */
    /* Redis keeps good candidates from one sample to the next. Twice the sample makes up for that.
     */
    SAMPLE_FACTOR = 2,
    SCANNED_MAX = 64 * 1024,  /* for one round, once it has found any candidate */
    RARE_SHARE = 16,          /* Deadlines are rare when fewer keys than one in this have one. */
    SLICE_BYTES = 256 * 1024, /* about half a millisecond of packing, or of evicting small keys */
    /* A slice also works through this many times what the data has grown by, and so gains on any
     * writer. Packing takes the most, as it may save only a quarter of what it reads. */
    EVICTING_PACE = 2,
    PACKING_PACE = 5,
    MARGIN_SHARE = 2048, /* of the limit: too little to miss, but it spares most writes a sample */
    MARGIN_MAX = SLICE_BYTES / 4,     /* so that most of a slice goes to the excess */
    IDLE_BYTES_MIN = 4 * 1024 * 1024, /* The heap's own tables count among its freed pages. */
    BATCH_LOG_SIZE = 16 * 1024,       /* asked of the log for a tick's deletes */
};

/* Memory beyond the limit comes in four kinds: gaps in slabs, gaps in the heap's pages, freed pages
 * and a snapshot's copies. Each is put up with as far as this, and is then acted on. */
static size_t allowance(const struct engine *engine) {
    return compaction_allowance((size_t)engine->settings.maxmemory);
}

struct eviction {
    struct gaps gaps;
    size_t counted_gap_bytes; /* the part of them that counts as data */
    size_t churned_bytes;     /* grown, freed or moved since they were measured */
    int64_t ticked_ms;
    size_t checked_bytes; /* of data, when it was last looked at */
    size_t grown_bytes;   /* that no slice has made up for */
    bool behind;          /* The last slice left work for the next. */
    bool has_evicted;     /* since the last tick that was due */

    uint64_t position; /* of the next sample. It moves on, so sampling reads memory in order. */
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

size_t eviction_used_memory(const struct engine *engine) {
    return EVICTION_EMPTY_BYTES + disposal_live_bytes(engine->disposal);
}

/* How far the data is over the limit. */
static int64_t excess(const struct engine *engine) {
    return (int64_t)(eviction_used_memory(engine) + engine->eviction->counted_gap_bytes) -
           engine->settings.maxmemory;
}

/* A cache pays for the gaps beyond their allowance, but with no more than half of its keys, since
 * evicting also opens gaps. A refused write costs more than an evicted key, so under `noeviction`
 * gaps first get most of what the process may take beyond the limit, which is a fifth and 32 MB. */
static void count_gaps(struct engine *engine) {
    struct eviction *e = engine->eviction;
    size_t limit = (size_t)engine->settings.maxmemory, gaps = e->gaps.bytes;
    if (engine->settings.maxmemory_policy == EVICT_NOTHING)
        e->counted_gap_bytes = gaps - MIN(gaps, limit / 8 + 8 * MIB);
    else
        e->counted_gap_bytes = MIN(gaps - MIN(gaps, allowance(engine)), limit / 2);
}

static size_t idle_allowance(const struct engine *engine) {
    return MAX(allowance(engine), (size_t)IDLE_BYTES_MIN);
}

/* When the sizes of values shift, the heap frees pages faster than it gives them back by itself.
 * Purging costs page faults later, so it waits for one and a half allowances. */
static void give_back_pages(const struct engine *engine) {
    struct mem_stats heap = mem_stats();
    if (heap.resident - heap.active > idle_allowance(engine) * 3 / 2) mem_purge_for_good();
}

static void measure_heap(struct engine *engine) {
    gaps_measure(&engine->eviction->gaps, engine, allowance(engine));
    count_gaps(engine);
}

/* The heap is looked at whenever half an allowance may have turned into waste. */
static void note_churn(struct engine *engine, size_t bytes) {
    struct eviction *e = engine->eviction;
    e->churned_bytes += bytes;
    if (LIKELY(e->churned_bytes < IDLE_BYTES_MIN / 2)) return;
    if (e->churned_bytes < idle_allowance(engine) / 2) return;
    e->churned_bytes = 0;
    measure_heap(engine);
    give_back_pages(engine);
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

/* Gathers candidates, no key twice, and returns how many. A range of the table holds only about as
 * many keys as were asked for, so half of `wanted` will do, rather than a second range. */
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
        table_sample_range(&db->entries, e->position, to, consider, engine);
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

/* Brings the worst `wanted` to the front, in order. Most of the others take one comparison. */
static void sort_worst(struct candidate *candidates, size_t count, size_t wanted) {
    for (size_t i = 1; i < count; i++) {
        struct candidate next = candidates[i];
        size_t at = MIN(i, wanted - 1);
        if (at < i && next.merit <= candidates[at].merit) continue;
        candidates[i] = candidates[at];
        for (; at > 0 && candidates[at - 1].merit < next.merit; at--)
            candidates[at] = candidates[at - 1];
        candidates[at] = next;
    }
}

/* Evicts the worst of one sample, for at most `goal` bytes. Returns about how many that was. */
static int64_t evict_round(struct engine *engine, struct db *db, int64_t goal) {
    size_t per_victim = SAMPLE_FACTOR * (size_t)engine->settings.maxmemory_samples;
    size_t count = sample(engine, db, VICTIMS_AT_ONCE * per_victim);
    struct candidate *candidates = ARRAY_ITEMS(&engine->eviction->candidates, struct candidate);
    size_t most = howmany(count, per_victim), gone = 0;
    sort_worst(candidates, count, most);
    for (size_t i = 0; i < most; i++) PREFETCH((uint8_t *)candidates[i].entry + CACHE_LINE);
    int64_t freed = 0;
    for (; gone < most && freed < goal; gone++) {
        freed += (int64_t)entry_memory(candidates[gone].entry);
        evict(engine, db, candidates[gone]);
    }
    /* Survivors of eviction are what keeps partly empty pages alive. */
    if (engine->eviction->counted_gap_bytes > 0)
        for (size_t i = gone; i < count; i++) gaps_move_value(engine, db, candidates[i].entry);
    return freed;
}

size_t eviction_snapshot_pressure(const struct engine *engine) {
    size_t limit = (size_t)engine->settings.maxmemory, held = snapshot_memory(engine->snapshot);
    if (!limit || eviction_used_memory(engine) + held <= limit) return 0;
    return 2 * held / allowance(engine); /* from half the allowance, as hurrying takes a while */
}

/* Evicts until the data is a little under the limit, but no more than about `budget` bytes. Returns
 * false if it ran out of keys to evict while over the limit. */
static bool evict_slice(struct engine *engine, int64_t budget) {
    int64_t margin = MIN(engine->settings.maxmemory / MARGIN_SHARE, (int64_t)MARGIN_MAX);
    int64_t goal = MIN(excess(engine) + margin, budget);
    for (struct db *db; goal > 0 && (db = choose_db(engine));) {
        int64_t freed = evict_round(engine, db, goal);
        goal -= freed;
        note_churn(engine, (size_t)freed);
    }
    engine->eviction->has_evicted = true;
    unit_end(engine);
    compaction_step(engine);
    return goal <= 0 || excess(engine) <= 0;
}

static bool has_strings_to_pack(const struct engine *engine, size_t used) {
    return engine->heat->to_pack.count > 0 &&
           used + engine->eviction->counted_gap_bytes > packing_threshold(engine);
}

/* Returns the bytes saved. */
static size_t pack_slice(struct engine *engine, size_t budget) {
    size_t used = eviction_used_memory(engine);
    if (!has_strings_to_pack(engine, used)) return 0;
    size_t wanted = used + engine->eviction->counted_gap_bytes - packing_threshold(engine);
    size_t saved = packing_pack_cold(engine, wanted, budget);
    note_churn(engine, saved);
    return saved;
}

/* The last resort, when no key may be evicted. */
static size_t pack_hot_too(struct engine *engine, size_t budget) {
    if (engine->heat->postponed.count > 0) heat_cool_all(engine->heat);
    return pack_slice(engine, budget);
}

static void close_gaps(struct engine *engine, size_t budget) {
    struct eviction *e = engine->eviction;
    if (!e->gaps.is_closing) return;
    note_churn(engine, gaps_close(&e->gaps, engine, budget));
    count_gaps(engine);
}

/* Whether the data would fit if the pass over the gaps that is under way closed them all. */
static bool gaps_may_give_room(const struct engine *engine) {
    return engine->eviction->gaps.is_closing &&
           eviction_used_memory(engine) <= (size_t)engine->settings.maxmemory;
}

/* Returns false if the data is over the limit for good. */
static bool work_slice(struct engine *engine, bool may_log) {
    struct eviction *e = engine->eviction;
    size_t growth = e->grown_bytes, packing_budget = PACKING_PACE * growth + SLICE_BYTES;
    size_t saved = pack_slice(engine, packing_budget);
    bool may_evict = excess(engine) > 0 && choose_db(engine);
    /* Eviction waits for packing, and then has all the growth meanwhile to make up for. */
    if (may_evict && engine->heat->to_pack.count > 0) return true;
    e->grown_bytes = 0;
    if (excess(engine) <= 0) return true;
    if (may_evict && !may_log) return false;
    if (may_evict && evict_slice(engine, (int64_t)(EVICTING_PACE * growth + SLICE_BYTES)))
        return true;

    saved += pack_hot_too(engine, packing_budget);
    close_gaps(engine, packing_budget);
    bool is_packing = saved > 0 && engine->heat->to_pack.count > 0;
    return excess(engine) <= 0 || is_packing || gaps_may_give_room(engine);
}

static bool work_off_excess(struct engine *engine, bool may_log) {
    struct eviction *e = engine->eviction;
    data_charge_to(disposal_account(engine->disposal));
    bool possible = work_slice(engine, may_log);
    e->behind = possible && excess(engine) > 0;
    e->checked_bytes = eviction_used_memory(engine);
    return possible;
}

/* Returns the bytes of data. */
static inline size_t note_growth(struct engine *engine) {
    struct eviction *e = engine->eviction;
    size_t used = eviction_used_memory(engine);
    size_t growth = e->checked_bytes ? used - MIN(used, e->checked_bytes) : 0;
    e->checked_bytes = used;
    e->grown_bytes += growth;
    note_churn(engine, growth);
    return used;
}

bool eviction_make_room(struct engine *engine) {
    struct eviction *e = engine->eviction;
    size_t used = note_growth(engine);
    bool fits = used + e->counted_gap_bytes <= (size_t)engine->settings.maxmemory;
    if (LIKELY(fits && !has_strings_to_pack(engine, used))) {
        e->grown_bytes = 0;
        return true;
    }
    bool is_hopeless = engine->settings.maxmemory <= (int64_t)EVICTION_EMPTY_BYTES;
    if (is_hopeless && !choose_db(engine)) return false;
    if (!engine->running) return work_off_excess(engine, true);
    bool possible = fits || e->behind || choose_db(engine);
    e->behind = possible;
    return possible;
}

void eviction_pack_while_loading(struct engine *engine) {
    if (eviction_used_memory(engine) <= packing_threshold(engine)) return;
    data_charge_to(disposal_account(engine->disposal));
    pack_slice(engine, SIZE_MAX);
    if (excess(engine) > 0) pack_hot_too(engine, SIZE_MAX);
    close_gaps(engine, SLICE_BYTES);
}

/* Reads alone never evict a key. A cache that is evicting anyway gives hot strings a little more.
 */
static void unpack_hot(struct engine *engine) {
    size_t room = engine->settings.maxmemory ? (size_t)MAX(-excess(engine), 0) : SIZE_MAX;
    if (engine->eviction->has_evicted) room += allowance(engine);
    engine->eviction->has_evicted = false;
    packing_unpack_hot(engine, room, 4 * (size_t)SLICE_BYTES); /* Unpacking is that much faster. */
}

static void tick_with_limit(struct engine *engine, bool due) {
    struct eviction *e = engine->eviction;
    bool is_replica = engine->role == ROLE_REPLICA;
    if (due) measure_heap(engine);
    if (due && is_replica) give_back_pages(engine); /* Its primary's evictions count as no churn. */
    close_gaps(engine, SLICE_BYTES);
    note_growth(engine);
    work_off_excess(engine, !is_replica && excess(engine) > 0 &&
                                !engine_admit_to_log(engine, BATCH_LOG_SIZE, false));
    e->behind |= e->gaps.is_closing || has_strings_to_pack(engine, eviction_used_memory(engine));
}

int64_t eviction_tick(struct engine *engine) {
    struct eviction *e = engine->eviction;
    bool due = llabs(engine->now_ms - e->ticked_ms) >= MEASURE_PERIOD_MS;
    if (!due && !e->behind) return e->ticked_ms + MEASURE_PERIOD_MS;
    e->behind = false;
    if (due) {
        e->ticked_ms = engine->now_ms;
        unpack_hot(engine);
    }
    if (engine->settings.maxmemory) {
        tick_with_limit(engine, due);
    } else { /* A limit that is set later starts afresh. */
        e->checked_bytes = e->grown_bytes = e->counted_gap_bytes = 0;
        e->gaps = (struct gaps){0};
    }
    return e->behind ? engine->now_ms : e->ticked_ms + MEASURE_PERIOD_MS;
}
