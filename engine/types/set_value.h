/* Sets. A few integers are an intset, a few short members a listpack, and anything else a table
 * whose items are a varint size and the member. As in Redis, adding moves a set along that order
 * and removing never moves it back.
 *
 * The first chunk of a saved set is its encoding as a byte, and then
 *   SET_INTSET, SET_LISTPACK   the structure's bytes; there is no other chunk
 *   SET_TABLE                  the count as a varint, and items; later chunks are more items */
#pragma once

#include "engine/struct/element.h"
#include "engine/types/value.h"

enum set_encoding {
    SET_INTSET,   /* `object` is a struct intset */
    SET_LISTPACK, /* a struct listpack */
    SET_TABLE,    /* a struct item_table */
};

/* An empty set, ready for about `expected` members; with 0, it takes its shape as they come. */
struct value set_new(size_t expected, const struct value_env *env);
/* The same for a set whose first member is known, which may rule an intset out. */
struct value set_new_for(struct slice first, size_t expected, const struct value_env *env);
/* Moves to a table at once if `incoming` members alone would need one. */
void set_expect(struct value *set, size_t incoming, const struct value_env *env);

size_t set_count(const struct value *set);
bool set_contains(const struct value *set, struct slice member);
/* Both return whether the set changed. `member` must not point into the same set. */
bool set_add(struct value *set, struct slice member, const struct value_env *env);
bool set_remove(struct value *set, struct slice member);

/* Gives each member once, while the set does not change:
 *
 *   struct set_iterator it = {.set = set};
 *   for (struct slice member; set_next(&it, &member);) use(member);
 *
 * A member is good until the next call; a table's, until the set changes. */
struct set_iterator {
    const struct value *set;
    size_t at;
    struct table_iterator items;
    struct integer_text digits;
};
MUST_USE bool set_next(struct set_iterator *it, struct slice *member);

/* The member in an item of a SET_TABLE. */
static inline struct slice set_item_member(const void *item) {
    return load_sized(item);
}
