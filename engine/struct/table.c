/* Finding, inserting and removing, and the growing and shrinking that those cause. */
#include "engine/struct/table.h"

#include <assert.h>

#include "base/data.h"
#include "engine/struct/table_layout.h"

enum {
    SPILL_STUCK = 15,
    MERGED_ITEMS_MAX = SEGMENT_ITEMS_MAX / 3,
    RESERVED_ITEMS_MAX = SEGMENT_ITEMS_MAX * 15 / 16, /* on average; chance adds to some */
    PREFETCH_DISTANCE = 32,
};

/* An item on its way to a new segment. */
struct mover {
    void *item;
    uint64_t hash;
    uint64_t deadline_ms;
};

static uint8_t tag_of(uint64_t hash) {
    return MAX((uint8_t)hash, 1);
}

static unsigned spill_shift(uint64_t hash) {
    return hash >> 8 & 12;
}

static unsigned spill_count(const struct table_bucket *b, uint64_t hash) {
    return b->spills >> spill_shift(hash) & SPILL_STUCK;
}

static uint64_t item_deadline(const struct table *t, const void *item) {
    return t->type->deadline_ms ? narrow_deadline(t->type->deadline_ms(item)) : NEVER;
}

void table_init(struct table *t, const struct table_type *type, const struct hash_secret *secret) {
    *t = (struct table){.type = type, .secret = secret, .earliest_ms = NO_DEADLINE};
}

void table_init_for_data(struct table *t, const struct table_type *type,
                         const struct hash_secret *secret) {
    table_init(t, type, secret);
    t->is_data = true;
}

static void *allocate(const struct table *t, size_t size, size_t alignment) {
    return t->is_data ? data_alloc_aligned(size, alignment) : mem_alloc_aligned(size, alignment);
}

static void release(const struct table *t, void *block) {
    (t->is_data ? data_free : mem_free)(block);
}

static struct table_segment *new_directory(const struct table *t, unsigned depth) {
    return allocate(t, sizeof *t->directory << depth, sizeof(void *));
}

void table_clear(struct table *t, void (*free_item)(void *item)) {
    struct table_iterator it = {0};
    for (void *item; free_item && (item = table_next(t, &it));) free_item(item);
    for (size_t row = 0; row < table_rows(t); row += segment_rows(t, &t->directory[row]))
        release(t, segment_buckets(&t->directory[row]));
    release(t, t->directory);
    *t = (struct table){
        .type = t->type, .secret = t->secret, .earliest_ms = NO_DEADLINE, .is_data = t->is_data};
}

size_t table_memory(const struct table *t) {
    size_t bytes = table_rows(t) * sizeof *t->directory;
    for (size_t row = 0; row < table_rows(t); row += segment_rows(t, &t->directory[row]))
        bytes += t->directory[row].bucket_count * sizeof(struct table_bucket);
    return bytes;
}

void table_recount(struct table *t) {
    uint64_t earliest_ms = NEVER;
    t->count = 0;
    for (size_t row = 0; row < table_rows(t); row += segment_rows(t, &t->directory[row])) {
        t->count += t->directory[row].count;
        earliest_ms = MIN(earliest_ms, (uint64_t)t->directory[row].earliest_ms);
    }
    t->earliest_ms = earliest_ms == NEVER ? NO_DEADLINE : (int64_t)earliest_ms;
}

void *table_find(const struct table *t, struct slice key, uint64_t hash, struct table_slot *slot) {
    if (UNLIKELY(!t->directory)) return NULL;
    const struct table_segment *s = table_row(t, table_position(hash));
    size_t home = segment_home(s, table_position(hash)), at = home;
    do {
        struct table_bucket *b = &segment_buckets(s)[at];
        for (uint64_t slots = bucket_matching(b, tag_of(hash)); slots; slots &= slots - 1) {
            void *item = bucket_item(b, first_slot(slots));
            if (UNLIKELY(!slice_equal(t->type->key(item), key))) continue;
            if (slot) *slot = (struct table_slot){b, first_slot(slots)};
            return item;
        }
        if (LIKELY(spill_count(b, hash) == 0)) break;
        at = segment_after(s, at);
    } while (at != home);
    return NULL;
}

void table_prefetch_bucket(const struct table *t, uint64_t hash) {
    if (UNLIKELY(!t->directory)) return;
    const struct table_segment *s = table_row(t, table_position(hash));
    size_t home = segment_home(s, table_position(hash));
    PREFETCH(&segment_buckets(s)[home]);
    PREFETCH(&segment_buckets(s)[home + 1]); /* Where a spill goes; past the end does no harm. */
}

