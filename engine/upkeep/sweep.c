#include "engine/upkeep/sweep.h"

#include "engine/call/expiry.h"
#include "engine/call/key.h"
#include "engine/client/unit.h"

enum {
    SWEEP_BATCH = 128,
    BATCH_COST = 128,  /* of looking for a batch, counted in removals */
    SLICE_COST = 4096, /* about half a millisecond */
    BATCH_LOG_SIZE = 16 * 1024,
};

/* Returns what the batch cost. */
static size_t sweep_batch(struct engine *engine, struct db *db, struct buffer *name) {
    void *due[SWEEP_BATCH];
    size_t count = table_sweep(&db->entries, engine->sweep.began_ms, due, COUNT_OF(due));
    size_t cost = BATCH_COST + count;
    struct engine_stats *stats = &engine->stats;
    uint64_t keys_before = stats->expired_keys, fields_before = stats->expired_fields;
    for (size_t i = 0; i < count; i++) {
        struct key key;
        key_open_entry(db, due[i], name, &key);
        size_t parts = key.value.type == TYPE_STRING ? 0 : value_count(&key.value);
        if (cost < SLICE_COST) {
            expiry_remove_due(engine, &key, EXPIRY_PARTS_AT_ONCE);
            cost += MIN(parts, (size_t)EXPIRY_PARTS_AT_ONCE);
        }
        if (key.entry) key_note_due(&key);
    }
    stats->swept_keys += stats->expired_keys - keys_before;
    stats->swept_fields += stats->expired_fields - fields_before;
    unit_end(engine);
    return cost;
}

int64_t sweep_tick(struct engine *engine) {
    if (engine->never_sweeps) return NO_DEADLINE;
    struct sweep *sweep = &engine->sweep;
    int64_t now_ms = engine->now_ms;
    if (now_ms < sweep->began_ms) *sweep = (struct sweep){0}; /* The clock was set back. */
    if (!sweep->under_way) {
        if (now_ms < sweep->began_ms + SWEEP_PERIOD_MS) return sweep->began_ms + SWEEP_PERIOD_MS;
        *sweep = (struct sweep){.began_ms = now_ms, .under_way = true};
    }
    struct buffer name = {0};
    for (size_t cost = 0; sweep->under_way && cost < SLICE_COST;) {
        struct db *db = engine->dbs[sweep->db];
        if (db->entries.earliest_ms >= sweep->began_ms)
            sweep->under_way = ++sweep->db < engine->settings.databases;
        else if (engine_admit_to_log(engine, BATCH_LOG_SIZE, false))
            sweep->under_way = false; /* The disk is full. Commands still see none of these keys. */
        else
            cost += sweep_batch(engine, db, &name);
    }
    buffer_free(&name);
    return sweep->under_way ? now_ms : MAX(now_ms, sweep->began_ms + SWEEP_PERIOD_MS);
}
