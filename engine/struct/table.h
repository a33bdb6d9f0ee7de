/* The one hash table: for the keyspace, big hashes, big sets and a sorted set's member index.
 *
 * It holds pointers to items that carry their own key, and owns none of them. The top 32 bits of a
 * key's hash are its *position*. A position's top bits choose a segment and the rest a bucket, one
 * cache line of eight tags and pointers; a full bucket spills into the next. Segments grow, split,
 * shrink and merge one at a time, so nothing pauses for a rehash, and since none of that changes a
 * position, a position is a cursor that stays good whatever happens to the table.
 *
 * Each bucket and segment also remembers a time before which none of its items is due, which lets
 * table_sweep find expired items without an index of deadlines.
 *
 * One thread at a time, but see table_reserve. Inserting or removing invalidates every slot. */
#pragma once

#include "base/hash.h"
#include "base/random.h"
#include "base/slice.h"

#define NO_DEADLINE INT64_MAX
#define TABLE_END ((uint64_t)1 << 32) /* one past the last position */

enum { TABLE_BYTES_PER_ITEM = 11 }; /* on average */

struct table_type {
    struct slice (*key)(const void *item);
    int64_t (*deadline_ms)(const void *item); /* NULL if items never expire */
};

struct table {
    const struct table_type *type;
    const struct hash_secret *secret;
    struct table_segment *directory; /* 2^depth rows; NULL until the first insert */
    size_t count;
    int64_t earliest_ms; /* no item is due before this */
    uint32_t sweep_position;
    uint8_t depth;
    bool is_data;
};

/* Where table_find found an item. */
struct table_slot {
    struct table_bucket *bucket;
    unsigned index;
};

/* Borrows `type` and `secret`. Allocates nothing. */
void table_init(struct table *t, const struct table_type *type, const struct hash_secret *secret);
/* The same for a table whose own memory counts towards `maxmemory`. */
void table_init_for_data(struct table *t, const struct table_type *type,
                         const struct hash_secret *secret);
/* Calls `free_item`, unless it is NULL, on each item. Leaves the table empty and usable. */
void table_clear(struct table *t, void (*free_item)(void *item));
size_t table_memory(const struct table *t); /* without the items */

static inline uint64_t table_hash(const struct table *t, struct slice key) {
    return hash_keyed(t->secret, key);
}

static inline uint64_t table_position(uint64_t hash) {
    return hash >> 32;
}

/* Returns the item or NULL. Fills `slot`, unless that is NULL, for an item that is there. */
void *table_find(const struct table *t, struct slice key, uint64_t hash, struct table_slot *slot);
/* The same for a caller with no use for the hash or the slot. */
static inline void *table_get(const struct table *t, struct slice key) {
    return table_find(t, key, table_hash(t, key), NULL);
}
/* The item's key must not be there yet. */
struct table_slot table_insert(struct table *t, void *item, uint64_t hash);
/* Puts an item with the same key in the slot. */
void table_replace(struct table_slot slot, void *item);
void table_remove(struct table *t, struct table_slot slot, uint64_t hash);
/* Returns the item that had the key, or NULL. */
static inline void *table_take(struct table *t, struct slice key, uint64_t hash) {
    struct table_slot slot;
    void *item = table_find(t, key, hash, &slot);
    if (item) table_remove(t, slot, hash);
    return item;
}
/* Call when the deadline of the item in `slot` may have become earlier. Inserting does it too. */
void table_note_deadline(struct table *t, struct table_slot slot, uint64_t hash,
                         int64_t deadline_ms);

/* To look up many keys, do the first for each, then the second for each, then find them. */
void table_prefetch_bucket(const struct table *t, uint64_t hash);
/* Returns the item that probably has this hash, without reading it, or NULL. */
void *table_prefetch_item(const struct table *t, uint64_t hash);

/* Sizes an empty table for `count` items, in at least 2^min_depth segments. Worth doing before
 * inserting in the order of another table's iteration, which otherwise crowds a few buckets. */
void table_reserve(struct table *t, size_t count, unsigned min_depth);
/* After table_reserve, threads may each load their own 2^-depth parts of the positions at once.
 * Until table_finish_loading, they may only do this and find keys in their own parts. Returns false
 * if the part has no more room; insert such items afterwards. */
MUST_USE bool table_load(struct table *t, void *item, uint64_t hash);
void table_finish_loading(struct table *t);

/* Gives every item once, a bucket at a time, prefetching ahead. The table must not change.
 * Start from all zeros. A copy of an iterator resumes where the original was. */
struct table_iterator {
    uint32_t row;
    uint32_t bucket;
    uint32_t index;
};
void *table_next(const struct table *t, struct table_iterator *it); /* NULL at the end */
/* The same for whole buckets at a time, as many as are sure to fit `capacity`, which is at least 8.
 * Returns how many items it gave: 0 at the end. Do not mix it with table_next. */
size_t table_next_many(const struct table *t, struct table_iterator *it, void **items,
                       size_t capacity);

typedef void table_visitor(void *context, void *item, uint64_t hash);

/* Visits each item whose position is from `from` up to but excluding the result, a range that
 * holds about `count` items or fewer. Start at 0 and go on until TABLE_END: an item that is there
 * throughout is visited exactly once. `visit` must not change the table. */
uint64_t table_scan(const struct table *t, uint64_t from, size_t count, table_visitor *visit,
                    void *context);
/* Its two halves. */
uint64_t table_range_end(const struct table *t, uint64_t from, size_t count);
void table_scan_range(const struct table *t, uint64_t from, uint64_t to, table_visitor *visit,
                      void *context);

/* For sampling: like table_scan_range, but by where items lie, which is at or a little after their
 * position. That spares hashing them, so `visit` is given no hash. While the table does not change,
 * ranges that do not overlap have no item in common. */
void table_sample_range(const struct table *t, uint64_t from, uint64_t to, table_visitor *visit,
                        void *context);

/* Visits the items with a deadline in the segment that holds `position`, reading few others, and
 * returns where that ends. It misses deadlines beyond 48 bits, and gives `visit` no hash. */
uint64_t table_scan_timed(struct table *t, uint64_t position, table_visitor *visit, void *context);

/* Any item, each equally likely, or NULL if there is none. */
void *table_random(const struct table *t, struct random *random);

/* Finds up to `capacity` items, at least 8, whose deadline is before `now_ms`. The caller must
 * remove each, or give it a later deadline and note that. Each call does a bounded amount of work,
 * so go on while `earliest_ms` is before `now_ms`, even after a result of 0. */
size_t table_sweep(struct table *t, int64_t now_ms, void **due, size_t capacity);
