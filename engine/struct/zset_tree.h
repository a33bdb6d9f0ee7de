/* A big sorted set: rank_items in a table by member, which owns them, and in a tree by score. Any
 * insertion or removal may move the other items. */
#pragma once

#include "engine/struct/item_table.h"
#include "engine/struct/rank_tree.h"
#include "engine/struct/zset_entry.h"

enum { ZSET_BATCH = ITEM_TABLE_BATCH }; /* members fetched from memory together */

/* Read both directly. */
struct zset_tree {
    struct rank_tree order;
    struct item_table *members;
    struct version *version; /* NULL, or one (version.h) that the tree's user tells of edits */
};

/* Borrows `secret`. `expected` is a guess at the number of members, or 0. */
struct zset_tree *zset_tree_new(const struct hash_secret *secret, size_t expected);
void zset_tree_free(struct zset_tree *t);
size_t zset_tree_memory(const struct zset_tree *t); /* Takes constant time. */

static inline struct zset_entry zset_item_entry(const struct rank_item *item) {
    return (struct zset_entry){item->score, rank_item_member(item)};
}

/* The member must not be there yet. */
void zset_tree_insert(struct zset_tree *t, struct zset_entry entry, uint64_t hash);
/* The quick way to build a set, up to ZSET_BATCH entries at a time. Returns false, having added
 * only some, unless they are in order, come after all others and have new members. */
MUST_USE bool zset_tree_append(struct zset_tree *t, const struct zset_entry *entries, size_t count);
void zset_tree_rescore(struct zset_tree *t, struct rank_item *item, double score);
void zset_tree_remove(struct zset_tree *t, struct rank_item *item, uint64_t hash);
void zset_tree_remove_range(struct zset_tree *t, size_t rank, size_t count);

/* The quick way to build a set from members in any order. An empty tree is first a *draft*: it has
 * only `members`, where items may be given new scores or removed. The member must be new. */
void zset_tree_draft(struct zset_tree *t, struct zset_entry entry, uint64_t hash);
void zset_tree_finish_draft(struct zset_tree *t);
