/* A key's value, and what the keyspace needs of each data type. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/data.h"
#include "engine/core/settings.h"
#include "engine/struct/table.h"
#include "engine/struct/version.h"

/* These numbers are in checkpoints. */
enum type {
    TYPE_STRING = 0,
    TYPE_LIST = 1,
    TYPE_SET = 2,
    TYPE_ZSET = 3,
    TYPE_HASH = 4,
    TYPE_STREAM = 5,
    TYPE_COUNT,
    TYPE_ANY = TYPE_COUNT,
};

enum { VALUE_INLINE_MAX = 511 };
enum { EXPIRY_PARTS_AT_ONCE = 1024 }; /* as many due parts as are removed without a pause */

/* A handle, passed around by value. An edit may change all but `type`.
 *
 * A short string, or a collection that is one short block, is *inline*: it lies in its key's entry,
 * and `object` borrows it from there. */
struct value {
    void *object;
    uint8_t type;
    uint8_t encoding;     /* Each type has its own: 0 to 3, or STRING_PACKED. */
    uint16_t inline_size; /* 0 if `object` is on the heap */
};

/* How far `save` has come. It starts as zeros, and the value does not change in between. */
struct save_cursor {
    uint64_t done; /* elements or bytes, as the type likes */
    struct table_iterator items;
    const void *node;
    uint32_t ranks[3]; /* in lists that lie within each other */
};

/* A `size_hint` for trusted chunks, with which `load` sets no room aside and so never pauses. */
enum { LOAD_AS_IT_COMES = 0 };

struct value_type {
    const char *name; /* as TYPE answers */
    const char *(*encoding_name)(const struct value *v);
    /* Elements, which tells an empty collection and what freeing will cost. O(1). */
    size_t (*count)(const struct value *v);
    bool may_be_empty;
    /* Heap bytes of a value that is not inline. May estimate a big value from a sample, to stay
     * quick. */
    size_t (*memory)(const struct value *v);
    /* NULL, or the bytes of a value that is one heap block with no pointers; none for another. */
    struct slice (*block)(const struct value *v);
    /* On any thread. It must accept a value that `load` left unfinished. */
    void (*free)(struct value *v);
    struct value (*copy)(const struct value *v, const struct value_env *env);
    /* Of the content alone: equal for equal values whatever their encoding, secret or history. */
    uint64_t (*digest)(const struct value *v);

    /* Appends the next chunk of the value, stopping soon after `budget` bytes, and returns whether
     * it was the last. It must not change the value. */
    bool (*save)(const struct value *v, struct save_cursor *at, size_t budget, struct buffer *out);
    /* For a value that `save` has begun and not finished, and that is about to be edited: makes a
     * version of it, which saves the rest as it is now. */
    struct version *(*freeze)(const struct value *v, const struct save_cursor *at);
    struct version *(*version)(const struct value *v); /* or NULL */
    /* Adds a chunk, all of `in`, to `v`, whose `object` is NULL before the first. Runs on any
     * thread, perhaps under other settings than `save` did. The bytes are untrusted: it returns
     * false unless they leave a sound value, and sizes no allocation by a count that they state
     * beyond `size_hint`, which is at least the size of all the value's chunks. */
    bool (*load)(struct value *v, struct cursor *in, size_t size_hint, const struct value_env *env);

    /* For types whose parts expire; otherwise NULL. No part is due before this, or NO_DEADLINE. */
    int64_t (*deadline_ms)(const struct value *v);
};

extern const struct value_type string_type;
extern const struct value_type list_type;
extern const struct value_type set_type;
extern const struct value_type zset_type;
extern const struct value_type hash_type;
extern const struct value_type stream_type;

extern const struct value_type *const value_types[TYPE_COUNT];

static inline const struct value_type *value_type(const struct value *v) {
    return value_types[v->type];
}

static inline bool value_has_timed_parts(const struct value *v) {
    return value_type(v)->deadline_ms && value_type(v)->deadline_ms(v) != NO_DEADLINE;
}

static inline size_t value_count(const struct value *v) {
    return value_type(v)->count(v);
}

static inline void value_free(struct value *v) { /* Accepts one that is inline or has no object. */
    if (v->object && v->inline_size == 0) value_type(v)->free(v);
    v->object = NULL;
    v->inline_size = 0;
}

/* Copies an inline collection to the heap, for an edit that may resize it. key_changed takes it
 * back. */
static inline void value_take_out(struct value *v) {
    if (v->inline_size == 0) return;
    v->object = memcpy(data_alloc(v->inline_size), v->object, v->inline_size);
    v->inline_size = 0;
}

/* Folds `part` into a digest in which order matters. Where it does not, add digests instead. */
static inline uint64_t digest_bytes(uint64_t digest, struct slice part) {
    return hash_checksum(digest + 1, part);
}

static inline uint64_t digest_integer(uint64_t digest, uint64_t part) {
    return digest_bytes(digest, slice_make(&part, sizeof part));
}
