/* A B+tree of scored members that knows each one's rank. Items are ordered by score, then by their
 * members' bytes. The tree points to them and owns none; one thread at a time.
 *
 * A branch holds, for each child, its first item, that item's score and the number of items below.
 * A leaf holds one word per item: a 48-bit pointer under a 16-bit hint, which is the score on a
 * scale fitted to that leaf. So a search reads an item only to break a tie, and the tree costs
 * about ten bytes an item. A full leaf spills into a neighbour before it splits.
 *
 * Ranks count from 0, and are the only cursor: everything takes O(log n), plus the items touched.
 */
#pragma once

#include "base/bytes.h"
#include "base/slice.h"

#define RANK_TREE_MAX_COUNT UINT32_MAX

/* May lie at any address. The score is never NaN, and does not change while in a tree. */
struct __attribute__((packed)) rank_item {
    double score;
    uint8_t member[]; /* a varint size and the bytes */
};

static inline size_t rank_item_size(struct slice member) {
    return sizeof(struct rank_item) + varint_size(member.size) + member.size;
}

/* `block` has rank_item_size bytes. */
static inline struct rank_item *rank_item_init(void *block, double score, struct slice member) {
    struct rank_item *item = block;
    item->score = score;
    store_sized(item->member, member);
    return item;
}

static inline struct slice rank_item_member(const struct rank_item *item) {
    return load_sized(item->member);
}

/* All zeros is an empty tree. */
struct rank_tree {
    void *root;
    size_t count;
    size_t memory;   /* of the nodes */
    unsigned height; /* the levels of branches above the leaves */
};

/* Frees the nodes, and leaves the tree empty and usable. */
void rank_tree_clear(struct rank_tree *t);

/* No item with the same score and member may be there. */
void rank_tree_insert(struct rank_tree *t, struct rank_item *item);
/* Adds items that are in order and come after all others, filling each leaf. */
void rank_tree_append(struct rank_tree *t, struct rank_item *const *items, size_t count);
void rank_tree_remove(struct rank_tree *t, const struct rank_item *item);
/* Removes `count` items from `rank` on. They must stay readable until it returns. */
void rank_tree_remove_range(struct rank_tree *t, size_t rank, size_t count);
/* Puts `copy` in the place of `item`, which has the same score and member. */
void rank_tree_replace(struct rank_tree *t, const struct rank_item *item, struct rank_item *copy);

size_t rank_tree_rank(const struct rank_tree *t, const struct rank_item *item);
/* How many items have a lower score; with `or_equal`, a score that is no higher. */
size_t rank_tree_count_below_score(const struct rank_tree *t, double score, bool or_equal);
/* The same by score and then by member. */
size_t rank_tree_count_below(const struct rank_tree *t, double score, struct slice member,
                             bool or_equal);
/* The same by member alone, for a tree whose members are in order, as when all scores are equal. */
size_t rank_tree_count_below_member(const struct rank_tree *t, struct slice member, bool or_equal);

/* Gives `count` items from `rank` on, which must exist, and starts fetching them from memory. */
void rank_tree_read(const struct rank_tree *t, size_t rank, size_t count, struct rank_item **items);
/* Starts fetching the leaf where `score` belongs. */
void rank_tree_prefetch(const struct rank_tree *t, double score);
