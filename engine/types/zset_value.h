/* Sorted sets. A few short members are a listpack (zset_pack.h), and any others a tree
 * (zset_tree.h). As in Redis, adding moves a set to the tree and removing never moves it back.
 *
 * The first chunk of a saved sorted set is its encoding as a byte, and then
 *   ZSET_LISTPACK   the listpack's bytes; there is no other chunk
 *   ZSET_TREE       the count as a varint, and items; later chunks are more items
 * Items come in order. Each is a little-endian double, a varint size and the member.
 *
 * No score given here is NaN, and no member points into the set that it is added to. */
#pragma once

#include "engine/struct/zset_pack.h"
#include "engine/struct/zset_tree.h"
#include "engine/types/value.h"

enum zset_encoding {
    ZSET_LISTPACK, /* `object` is a struct listpack */
    ZSET_TREE,     /* a struct zset_tree */
};

/* An empty set, ready for about `expected` members; with 0, it takes its shape as they come. */
struct value zset_new(size_t expected, const struct value_env *env);
/* The same, but a tree however few they are. */
struct value zset_new_tree(size_t expected, const struct value_env *env);
/* Gives a tree that was made for `expected` members the shape that suits those it got. */
void zset_fit(struct value *zset, size_t expected, const struct value_env *env);
/* Moves to a tree at once if `incoming` members alone would need one. */
void zset_expect(struct value *zset, size_t incoming, const struct value_env *env);

size_t zset_count(const struct value *zset);

static inline void zset_save_entry(struct zset_entry entry, struct buffer *out) {
    rank_item_init(buffer_extend(out, rank_item_size(entry.member)), entry.score, entry.member);
}

/* Where a member is, or that it is absent; good until the set changes. */
struct zset_place {
    bool found;
    double score;
    size_t at;              /* in a listpack */
    struct rank_item *item; /* in a tree */
    uint64_t hash;
};

/* item_table_look_ahead, for a sorted set in any encoding. */
void zset_look_ahead(const struct value *zset, const struct slice *members, size_t i, size_t count,
                     size_t step);
struct zset_place zset_find(const struct value *zset, struct slice member);
size_t zset_rank(const struct value *zset, const struct zset_place *place); /* It was found. */
/* Adds the member for which `place` was sought, or changes its score. */
void zset_put(struct value *zset, const struct zset_place *place, struct zset_entry entry,
              const struct value_env *env);
/* Both of those at once. Returns whether the member is new. */
bool zset_add(struct value *zset, struct zset_entry entry, const struct value_env *env);
bool zset_remove(struct value *zset, struct slice member); /* Returns whether it was there. */
void zset_remove_range(struct value *zset, size_t rank, size_t count);

/* A new set of `count` members from `rank` on, in the encoding that suits them. */
struct value zset_copy_range(const struct value *zset, size_t rank, size_t count,
                             const struct value_env *env);

/* How many members have a lower score; with `or_equal`, a score that is no higher. */
size_t zset_count_below_score(const struct value *zset, double score, bool or_equal);
/* The same by member alone. That has a meaning only if the members are in order, as when all scores
 * are equal; otherwise the answer depends on the set's encoding and history. */
size_t zset_count_below_member(const struct value *zset, struct slice member, bool or_equal);

/* Gives a run of members in order, while the set does not change:
 *
 *   struct zset_iterator it;
 *   zset_iterate(&it, zset, 0, zset_count(zset), false);
 *   for (struct zset_entry entry; zset_next(&it, &entry);) use(entry);
 *
 * A member is good until the next call; a tree's, until the set changes. */
struct zset_iterator {
    const struct value *zset;
    bool backwards;
    size_t left;
    size_t at; /* a place in a listpack, or the rank where a tree's next batch starts or ends */
    size_t batch_size, batch_used;
    struct rank_item *batch[ZSET_BATCH];
    struct integer_text digits;
};

/* The members from `rank` up to `rank + count`, which exist; `backwards` starts at the last. */
void zset_iterate(struct zset_iterator *it, const struct value *zset, size_t rank, size_t count,
                  bool backwards);
MUST_USE bool zset_next(struct zset_iterator *it, struct zset_entry *entry);
