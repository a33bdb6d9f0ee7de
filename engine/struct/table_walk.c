/* The ways to go through a table: all of it, a range of positions, at random, and by deadline. */
#include <assert.h>

#include "engine/struct/table_layout.h"

enum {
    BUCKETS_AHEAD = 4,
    RANDOM_ROWS_MAX = 64,
    SWEEP_ROWS_MAX = 4096, /* in one call */
    SWEEP_SEGMENTS_MAX = 16,
};

void *table_next(const struct table *t, struct table_iterator *it) {
    while (it->row < table_rows(t)) {
        const struct table_segment *s = &t->directory[it->row];
        for (; it->bucket < s->bucket_count; it->bucket++, it->index = 0) {
            const struct table_bucket *b = &segment_buckets(s)[it->bucket];
            if (it->index == BUCKET_SLOTS) continue;
            if (it->index == 0 && it->bucket + BUCKETS_AHEAD < s->bucket_count)
                bucket_prefetch_items(b + BUCKETS_AHEAD);
            uint64_t slots = bucket_occupied(b) >> 8 * it->index;
            if (!slots) continue;
            it->index += first_slot(slots) + 1;
            return bucket_item(b, it->index - 1);
        }
        *it = (struct table_iterator){.row = it->row + (uint32_t)segment_rows(t, s)};
    }
    return NULL;
}

size_t table_next_many(const struct table *t, struct table_iterator *it, void **items,
                       size_t capacity) {
    size_t count = 0;
    while (it->row < table_rows(t) && count + BUCKET_SLOTS <= capacity) {
        const struct table_segment *s = &t->directory[it->row];
        const struct table_bucket *b = &segment_buckets(s)[it->bucket];
#pragma GCC unroll 8
        for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) { /* with no branch to mispredict */
            items[count] = bucket_item(b, slot);
            count += b->tags[slot] != 0;
        }
        if (++it->bucket == s->bucket_count)
            *it = (struct table_iterator){.row = it->row + (uint32_t)segment_rows(t, s)};
    }
    for (size_t i = 0; i < count; i++) PREFETCH(items[i]);
    return count;
}

/* One past the last position of the segment that holds `position`. */
static uint64_t segment_end(const struct table_segment *s, uint64_t position) {
    return (position | ((TABLE_END >> s->depth) - 1)) + 1;
}

/* A visitor mostly reads the whole item, which often reaches into a second line. */
static void prefetch_whole_items(const struct table_bucket *b) {
    for (uint64_t slots = bucket_occupied(b); slots; slots &= slots - 1) {
        const uint8_t *item = bucket_item(b, first_slot(slots));
        PREFETCH(item);
        PREFETCH(item + CACHE_LINE);
    }
}

static void scan_segment(const struct table *t, uint64_t from, uint64_t to, table_visitor *visit,
                         void *context) {
    const struct table_segment *s = table_row(t, from);
    const struct table_bucket *buckets = segment_buckets(s);
    size_t at = segment_home(s, from), homes = segment_home(s, to - 1) - at + 1;
    size_t ahead = at;
    for (size_t i = 0; i < MIN(homes, (size_t)BUCKETS_AHEAD); i++, ahead = segment_after(s, ahead))
        prefetch_whole_items(&buckets[ahead]);
    for (size_t done = 1; done <= s->bucket_count; done++, at = segment_after(s, at)) {
        PREFETCH(&buckets[ahead + BUCKETS_AHEAD]);
        prefetch_whole_items(&buckets[ahead]);
        ahead = segment_after(s, ahead);
        for (uint64_t slots = bucket_occupied(&buckets[at]); slots; slots &= slots - 1) {
            void *item = bucket_item(&buckets[at], first_slot(slots));
            uint64_t hash = table_hash(t, t->type->key(item));
            if (table_position(hash) - from < to - from) visit(context, item, hash);
        }
        if (done >= homes && buckets[at].spills == 0) break;
    }
}

void table_scan_range(const struct table *t, uint64_t from, uint64_t to, table_visitor *visit,
                      void *context) {
    while (t->count && from < to) {
        uint64_t end = MIN(to, segment_end(table_row(t, from), from));
        scan_segment(t, from, end, visit, context);
        from = end;
    }
}

/* The buckets whose first position is in the range. */
static void sample_segment(const struct table *t, uint64_t from, uint64_t to, table_visitor *visit,
                           void *context) {
    const struct table_segment *s = table_row(t, from);
    const struct table_bucket *buckets = segment_buckets(s);
    bool is_at_start = from % (TABLE_END >> s->depth) == 0;
    size_t first = is_at_start ? 0 : segment_home(s, from - 1) + 1;
    size_t end = segment_home(s, to - 1) + 1;
    for (size_t at = first; at < end; at++) PREFETCH(&buckets[at]);
    for (size_t at = first, ahead = first; at < end; at++) {
        while (ahead < MIN(at + BUCKETS_AHEAD, end)) bucket_prefetch_items(&buckets[ahead++]);
        for (uint64_t slots = bucket_occupied(&buckets[at]); slots; slots &= slots - 1)
            visit(context, bucket_item(&buckets[at], first_slot(slots)), 0);
    }
}

void table_sample_range(const struct table *t, uint64_t from, uint64_t to, table_visitor *visit,
                        void *context) {
    for (uint64_t end; t->count && from < to; from = end) {
        end = MIN(to, segment_end(table_row(t, from), from));
        sample_segment(t, from, end, visit, context);
    }
}

