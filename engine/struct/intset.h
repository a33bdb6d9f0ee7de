/* A set of integers as a sorted array in one heap block, in Redis's layout, little-endian.
 *
 *   0  u32  bytes in each member: 2, 4 or 8      8  ...  the members, ascending
 *   4  u32  count
 *
 * Members widen when one needs it, and never narrow. An edit may move the block, so it takes the
 * address of the pointer. Functions that only read also work on valid bytes anywhere, through
 * intset_view. */
#pragma once

#include "base/bytes.h"
#include "base/slice.h"

enum { INTSET_HEADER_SIZE = 8 };

struct intset; /* Free it with data_free; data_size gives its memory. */

struct intset *intset_new(void);
struct intset *intset_copy(const struct intset *set);

/* Borrows untrusted bytes as an intset, which may be empty. NULL unless they are one. */
const struct intset *intset_view(struct slice bytes);

static inline size_t intset_width(const struct intset *set) {
    return load_le(set, 4);
}

static inline size_t intset_count(const struct intset *set) {
    return load_le((const uint8_t *)set + 4, 4);
}

static inline struct slice intset_bytes(const struct intset *set) {
    return slice_make(set, INTSET_HEADER_SIZE + intset_count(set) * intset_width(set));
}

/* The member that has `index` smaller ones. */
int64_t intset_get(const struct intset *set, size_t index);
bool intset_contains(const struct intset *set, int64_t value);

/* Both return whether the set changed. */
bool intset_add(struct intset **set, int64_t value);
bool intset_remove(struct intset **set, int64_t value);

/* A new set of the members that both have. Uses AVX2 where the processor has it. */
struct intset *intset_intersect(const struct intset *a, const struct intset *b);
/* The same without AVX2. */
struct intset *intset_intersect_portable(const struct intset *a, const struct intset *b);