void *table_prefetch_item(const struct table *t, uint64_t hash) {
    if (UNLIKELY(!t->directory)) return NULL;
    const struct table_segment *s = table_row(t, table_position(hash));
    size_t at = segment_home(s, table_position(hash));
    const struct table_bucket *b = &segment_buckets(s)[at];
    uint64_t slots = bucket_matching(b, tag_of(hash));
    if (!slots && spill_count(b, hash)) {
        b = &segment_buckets(s)[segment_after(s, at)];
        slots = bucket_matching(b, tag_of(hash));
        if (!slots) PREFETCH(b + 1);
    }
    if (!slots) return NULL;
    void *item = bucket_item(b, first_slot(slots));
    PREFETCH(item);
    return item;
}

void table_replace(struct table_slot slot, void *item) {
    assert((uintptr_t)item <= LOW_48_BITS);
    store_le(slot.bucket->items[slot.index], (uintptr_t)item, POINTER_SIZE);
}

static void note_deadline(struct table_segment *s, struct table_bucket *b, uint64_t deadline_ms) {
    if (deadline_ms >= b->earliest_ms) return;
    b->earliest_ms = deadline_ms;
    if (deadline_ms < s->earliest_ms) s->earliest_ms = deadline_ms;
}

void table_note_deadline(struct table *t, struct table_slot slot, uint64_t hash,
                         int64_t deadline_ms) {
    struct table_segment *s = table_segment(t, table_position(hash));
    note_deadline(s, slot.bucket, narrow_deadline(deadline_ms));
    t->earliest_ms = MIN(t->earliest_ms, deadline_ms);
}

/* The segment has room. */
static inline struct table_slot place(struct table_segment *s, struct mover m) {
    size_t at = segment_home(s, table_position(m.hash));
    struct table_bucket *b = &segment_buckets(s)[at];
    uint64_t free_slots;
    while (!(free_slots = bucket_matching(b, 0))) {
        if (spill_count(b, m.hash) != SPILL_STUCK) b->spills += 1U << spill_shift(m.hash);
        at = segment_after(s, at);
        b = &segment_buckets(s)[at];
    }
    struct table_slot slot = {b, first_slot(free_slots)};
    b->tags[slot.index] = tag_of(m.hash);
    table_replace(slot, m.item);
    note_deadline(s, b, m.deadline_ms);
    s->count++;
    return slot;
}

/* Two sizes to each doubling keep a segment over 60% full, and these are exact for malloc. */
static size_t buckets_for(size_t count) {
    static const uint8_t sizes[] = {
        1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, SEGMENT_BUCKETS_MAX};
    size_t wanted = (count + count / 16) / BUCKET_LOAD_MAX + 1, i = 0;
    while (sizes[i] < wanted && sizes[i] < SEGMENT_BUCKETS_MAX) i++;
    return sizes[i];
}

static struct table_segment new_segment(const struct table *t, unsigned depth,
                                        size_t bucket_count) {
    struct table_bucket *buckets = allocate(t, bucket_count * sizeof *buckets, CACHE_LINE);
    for (size_t i = 0; i < bucket_count; i++)
        buckets[i] = (struct table_bucket){.earliest_ms = NEVER};
    return (struct table_segment){.depth = depth,
                                  .bucket_count = bucket_count,
                                  .address = (uintptr_t)buckets,
                                  .earliest_ms = NEVER};
}

/* A short key lies near its item's start, but often just across the end of a cache line. */
static void prefetch_key(const void *item) {
    PREFETCH(item);
    PREFETCH((const uint8_t *)item + CACHE_LINE / 2 - 1);
}

/* Moves a segment's items to `movers`, frees it, and returns how many there were. */
static size_t evacuate(const struct table *t, const struct table_segment *s, struct mover *movers) {
    struct table_bucket *buckets = segment_buckets(s);
    size_t count = 0;
    for (const struct table_bucket *b = buckets; b < buckets + s->bucket_count; b++)
        for (uint64_t slots = bucket_occupied(b); slots; slots &= slots - 1)
            movers[count++].item = bucket_item(b, first_slot(slots));
    for (size_t i = 0; i < MIN(count, (size_t)PREFETCH_DISTANCE); i++) prefetch_key(movers[i].item);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) prefetch_key(movers[i + PREFETCH_DISTANCE].item);
        movers[i].hash = table_hash(t, t->type->key(movers[i].item));
        movers[i].deadline_ms = s->earliest_ms == NEVER ? NEVER : item_deadline(t, movers[i].item);
    }
    release(t, buckets);
    return count;
}

/* Makes a segment of the movers, and points the rows from `first` on at it. */
static void settle(const struct table *t, struct table_segment *first, unsigned depth,
                   const struct mover *movers, size_t count) {
    struct table_segment s = new_segment(t, depth, buckets_for(count));
    for (size_t i = 0; i < count; i++) place(&s, movers[i]);
    for (size_t i = 0; i < segment_rows(t, &s); i++) first[i] = s;
}

static void resize(const struct table *t, struct table_segment *s) {
    struct mover movers[SEGMENT_ITEMS_MAX];
    settle(t, s, s->depth, movers, evacuate(t, s, movers));
}

