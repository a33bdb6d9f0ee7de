#include "engine/types/geo_query.h"

enum {
    TIGHT_COVER_MIN_MEMBERS = 1024
}; /* Among fewer, the extra ranges cost more than they save. */

/* Once `matches` has reached the limit it is a heap, with the match that comes last on top. */
struct search {
    struct geo_query query;
    struct buffer *matches;
    uint32_t found;
};

static bool comes_before(const struct geo_match *a, const struct geo_match *b,
                         enum geo_order order) {
    if (a->distance_m == b->distance_m) return a->sequence < b->sequence;
    return (a->distance_m < b->distance_m) == (order == GEO_NEAREST_FIRST);
}

/* Puts `match` at `at` or below, replacing what is there. */
static void sift_down(struct geo_match *heap, size_t count, size_t at, struct geo_match match,
                      enum geo_order order) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(&heap[child], &heap[child + 1], order);
        if (!comes_before(&match, &heap[child], order)) break;
        heap[at] = heap[child];
    }
    heap[at] = match;
}

static void make_heap(struct geo_match *heap, size_t count, enum geo_order order) {
    for (size_t at = count / 2; at-- > 0;) sift_down(heap, count, at, heap[at], order);
}

static void sort_matches(struct geo_match *heap, size_t count, enum geo_order order) {
    make_heap(heap, count, order);
    while (count-- > 1) {
        struct geo_match displaced = heap[count];
        heap[count] = heap[0];
        sift_down(heap, count, 0, displaced, order);
    }
}

/* Returns whether to look for more. */
static bool keep(struct search *s, struct geo_match match) {
    struct geo_query *q = &s->query;
    if (s->found <= q->limit) *ARRAY_PUSH(s->matches, struct geo_match) = match;
    if (s->found < q->limit) return true;
    if (q->any || q->order == GEO_AS_FOUND) return false;
    struct geo_match *heap = ARRAY_ITEMS(s->matches, struct geo_match);
    if (s->found == q->limit)
        make_heap(heap, q->limit, q->order);
    else if (comes_before(&match, heap, q->order))
        sift_down(heap, q->limit, 0, match, q->order);
    if (q->order == GEO_NEAREST_FIRST) geo_area_narrow(&q->area, heap->distance_m);
    return true;
}

/* Returns whether to look for more. */
static bool search_range(struct search *s, const struct value *zset, struct geo_range range) {
    size_t rank = zset_count_below_score(zset, (double)range.low, false);
    size_t end = zset_count_below_score(zset, (double)range.high, false);
    struct zset_iterator it;
    zset_iterate(&it, zset, rank, end - rank, false);
    for (struct zset_entry entry; zset_next(&it, &entry); rank++) {
        double distance_m;
        if (geo_area_contains(&s->query.area, geo_point_of_score(entry.score), &distance_m) &&
            !keep(s, (struct geo_match){distance_m, (uint32_t)rank, s->found++}))
            return false;
    }
    return true;
}

void geo_query_run(const struct value *zset, struct geo_query query, struct buffer *matches) {
    struct search s = {.query = query, .matches = matches};
    struct geo_range ranges[GEO_MAX_RANGES];
    size_t count =
        geo_area_ranges(&query.area, zset_count(zset) >= TIGHT_COVER_MIN_MEMBERS, ranges);
    for (size_t i = 0; i < count; i++)
        if (!search_range(&s, zset, ranges[i])) break;
    if (query.order != GEO_AS_FOUND)
        sort_matches(ARRAY_ITEMS(matches, struct geo_match), ARRAY_COUNT(matches, struct geo_match),
                     query.order);
}
