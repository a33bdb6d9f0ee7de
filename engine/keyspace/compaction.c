#include "engine/keyspace/compaction.h"

#include <stdlib.h>

#include "engine/base/slab.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"

enum { PERIOD_MS = 100, SLICE_SLABS = 16 };

static size_t gap_bytes(const struct db *db) {
    return db->pool.held_bytes - db->pool.used_bytes;
}

size_t compaction_gap_bytes(const struct engine *engine) {
    size_t bytes = 0;
    for (int64_t i = 0; i < engine->settings.databases; i++) bytes += gap_bytes(engine->dbs[i]);
    return bytes;
}

static bool empty_a_slab(struct engine *engine) {
    for (int64_t i = 0; i < engine->settings.databases; i++) {
        struct db *db = engine->dbs[i];
        if (gap_bytes(db) > compaction_allowance(db->pool.held_bytes) && db_compact(db))
            return true;
    }
    return false;
}

bool compaction_step(struct engine *engine) {
    for (int i = 0; i < SLICE_SLABS; i++)
        if (!empty_a_slab(engine)) return false;
    return true;
}

int64_t compaction_tick(struct engine *engine) {
    if (llabs(engine->now_ms - engine->compacted_ms) >= PERIOD_MS) {
        bool has_gaps = compaction_step(engine), has_pages = slab_trim(SLICE_SLABS);
        if (has_gaps || has_pages) return engine->now_ms + disposal_is_pending(engine->disposal);
        engine->compacted_ms = engine->now_ms;
    }
    return engine->compacted_ms + PERIOD_MS;
}
