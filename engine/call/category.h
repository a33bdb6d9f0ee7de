/* Redis's ACL categories. */
#pragma once

#include "base/slice.h"

enum category {
    CATEGORY_KEYSPACE = 1 << 0,
    CATEGORY_READ = 1 << 1,
    CATEGORY_WRITE = 1 << 2,
    CATEGORY_SET = 1 << 3,
    CATEGORY_SORTED_SET = 1 << 4,
    CATEGORY_LIST = 1 << 5,
    CATEGORY_HASH = 1 << 6,
    CATEGORY_STRING = 1 << 7,
    CATEGORY_ARRAY = 1 << 8, /* which is empty, but rules may name it */
    CATEGORY_BITMAP = 1 << 9,
    CATEGORY_HYPERLOGLOG = 1 << 10,
    CATEGORY_GEO = 1 << 11,
    CATEGORY_STREAM = 1 << 12,
    CATEGORY_PUBSUB = 1 << 13,
    CATEGORY_ADMIN = 1 << 14,
    CATEGORY_FAST = 1 << 15,
    CATEGORY_SLOW = 1 << 16,
    CATEGORY_BLOCKING = 1 << 17,
    CATEGORY_DANGEROUS = 1 << 18,
    CATEGORY_CONNECTION = 1 << 19,
    CATEGORY_TRANSACTION = 1 << 20,
    CATEGORY_SCRIPTING = 1 << 21,
};

enum { CATEGORY_COUNT = 22 };

/* Of the category 1 << bit, without the @. */
const char *category_name(unsigned bit);
/* In any letter case. 0 if there is none. */
unsigned category_named(struct slice name);

struct command;

/* All the categories of a row in `group`: those that it names, or else that of its group, and those
 * that its flags imply. A subcommand names what its container does. */
unsigned categories_of(const struct command *row, const char *group,
                       const struct command *container_row);
