#include "tools/inspect/figures/sketch.h"

#include <assert.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "base/platform.h"

struct sketch sketch_make(size_t row_size, size_t capacity) {
    struct platform platform = platform_system();
    return (struct sketch){.rows = mem_alloc(capacity * row_size),
                           .row_size = row_size,
                           .capacity = capacity,
                           .slots = mem_zalloc(2 * capacity * sizeof(uint32_t)),
                           .salt = platform_seed(&platform)};
}

void sketch_free(struct sketch *s) {
    mem_free(s->rows);
    mem_free(s->slots);
}

uint64_t sketch_hash(const struct sketch *s, uint64_t space, struct slice name) {
    /* XXH3 folds its seed into a short name, so near seeds would make near names collide. */
    return hash_checksum(s->salt, name) + space * 0x9e3779b97f4a7c15;
}

/* The hash's slot, or the free one where it would go. */
static uint32_t *slot_for(const struct sketch *s, uint64_t hash) {
    for (uint64_t at = hash;; at++) {
        uint32_t *slot = &s->slots[at & (2 * s->capacity - 1)];
        if (!*slot || load_le(sketch_row(s, *slot - 1), sizeof hash) == hash) return slot;
    }
}

void *sketch_find(const struct sketch *s, uint64_t hash) {
    uint32_t slot = *slot_for(s, hash);
    return slot ? sketch_row(s, slot - 1) : NULL;
}

void *sketch_add(struct sketch *s, uint64_t hash) {
    assert(!sketch_is_full(s));
    void *row = sketch_row(s, s->count);
    *slot_for(s, hash) = (uint32_t)++s->count;
    store_le(row, hash, sizeof hash);
    return row;
}

void sketch_retain(struct sketch *s, bool (*keep)(void *context, void *row), void *context) {
    size_t count = s->count;
    s->count = 0;
    memset(s->slots, 0, 2 * s->capacity * sizeof *s->slots);
    for (size_t i = 0; i < count; i++) {
        void *row = sketch_row(s, i);
        if (keep(context, row))
            memmove(sketch_add(s, load_le(row, sizeof(uint64_t))), row, s->row_size);
    }
}
