/* Strings. A short one lives inside its key's entry, integers too, as their digits. A longer one is
 * a block of its own, and one over STRING_FLAT_MAX is pages, absent where all zero.
 *
 * A string that is not paged is saved as one chunk: its encoding as a byte, then its bytes. A paged
 * one's chunks are the encoding, its size as a varint, and runs: a varint offset and sized bytes.
 */
#pragma once

#include "engine/struct/flat_string.h"
#include "engine/types/value.h"

enum string_encoding {
    STRING_INLINE,        /* `object` borrows `inline_size` bytes; "int", "embstr" or "raw" */
    STRING_INLINE_EDITED, /* the same after an edit in place, which is always "raw" */
    STRING_FLAT,
    STRING_PAGED, /* `object` is a struct paged_string */
};

enum { STRING_INLINE_MAX = VALUE_INLINE_MAX, STRING_FLAT_MAX = FLAT_STRING_MAX_SIZE };

static inline bool string_is_inline(const struct value *v) {
    return v->type == TYPE_STRING && v->encoding <= STRING_INLINE_EDITED;
}

/* Whether a loan (string_loan.h) forbids editing or moving its block. Pages see to that alone. */
static inline bool string_is_pinned(const struct value *v) {
    return v->type == TYPE_STRING && v->encoding == STRING_FLAT && flat_string_is_lent(v->object);
}

/* A short one borrows `bytes`, until it is given to a key; others are copies. */
struct value string_make(struct slice bytes);
size_t string_size(const struct value *v);

/* All the bytes of a string that is not paged. They may be edited if its key is open for that. */
static inline uint8_t *string_bytes(const struct value *v) {
    return v->encoding == STRING_FLAT ? ((struct flat_string *)v->object)->bytes : v->object;
}

static inline struct slice string_unpaged(const struct value *v) {
    return slice_make(string_bytes(v), string_size(v));
}
/* All the bytes of any string; a paged one is copied to `scratch`. */
struct slice string_flatten(const struct value *v, struct buffer *scratch);
/* The range must lie within the string, for both. */
void string_read(const struct value *v, size_t offset, size_t size, uint8_t *out);
void string_write(struct value *v, size_t offset, struct slice bytes);

/* The parts of a paged string's chunk. A run of zeros is left out. */
struct paged_run;
void string_save_paged_start(size_t size, struct buffer *out);
void string_save_run(size_t offset, struct paged_run run, struct buffer *out);

/* For key_resize_string. Resizes a string that is not inline, or copies an inline one out. */
struct value string_resize_apart(struct value v, size_t size);