static void set_depth(struct table *t, unsigned depth) {
    assert(depth <= DEPTH_MAX);
    struct table_segment *directory = new_directory(t, depth);
    for (size_t row = 0; row < (size_t)1 << depth; row++)
        directory[row] = t->directory[row << t->depth >> depth];
    release(t, t->directory);
    t->directory = directory;
    t->depth = (uint8_t)depth;
}

static void split(struct table *t, uint64_t position) {
    if (table_row(t, position)->depth == t->depth) set_depth(t, t->depth + 1U);
    struct table_segment *s = table_segment(t, position);
    struct mover movers[SEGMENT_ITEMS_MAX];
    size_t count = evacuate(t, s, movers), lower = 0, half = segment_rows(t, s) / 2;
    unsigned depth = s->depth + 1U;
    for (size_t i = 0; i < count; i++) { /* Without a branch, which would be a coin toss. */
        struct mover m = movers[i];
        movers[i] = movers[lower];
        movers[lower] = m;
        lower += !(m.hash >> (64 - depth) & 1);
    }
    settle(t, s, depth, movers, lower);
    settle(t, s + half, depth, movers + lower, count - lower);
}

static bool is_full(const struct table_segment *s) {
    return s->count >= s->bucket_count * BUCKET_LOAD_MAX;
}

struct table_slot table_insert(struct table *t, void *item, uint64_t hash) {
    if (UNLIKELY(!t->directory)) table_reserve(t, 0, 0);
    uint64_t position = table_position(hash);
    struct table_segment *s;
    while (UNLIKELY(is_full(s = table_segment(t, position)))) {
        if (s->bucket_count < SEGMENT_BUCKETS_MAX)
            resize(t, s);
        else
            split(t, position);
    }
    uint64_t deadline_ms = item_deadline(t, item);
    if (deadline_ms != NEVER) t->earliest_ms = MIN(t->earliest_ms, (int64_t)deadline_ms);
    t->count++;
    return place(s, (struct mover){item, hash, deadline_ms});
}

/* Whether some segment has a row to itself. Looks near `row` first, where one is likeliest. */
static bool needs_depth(const struct table *t, size_t row) {
    for (size_t i = 0; i < table_rows(t); i++)
        if (t->directory[(row + i) & (table_rows(t) - 1)].depth == t->depth) return true;
    return false;
}

/* Merges the segment at `position` with the one it was split from, if both are sparse enough. */
static bool merge(struct table *t, uint64_t position) {
    struct table_segment *s = table_segment(t, position);
    if (s->depth == 0) return false;
    size_t row = (size_t)(s - t->directory);
    struct table_segment *other = &t->directory[row ^ segment_rows(t, s)];
    if (other->depth != s->depth || s->count + other->count > MERGED_ITEMS_MAX) return false;

    struct mover movers[MERGED_ITEMS_MAX];
    size_t count = evacuate(t, s, movers);
    count += evacuate(t, other, movers + count);
    settle(t, MIN(s, other), s->depth - 1U, movers, count);
    if (!needs_depth(t, row)) set_depth(t, t->depth - 1U);
    return true;
}

static void shrink(struct table *t, uint64_t position) {
    if (merge(t, position))
        while (merge(t, position)) continue;
    else if (table_row(t, position)->bucket_count > 1)
        resize(t, table_segment(t, position));
}

void table_remove(struct table *t, struct table_slot slot, uint64_t hash) {
    struct table_segment *s = table_segment(t, table_position(hash));
    slot.bucket->tags[slot.index] = 0;
    for (size_t at = segment_home(s, table_position(hash)); &segment_buckets(s)[at] != slot.bucket;
         at = segment_after(s, at)) {
        struct table_bucket *passed = &segment_buckets(s)[at];
        if (spill_count(passed, hash) != SPILL_STUCK) passed->spills -= 1U << spill_shift(hash);
    }
    t->count--;
    if (UNLIKELY(--s->count < s->bucket_count * BUCKET_SLOTS / 4)) shrink(t, table_position(hash));
}

void table_reserve(struct table *t, size_t count, unsigned min_depth) {
    assert(t->count == 0);
    table_clear(t, NULL);
    unsigned depth = min_depth;
    while (count >> depth > RESERVED_ITEMS_MAX && depth < DEPTH_MAX) depth++;
    t->depth = (uint8_t)depth;
    t->directory = new_directory(t, depth);
    for (size_t row = 0; row < table_rows(t); row++)
        t->directory[row] = new_segment(t, depth, buckets_for(count >> depth));
}

bool table_load(struct table *t, void *item, uint64_t hash) {
    struct table_segment *s = table_row(t, table_position(hash));
    if (UNLIKELY(is_full(s))) {
        if (s->bucket_count == SEGMENT_BUCKETS_MAX) return false;
        resize(t, s);
    }
    place(s, (struct mover){item, hash, item_deadline(t, item)});
    return true;
}

void table_finish_loading(struct table *t) {
    table_recount(t);
}
