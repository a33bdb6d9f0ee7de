#include "engine/call/expiry.h"

#include "engine/dispatch/dispatch.h"
#include "engine/keyspace/db.h"

enum {
    SWEEP_BATCH = 128,
    BATCH_COST = 128,  /* of looking for a batch, counted in removals */
    SLICE_COST = 4096, /* about half a millisecond */
    BATCH_LOG_SIZE = 16 * 1024,
};

void expiry_remove_due(struct engine *engine, struct key *key, size_t limit) {
    struct call call = {.engine = engine, .db = key->db, .expiring = true};
    if (key_deadline_ms(key) < engine->now_ms) {
        CALL_LOG(&call, OP_DEL, key->name);
        key_delete(&call, key);
        key_changed(&call, key, EVENT_EXPIRED, "expired");
        engine->stats.expired_keys++;
    } else {
        key_begin_edit(&call, key);
        value_type(&key->value)->expire(&call, key, limit);
        key_store(key);
    }
}

/* Returns what the batch cost. */
static size_t sweep_batch(struct engine *engine, struct db *db, struct buffer *name) {
    void *due[SWEEP_BATCH];
    size_t count = table_sweep(&db->entries, engine->sweep.began_ms, due, COUNT_OF(due));
    size_t cost = BATCH_COST + count;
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
    effects_end_unit(&engine->effects);
    return cost;
}

int64_t expiry_tick(struct engine *engine) {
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
        else if (dispatch_admit(engine, CMD_WRITE, BATCH_LOG_SIZE))
            sweep->under_way = false; /* The disk is full. Commands still see none of these keys. */
        else
            cost += sweep_batch(engine, db, &name);
    }
    buffer_free(&name);
    return sweep->under_way ? now_ms : MAX(now_ms, sweep->began_ms + SWEEP_PERIOD_MS);
}
