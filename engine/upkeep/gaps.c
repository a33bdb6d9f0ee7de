#include "engine/upkeep/gaps.h"

#include "engine/keyspace/disposal.h"

enum {
    STEP_KEYS = 32,
    LOOK_BYTES = 128, /* Looking at a key takes about as long as moving this many bytes. */
};

/* Not while another thread frees, as its gaps are about to close. */
void gaps_measure(struct gaps *gaps, const struct engine *engine, size_t allowance) {
    if (disposal_is_pending(engine->disposal)) return;
    gaps->bytes = data_measure_gaps();
    gaps->settled_bytes = MIN(gaps->settled_bytes, gaps->bytes);
    if (gaps->bytes > gaps->settled_bytes + allowance) gaps->is_closing = true;
}

/* A snapshot or a sliced copy may point into a value that it takes in several steps. */
static bool may_move(const struct engine *engine, const struct db *db, const struct value *v) {
    if (v->type == TYPE_STRING)
        return string_is_movable(v) && (!db->walk || string_is_one_chunk(v));
    return v->inline_size == 0 && !db->walk && !engine->copy && value_type(v)->block &&
           value_type(v)->block(v).size > 0;
}

size_t gaps_move_value(const struct engine *engine, const struct db *db, struct entry *entry) {
    struct value value = entry_value(entry);
    if (!may_move(engine, db, &value)) return 0;
    void *moved = data_defragment(value.object);
    if (moved == value.object) return 0;
    value.object = moved;
    entry_store_value(entry, value);
    return data_size(moved);
}

struct step {
    const struct engine *engine;
    const struct db *db;
    size_t worked_bytes;
};

static void visit(void *context, void *item, uint64_t hash) {
    (void)hash;
    struct step *step = context;
    step->worked_bytes += LOOK_BYTES + gaps_move_value(step->engine, step->db, item);
}

size_t gaps_close(struct gaps *gaps, struct engine *engine, size_t budget) {
    struct step step = {.engine = engine};
    while (gaps->is_closing && step.worked_bytes < budget) {
        step.db = engine->dbs[gaps->db];
        gaps->position = table_scan(&step.db->entries, gaps->position, STEP_KEYS, visit, &step);
        if (gaps->position < TABLE_END) continue;
        gaps->position = 0;
        if (++gaps->db < engine->settings.databases) continue;
        size_t left = data_measure_gaps();
        *gaps = (struct gaps){.bytes = left, .settled_bytes = left};
    }
    return step.worked_bytes;
}
