/* A table of fixed capacity for figures about keys, whose owner makes room by dropping rows. A row
 * starts with a uint64_t, the hash that stands for its name. */
#pragma once

#include "base/slice.h"

struct sketch {
    uint8_t *rows; /* in the order of their adding, so results do not depend on the salt */
    size_t row_size, count, capacity;
    uint32_t *slots; /* twice the capacity; a row's index plus one, or 0 */
    uint64_t salt;
};

/* `capacity` is a power of two. */
struct sketch sketch_make(size_t row_size, size_t capacity);
void sketch_free(struct sketch *s);

uint64_t sketch_hash(const struct sketch *s, uint64_t space, struct slice name);
void *sketch_find(const struct sketch *s, uint64_t hash); /* NULL if there is none. */
/* The row must be new, and there must be room. All but its hash is unset. */
void *sketch_add(struct sketch *s, uint64_t hash);
/* Drops the rows for which `keep`, which may edit them, is false. */
void sketch_retain(struct sketch *s, bool (*keep)(void *context, void *row), void *context);

static inline void *sketch_row(const struct sketch *s, size_t index) {
    return s->rows + index * s->row_size;
}

static inline bool sketch_is_full(const struct sketch *s) {
    return s->count == s->capacity;
}