/* Goes by each segment's own density, as deleting in the order of a scan leaves that uneven. */
uint64_t table_range_end(const struct table *t, uint64_t from, size_t count) {
    if (count >= t->count) return TABLE_END;
    while (from < TABLE_END && count > 0) {
        const struct table_segment *s = table_segment(t, from);
        uint64_t end = segment_end(s, from), width = TABLE_END >> s->depth;
        size_t left = MAX((end - from) * s->count / width, 1);
        if (left > count) return from + MAX(count * width / s->count, 1);
        count -= left;
        from = end;
    }
    return from;
}

uint64_t table_scan(const struct table *t, uint64_t from, size_t count, table_visitor *visit,
                    void *context) {
    uint64_t to = table_range_end(t, from, MAX(count, 1));
    table_scan_range(t, from, to, visit, context);
    return to;
}

uint64_t table_scan_timed(struct table *t, uint64_t position, table_visitor *visit, void *context) {
    if (t->count == 0) return TABLE_END;
    const struct table_segment *s = table_segment(t, position);
    for (size_t i = 0; i < s->bucket_count && s->earliest_ms != NEVER; i++) {
        struct table_bucket *b = &segment_buckets(s)[i];
        if (b->earliest_ms == NEVER) continue;
        bucket_prefetch_items(b);
        b->earliest_ms = NEVER; /* It may be that of an item that has gone. */
        for (uint64_t slots = bucket_occupied(b); slots; slots &= slots - 1) {
            void *item = bucket_item(b, first_slot(slots));
            uint64_t deadline_ms = narrow_deadline(t->type->deadline_ms(item));
            if (deadline_ms < b->earliest_ms) b->earliest_ms = deadline_ms;
            if (deadline_ms != NEVER) visit(context, item, 0);
        }
    }
    return segment_end(s, position);
}

/* Each as often as it has items. Trying rows is quick while the segments are of about one depth,
 * which deleting in the order of a scan ends. */
static const struct table_segment *random_segment(const struct table *t, struct random *random) {
    const struct table_segment *s = t->directory;
    for (size_t tries = 0; t->depth > 0 && tries < RANDOM_ROWS_MAX; tries++) {
        size_t row = random_below(random, table_rows(t));
        bool is_first = (row & (segment_rows(t, &s[row]) - 1)) == 0;
        if (is_first && random_below(random, SEGMENT_ITEMS_MAX) < s[row].count) return &s[row];
    }
    for (size_t rank = random_below(random, t->count); rank >= s->count; s += segment_rows(t, s))
        rank -= s->count;
    return s;
}

void *table_random(const struct table *t, struct random *random) {
    if (t->count == 0) return NULL;
    const struct table_segment *s = random_segment(t, random);
    for (;;) {
        size_t slot = random_below(random, (size_t)s->bucket_count * BUCKET_SLOTS);
        const struct table_bucket *b = &segment_buckets(s)[slot / BUCKET_SLOTS];
        if (b->tags[slot % BUCKET_SLOTS]) return bucket_item(b, slot % BUCKET_SLOTS);
    }
}

struct harvest {
    void **due;
    size_t count, capacity;
    uint64_t now_ms;
};

static void sweep_bucket(const struct table *t, struct table_bucket *b, struct harvest *h) {
    b->earliest_ms = NEVER;
    for (uint64_t slots = bucket_occupied(b); slots; slots &= slots - 1) {
        void *item = bucket_item(b, first_slot(slots));
        uint64_t deadline_ms = narrow_deadline(t->type->deadline_ms(item));
        if (deadline_ms < h->now_ms)
            h->due[h->count++] = item;
        else if (deadline_ms < b->earliest_ms)
            b->earliest_ms = deadline_ms;
    }
}

/* Returns whether it got to the segment's end before the harvest was full. */
static bool sweep_segment(const struct table *t, struct table_segment *s, struct harvest *h) {
    struct table_bucket *buckets = segment_buckets(s), *end = buckets + s->bucket_count;
    size_t wanted = h->capacity - h->count;
    for (const struct table_bucket *b = buckets; b < end && wanted >= BUCKET_SLOTS; b++) {
        if (b->earliest_ms >= h->now_ms) continue;
        bucket_prefetch_items(b);
        wanted -= BUCKET_SLOTS / 2;
    }
    uint64_t earliest_ms = NEVER;
    for (struct table_bucket *b = buckets; b < end; b++) {
        if (b->earliest_ms < h->now_ms) {
            if (h->capacity - h->count < BUCKET_SLOTS) return false;
            sweep_bucket(t, b, h);
        }
        earliest_ms = MIN(earliest_ms, (uint64_t)b->earliest_ms);
    }
    s->earliest_ms = earliest_ms;
    return true;
}

size_t table_sweep(struct table *t, int64_t now_ms, void **due, size_t capacity) {
    assert(capacity >= BUCKET_SLOTS);
    if (t->earliest_ms >= now_ms) return 0;
    struct harvest h = {.due = due, .capacity = capacity, .now_ms = narrow_deadline(now_ms)};
    uint64_t position = t->sweep_position;
    for (size_t rows = 0, swept = 0; rows < SWEEP_ROWS_MAX && swept < SWEEP_SEGMENTS_MAX; rows++) {
        struct table_segment *s = table_segment(t, position);
        if (s->earliest_ms < h.now_ms) {
            if (!sweep_segment(t, s, &h)) break;
            swept++;
        }
        position = segment_end(s, position);
        if (position == TABLE_END) {
            table_recount(t);
            break;
        }
    }
    t->sweep_position = (uint32_t)position;
    return h.count;
}
