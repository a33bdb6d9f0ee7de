/* Finds the keys that two tables share, without hashing them or reading most of the others.
 *
 * Tables with one secret keep their items in the same order of position, so a bucket of one can
 * only meet a few neighbouring buckets of the other, and there only items with the same tag. That
 * walks the buckets of both, so it suits tables of about the same size. */
#pragma once

#include "engine/struct/table.h"

enum { TABLE_JOIN_BATCH = 128 };

/* Set the tables, which have the same secret and are not empty, and leave the rest zero. Neither
 * may change meanwhile. */
struct table_join {
    const struct table *left, *right;
    size_t row, bucket; /* of `left` */
};

/* Gives more of the items of `left` whose key is in `right`, and returns how many: 0 at the end. */
size_t table_join_next(struct table_join *join, void *items[TABLE_JOIN_BATCH]);
