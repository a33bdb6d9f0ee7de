/* A table that owns its items: the storage of a big set, sorted set or hash. An item is a run of
 * bytes that tells its own size and key.
 *
 * Few items are each a heap block. A table that is made for a hundred or more puts the short ones
 * in an arena instead, until a quarter of that has been freed. Many live in a pool of the table's
 * own, which is compacted as they go. Both waste less on each item and free them all at once, and a
 * table that has shrunk gives its memory back. Hence removing or replacing an item may move others,
 * and so may inserting one while there is no pool. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "engine/struct/table.h"

struct item_type {
    struct table_type table;
    size_t (*size)(const void *item);
    /* Reads past one item in untrusted bytes, and fails `in` if there is none. */
    void (*check)(struct cursor *in);
    /* NULL, or told of each item that moves: after the copy, while `from` can still be read. */
    void (*moved)(void *owner, const void *from, void *to);
};

struct item_table {
    struct table table;      /* Read it directly. */
    struct pool *pool;       /* NULL while the items are few */
    struct arena *arena;     /* NULL with a pool, and for few items that come and go */
    size_t heap_bytes;       /* of the items in neither */
    size_t freed_bytes;      /* in the arena; or in the pool, since the last try at compacting it */
    void *owner;             /* for `moved`; the user sets it */
    struct version *version; /* NULL, or an item_version.h */
};

/* Borrows `type` and `secret`. `expected` is a guess at the number of items, or 0. */
struct item_table *item_table_new(const struct item_type *type, const struct hash_secret *secret,
                                  size_t expected);
struct item_table *item_table_copy(const struct item_table *t, const struct hash_secret *secret);
void item_table_free(struct item_table *t);
size_t item_table_memory(const struct item_table *t);

static inline const struct item_type *item_table_type(const struct item_table *t) {
    return CONTAINER_OF(t->table.type, const struct item_type, table);
}

static inline struct slice item_table_bytes(const struct item_table *t, const void *item) {
    return slice_make(item, item_table_type(t)->size(item));
}

/* Room for an item. Fill it in and give it to one of the next two before any other change. */
void *item_table_alloc(struct item_table *t, size_t size);
/* Its key must not be there yet. */
void item_table_insert(struct item_table *t, void *item, uint64_t hash);
/* The same for a copy of another table's item. */
void item_table_insert_copy(struct item_table *t, const void *item, uint64_t hash);
/* Call before an item is overwritten in place or replaced. */
void item_table_begin_edit(struct item_table *t, const void *item, uint64_t hash);
/* Whether `count` insertions would move no item. */
bool item_table_stays_put(const struct item_table *t, size_t count);
/* Frees `old`, which is in `slot` and has the same key. */
void item_table_replace(struct item_table *t, struct table_slot slot, void *old, void *item);
/* Returns whether the key was there. It may point into its own item. */
bool item_table_remove(struct item_table *t, struct slice key, uint64_t hash);

/* Removes `count` different items. Others move only once all of these are gone. */
void item_table_remove_items(struct item_table *t, void *const *items, size_t count);

/* Starts fetching what a search for each of `count` keys, `step` apart, will read. */
enum { ITEM_TABLE_BATCH = 32 }; /* the most keys to take at once */
void item_table_prefetch(const struct item_table *t, const struct slice *keys, size_t count,
                         size_t step);

/* For a loop over `count` keys that are `step` apart, to call before seeking number `i`. Now and
 * then it fetches the next several. */
static inline void item_table_look_ahead(const struct item_table *t, const struct slice *keys,
                                         size_t i, size_t count, size_t step) {
    if (count > 1 && i % ITEM_TABLE_BATCH == 0)
        item_table_prefetch(t, keys + i * step, MIN(count - i, (size_t)ITEM_TABLE_BATCH), step);
}

/* Appends items as they are, from `at` on, until `out` has grown by `budget` bytes or there are no
 * more. Returns how many. */
size_t item_table_save(const struct item_table *t, struct table_iterator *at, size_t budget,
                       struct buffer *out);
/* Adds the items that fill the untrusted `in`. False if one is malformed or already there. */
MUST_USE bool item_table_load(struct item_table *t, struct cursor *in);
