/* A sequence of elements in one heap block, in Redis's layout. Integers are little-endian.
 *
 *   0  u32  size of the whole listpack       6     ...  the elements (see element.h)
 *   4  u16  count; 65535 means "count them"  last  u8   255
 *
 * A *place* is the offset of an element, or listpack_end. An edit may move the block, so it takes
 * the address of the pointer; places up to that of the edit stay good. What an edit adds must not
 * point into the same listpack, and the caller keeps the size below 4 GiB.
 *
 *   for (size_t at = LISTPACK_FIRST; at < listpack_end(lp); at = listpack_next(lp, at))
 *       use(listpack_get(lp, at));
 *
 * Functions that only read also work on valid bytes anywhere, through listpack_view. */
#pragma once

#include "engine/struct/element.h"

enum {
    LISTPACK_FIRST = 6, /* the place of the first element */
    LISTPACK_EMPTY_SIZE = 7,
};

struct listpack; /* Free it with data_free; data_size gives its memory. */

struct listpack *listpack_new(void);
struct listpack *listpack_copy(const struct listpack *lp);

/* Borrows untrusted bytes as a listpack. NULL unless they are one, with every element in its
 * shortest form, as Redis writes them. */
const struct listpack *listpack_view(struct slice bytes);

static inline size_t listpack_size(const struct listpack *lp) {
    return load_le(lp, 4);
}

static inline struct slice listpack_bytes(const struct listpack *lp) {
    return slice_make(lp, listpack_size(lp));
}

size_t listpack_count(const struct listpack *lp);

/* The place after the last element. */
static inline size_t listpack_end(const struct listpack *lp) {
    return listpack_size(lp) - 1;
}

/* `at` is not the end. */
static inline size_t listpack_next(const struct listpack *lp, size_t at) {
    return at + element_size_at((const uint8_t *)lp + at);
}

/* `at` is not LISTPACK_FIRST. */
static inline size_t listpack_previous(const struct listpack *lp, size_t at) {
    return at - element_size_before((const uint8_t *)lp + at);
}

/* A string points into the listpack, and is good until the next edit. */
static inline struct element listpack_get(const struct listpack *lp, size_t at) {
    return element_read((const uint8_t *)lp + at);
}

/* Returns the element at `*at`, and moves `*at` to the next. */
static inline struct element listpack_take(const struct listpack *lp, size_t *at) {
    struct element e = listpack_get(lp, *at);
    *at = listpack_next(lp, *at);
    return e;
}

/* The place `count` elements after `at`, which must exist. */
size_t listpack_skip(const struct listpack *lp, size_t at, size_t count);
/* The place of element number `index`, which is at most the count. Walks from the nearer end. */
size_t listpack_seek(const struct listpack *lp, size_t index);

/* The place of one of elements 0, stride, 2 * stride... that equals `wanted`, or 0 if none does.
 * `stride` is 1, 2 or 3, and the count is a multiple of it. */
size_t listpack_find(const struct listpack *lp, struct element wanted, size_t stride);

/* Replaces the element at `at` if the other takes as many bytes, and returns whether it did. */
MUST_USE bool listpack_overwrite(struct listpack *lp, size_t at, struct element e);

/* Replaces the `removed` elements that start at `at` with `count` others. */
void listpack_splice(struct listpack **lp, size_t at, size_t removed, const struct element *added,
                     size_t count);

static inline void listpack_append(struct listpack **lp, const struct element *added,
                                   size_t count) {
    listpack_splice(lp, listpack_end(*lp), 0, added, count);
}

/* Afterwards `at` is the place of what followed them. */
static inline void listpack_delete(struct listpack **lp, size_t at, size_t count) {
    listpack_splice(lp, at, count, NULL, 0);
}
