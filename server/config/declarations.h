/* The lines of one directive, `user` or `rename-command`, kept until the commands that they name
 * are known. All zeros is an empty list. */
#pragma once

#include "base/buffer.h"

struct declaration {
    const struct slice *words; /* after the directive */
    size_t word_count;         /* at least 1 */
    const char *place;         /* for messages: "redis.conf, line 3: user" */
    size_t source;             /* tells one reading of a file, or the flags, from another */
    bool is_included;
};

struct declarations {
    struct buffer items;
};

/* Copies the words and the place. */
void declarations_add(struct declarations *list, struct declaration declaration);
void declarations_free(struct declarations *list);
/* The last whose first word is `name`, or NULL. */
const struct declaration *declarations_find(const struct declarations *list, struct slice name);

static inline size_t declarations_count(const struct declarations *list) {
    return ARRAY_COUNT(&list->items, struct declaration);
}

static inline const struct declaration *declarations_at(const struct declarations *list,
                                                        size_t index) {
    return &ARRAY_ITEMS(&list->items, struct declaration)[index];
}
