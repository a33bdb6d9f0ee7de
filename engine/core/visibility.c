#include "engine/core/visibility.h"

#include <assert.h>

#include "base/alloc.h"

#define KEPT_SLOT_BYTES (64 * KIB)

void visibility_init(struct visibility *v, size_t db_count) {
    *v = (struct visibility){.key_lsns = mem_zalloc(VISIBILITY_SLOTS * sizeof *v->key_lsns),
                             .key_tags = mem_zalloc(VISIBILITY_SLOTS),
                             .db_lsns = mem_zalloc(db_count * sizeof *v->db_lsns),
                             .is_settled = true};
}

void visibility_free(struct visibility *v) {
    mem_free(v->key_lsns);
    mem_free(v->key_tags);
    mem_free(v->db_lsns);
    buffer_free(&v->changed_slots);
}

struct commit_point visibility_end_unit(struct visibility *v, uint64_t lsn) {
    struct commit_point shown = v->shown;
    size_t count = ARRAY_COUNT(&v->changed_slots, uint64_t *);
    if (lsn) {
        assert(lsn > v->latest.lsn && lsn > v->latest.relaxed_lsn);
        if (v->is_strict || count == 0)
            shown.lsn = v->latest.lsn = lsn;
        else
            shown.relaxed_lsn = v->latest.relaxed_lsn = lsn;
        v->is_settled = false;
    }
    if (count) {
        uint64_t *const *slots = ARRAY_ITEMS(&v->changed_slots, uint64_t *);
        for (size_t i = 0; i < count; i++) *slots[i] = MAX(*slots[i], shown.lsn);
        buffer_reset(&v->changed_slots, KEPT_SLOT_BYTES);
    }
    v->shown = (struct commit_point){0};
    v->is_strict = false;
    return shown;
}
