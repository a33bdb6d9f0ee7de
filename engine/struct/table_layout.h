/* The table's buckets and directory, shared by the files that implement table.h. */
#pragma once

#include "base/bytes.h"
#include "engine/struct/table.h"

enum {
    BUCKET_SLOTS = 8,
    BUCKET_LOAD_MAX = 7, /* on average, before the segment grows */
    POINTER_SIZE = 6,
    SEGMENT_BUCKETS_MAX = 224,
    SEGMENT_ITEMS_MAX = SEGMENT_BUCKETS_MAX * BUCKET_LOAD_MAX,
    DEPTH_MAX = 24,
};

#define LOW_48_BITS (((uint64_t)1 << 48) - 1)
#define NEVER LOW_48_BITS /* NO_DEADLINE, and any time too far off for 48 bits */

struct table_bucket {
    uint8_t tags[BUCKET_SLOTS]; /* a byte of the item's hash, or 0 for a free slot */
    uint8_t items[BUCKET_SLOTS][POINTER_SIZE];
    /* Four counters of the items that found this bucket full and went on; two bits of the hash
     * choose one. A lookup ends where its counter is 0. One that reaches 15 stays there. */
    uint64_t spills : 16;
    uint64_t earliest_ms : 48;
};
_Static_assert(sizeof(struct table_bucket) == 64, "a bucket is a cache line");

/* A row of the directory. A segment whose depth is below the table's fills several rows in a run,
 * and only the first of them keeps `count` and `earliest_ms`. */
struct table_segment {
    uint64_t depth : 8; /* how many top bits its items' positions share */
    uint64_t bucket_count : 8;
    uint64_t address : 48;
    uint64_t count : 16;
    uint64_t earliest_ms : 48;
};

static inline struct table_bucket *segment_buckets(const struct table_segment *s) {
    return (struct table_bucket *)(uintptr_t)s->address;
}

static inline size_t table_rows(const struct table *t) {
    return t->directory ? (size_t)1 << t->depth : 0;
}

static inline size_t segment_rows(const struct table *t, const struct table_segment *s) {
    return (size_t)1 << (t->depth - s->depth);
}

/* Any of the rows of the position's segment: enough to find its buckets. */
static inline struct table_segment *table_row(const struct table *t, uint64_t position) {
    return &t->directory[position >> (32 - t->depth)];
}

/* The first of them. */
static inline struct table_segment *table_segment(const struct table *t, uint64_t position) {
    size_t row = position >> (32 - t->depth);
    return &t->directory[row & ~(segment_rows(t, &t->directory[row]) - 1)];
}

/* The bucket where a lookup starts. Later positions have later homes. */
static inline size_t segment_home(const struct table_segment *s, uint64_t position) {
    return (uint64_t)(uint32_t)(position << s->depth) * s->bucket_count >> 32;
}

static inline size_t segment_after(const struct table_segment *s, size_t bucket) {
    return bucket + 1 == s->bucket_count ? 0 : bucket + 1;
}

/* A set of a bucket's slots is a word with the top bit of each of their bytes set. */
#define EVERY_SLOT 0x8080808080808080

static inline uint64_t bucket_differing(const struct table_bucket *b, uint8_t tag) {
    uint64_t differences = load_le(b->tags, BUCKET_SLOTS) ^ tag * 0x0101010101010101U;
    return (((differences & ~EVERY_SLOT) + ~EVERY_SLOT) | differences) & EVERY_SLOT;
}

static inline uint64_t bucket_occupied(const struct table_bucket *b) {
    return bucket_differing(b, 0);
}

static inline uint64_t bucket_matching(const struct table_bucket *b, uint8_t tag) {
    return bucket_differing(b, tag) ^ EVERY_SLOT;
}

static inline unsigned first_slot(uint64_t slots) {
    return (unsigned)__builtin_ctzll(slots) / 8;
}

static inline void *bucket_item(const struct table_bucket *b, unsigned slot) {
    const uint8_t *at = (const uint8_t *)b + offsetof(struct table_bucket, items[slot]);
    return (void *)(uintptr_t)(load_le(at, 8) & LOW_48_BITS);
}

static inline void bucket_prefetch_items(const struct table_bucket *b) {
    for (uint64_t slots = bucket_occupied(b); slots; slots &= slots - 1)
        PREFETCH(bucket_item(b, first_slot(slots)));
}

static inline uint64_t narrow_deadline(int64_t deadline_ms) {
    return MIN((uint64_t)MAX(deadline_ms, 0), NEVER);
}

/* Sets the table's count and earliest deadline from its segments'. */
void table_recount(struct table *t);
