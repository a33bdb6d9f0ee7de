#include "engine/upkeep/compaction.h"

#include <stdlib.h>

#include "base/slab.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"

enum { PERIOD_MS = 100, SLICE_SLABS = 16 };

static size_t gap_bytes(const struct db *db) {
    return db->pool.held_bytes - db->pool.used_bytes;
}

static bool has_too_many_gaps(const struct engine *engine) {
    size_t gaps = 0, held = 0;
    for (int64_t i = 0; i < engine->settings.databases; i++) {
        gaps += gap_bytes(engine->dbs[i]);
        held += engine->dbs[i]->pool.held_bytes;
    }
    return gaps > compaction_allowance(held);
}

bool compaction_step(struct engine *engine) {
    if (!has_too_many_gaps(engine)) return false;
    int slabs = 0;
    for (int64_t i = 0; i < engine->settings.databases; i++) {
        struct db *db = engine->dbs[i];
        while (gap_bytes(db) > db->pool.held_bytes / COMPACTION_WASTE_SHARE && db_compact(db))
            if (++slabs == SLICE_SLABS) return true;
    }
    return false;
}

int64_t compaction_tick(struct engine *engine) {
    if (llabs(engine->now_ms - engine->compacted_ms) >= PERIOD_MS) {
        bool has_gaps = compaction_step(engine), has_pages = slab_trim(SLICE_SLABS);
        if (has_gaps || has_pages) return engine->now_ms + disposal_is_pending(engine->disposal);
        engine->compacted_ms = engine->now_ms;
    }
    return engine->compacted_ms + PERIOD_MS;
}
