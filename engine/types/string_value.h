/* Strings. A short one lives inside its key's entry, integers too, as their digits. A longer one is
 * a block of its own, and one over STRING_FLAT_MAX is pages, absent where all zero. When memory is
 * short, either of those may be packed (keyspace/packing.h). A packed string can be read but not
 * edited, so opening its key for an edit unpacks it.
 *
 * A string that is not paged is saved as one chunk: its encoding as a byte, then its bytes. A paged
 * one's chunks are the encoding, its size as a varint, and runs: a varint offset and sized bytes. A
 * packed one is saved as what it was before. */
#pragma once

#include "engine/struct/flat_string.h"
#include "engine/types/value.h"

enum string_encoding {
    STRING_INLINE,        /* `object` borrows `inline_size` bytes; "int", "embstr" or "raw" */
    STRING_INLINE_EDITED, /* the same after an edit in place, which is always "raw" */
    STRING_FLAT,
    STRING_PAGED,  /* `object` is a struct paged_string */
    STRING_PACKED, /* `object` is a struct packed_string */
};

enum { STRING_INLINE_MAX = VALUE_INLINE_MAX, STRING_FLAT_MAX = FLAT_STRING_MAX_SIZE };
/* Packing or unpacking this much takes some milliseconds, in which no one else is served. */
enum { STRING_PACKED_MAX = 4 * 1024 * 1024 };

static inline bool string_is_inline(const struct value *v) {
    return v->type == TYPE_STRING && v->encoding <= STRING_INLINE_EDITED;
}

/* Whether a loan (string_loan.h) forbids editing or moving its block. Pages see to that alone. */
static inline bool string_is_pinned(const struct value *v) {
    return v->type == TYPE_STRING && v->encoding == STRING_FLAT && flat_string_is_lent(v->object);
}

static inline bool string_is_packed(const struct value *v) {
    return v->encoding == STRING_PACKED; /* No other type has as many encodings. */
}

/* A short one borrows `bytes`, until it is given to a key; others are copies. */
struct value string_make(struct slice bytes);
size_t string_size(const struct value *v);

/* All the bytes of a string that is inline or flat. They may be edited if its key is open for that.
 */
static inline uint8_t *string_bytes(const struct value *v) {
    return v->encoding == STRING_FLAT ? ((struct flat_string *)v->object)->bytes : v->object;
}

static inline struct slice string_unpaged(const struct value *v) {
    return slice_make(string_bytes(v), string_size(v));
}
/* All the bytes of any string; a paged or packed one is copied to `scratch`. */
struct slice string_flatten(const struct value *v, struct buffer *scratch);
/* The range must lie within the string, for both. */
void string_read(const struct value *v, size_t offset, size_t size, uint8_t *out);
void string_write(struct value *v, size_t offset, struct slice bytes);

/* Whether it is plain, and of a size to be packed. */
bool string_may_pack(const struct value *v);
/* What freeing it would give back: see paged_string_own_memory. */
size_t string_own_memory(const struct value *v, bool is_in_twins);
/* Both make a new value, and leave `v` alone. Packing fails if it would save too little of
 * `own_bytes`, which is string_own_memory. */
MUST_USE bool string_pack(const struct value *v, size_t own_bytes, struct value *packed);
struct value string_unpack(const struct value *v);

/* Whether `object` is one heap block that nothing else points to. */
bool string_is_movable(const struct value *v);
/* Whether a snapshot saves it in one step. */
bool string_is_one_chunk(const struct value *v);

/* The parts of a paged string's chunk. A run of zeros is left out. */
struct paged_run;
void string_save_paged_start(size_t size, struct buffer *out);
void string_save_run(size_t offset, struct paged_run run, struct buffer *out);

/* For key_resize_string. Resizes a string that is not inline, or copies an inline one out. */
struct value string_resize_apart(struct value v, size_t size);
