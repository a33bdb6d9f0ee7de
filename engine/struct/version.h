/* The part of a big value that a snapshot has yet to save, as it was at the cut, while commands go
 * on editing the value.
 *
 * A version shares all that is unchanged with its value. The value points to its version, and tells
 * it before each edit, so that it can keep the old form of just that piece: an item, a node or a
 * page. An edit thus costs about twice as much, however big the value is. A value must not be freed
 * while it has a version. */
#pragma once

#include "base/buffer.h"
#include "base/data.h"

struct version;

/* Both are called with the version's account as the thread's. */
struct version_type {
    /* Goes on where the type's own `save` (value.h) left off. No chunk is empty. */
    bool (*save)(struct version *v, size_t budget, struct buffer *out);
    void (*free)(struct version *v); /* and leaves the value without one */
};

/* The first member of each type's own struct. */
struct version {
    const struct version_type *type;
    int64_t *account; /* for what it keeps, which must not count as data (data.h) */
    void *owner;
};

/* A version takes the account that is the thread's when it is made. */
static inline struct version version_make(const struct version_type *type) {
    return (struct version){.type = type, .account = data_account};
}

/* Moves `bytes` that the value has given up from its account to the version's. */
static inline void version_take_over(struct version *v, size_t bytes) {
    data_charge(-(int64_t)bytes);
    *v->account += (int64_t)bytes;
}
