#include "engine/struct/table_join.h"

#include "engine/struct/table_layout.h"

/* A bucket that would meet more buckets or make more pairs than this has its items looked up. */
enum { WINDOW_MAX = 16, BUCKET_PAIRS_MAX = 2 * BUCKET_SLOTS };

/* Items that may have the same key. With no `right`, the key of `left` is to be looked up. */
struct pair {
    void *left, *right;
};

/* Neighbouring buckets of one segment. */
struct window {
    const struct table_bucket *first;
    size_t count; /* 0 if there is no such window */
};

/* The first position whose home is `bucket` or later, in the segment that starts at `base`. */
static uint64_t first_position(const struct table_segment *s, uint64_t base, size_t bucket) {
    return base + howmany(bucket * (TABLE_END >> s->depth), s->bucket_count);
}

/* The buckets of `right` that hold all of its items with a position from `from` to `last`. */
static struct window window_over(const struct table *right, uint64_t from, uint64_t last) {
    const struct table_segment *s = table_row(right, from);
    if ((from ^ last) >> (32 - s->depth) != 0) return (struct window){0};
    const struct table_bucket *buckets = segment_buckets(s);
    size_t first = segment_home(s, from), at = segment_home(s, last);
    while (at < s->bucket_count && buckets[at].spills) at++;
    if (at == s->bucket_count || at - first >= WINDOW_MAX) return (struct window){0};
    return (struct window){.first = &buckets[first], .count = at - first + 1};
}

/* The buckets of `right` that the current bucket of `left` can meet. */
static struct window window_of(const struct table_join *join, const struct table_segment *s) {
    const struct table_bucket *buckets = segment_buckets(s);
    size_t home = join->bucket; /* the earliest that any of its items has */
    while (home > 0 && buckets[home - 1].spills) home--;
    if (home == 0 && buckets[s->bucket_count - 1].spills) return (struct window){0};
    uint64_t base = (uint64_t)join->row << (32 - join->left->depth);
    return window_over(join->right, first_position(s, base, home),
                       first_position(s, base, join->bucket + 1) - 1);
}

/* Bit 8 * i + 7 - turn is set if slot i of `a` and slot (i + turn) % 8 of `b` have the same tag. */
static inline uint64_t equal_tags(const struct table_bucket *a, const struct table_bucket *b) {
    uint64_t ours = load_le(a->tags, BUCKET_SLOTS), theirs = load_le(b->tags, BUCKET_SLOTS);
    uint64_t unequal = 0;
#pragma GCC unroll 8
    for (unsigned turn = 0; turn < BUCKET_SLOTS; turn++, theirs = theirs >> 8 | theirs << 56) {
        uint64_t differences = ours ^ theirs;
        unequal |=
            ((((differences & ~EVERY_SLOT) + ~EVERY_SLOT) | differences) & EVERY_SLOT) >> turn;
    }
    return ~unequal;
}

static size_t list_for_lookup(const struct table_bucket *b, struct pair *pairs) {
    size_t count = 0;
    for (uint64_t slots = bucket_occupied(b); slots; slots &= slots - 1)
        pairs[count++] = (struct pair){.left = bucket_item(b, first_slot(slots))};
    bucket_prefetch_items(b);
    return count;
}

static size_t pair_up(const struct table_bucket *b, struct window window, struct pair *pairs) {
    if (window.count == 0) return list_for_lookup(b, pairs);
    uint64_t occupied = (bucket_occupied(b) >> 7) * 0xff;
    size_t count = 0;
    for (const struct table_bucket *other = window.first; other < window.first + window.count;
         other++) {
        for (uint64_t bits = equal_tags(b, other) & occupied; bits; bits &= bits - 1) {
            if (UNLIKELY(count == BUCKET_PAIRS_MAX)) return list_for_lookup(b, pairs);
            unsigned bit = (unsigned)__builtin_ctzll(bits), slot = bit / 8, turn = 7 - bit % 8;
            struct pair pair = {bucket_item(b, slot), bucket_item(other, (slot + turn) % 8)};
            PREFETCH(pair.left);
            PREFETCH(pair.right);
            pairs[count++] = pair;
        }
    }
    return count;
}

static size_t gather_pairs(struct table_join *join, struct pair *pairs) {
    size_t count = 0;
    while (join->row < table_rows(join->left) && count + BUCKET_PAIRS_MAX <= TABLE_JOIN_BATCH) {
        const struct table_segment *s = &join->left->directory[join->row];
        count += pair_up(&segment_buckets(s)[join->bucket], window_of(join, s), pairs + count);
        if (++join->bucket < s->bucket_count) continue;
        join->bucket = 0;
        join->row += segment_rows(join->left, s);
    }
    return count;
}

static bool is_shared(const struct table_join *join, struct pair pair) {
    const struct table *right = join->right;
    struct slice key = join->left->type->key(pair.left);
    if (LIKELY(pair.right)) return slice_equal(key, right->type->key(pair.right));
    return table_get(right, key) != NULL;
}

size_t table_join_next(struct table_join *join, void *items[TABLE_JOIN_BATCH]) {
    size_t found = 0;
    struct pair pairs[TABLE_JOIN_BATCH];
    for (size_t count; found == 0 && (count = gather_pairs(join, pairs)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            items[found] = pairs[i].left;
            found += is_shared(join, pairs[i]);
        }
    }
    return found;
}
