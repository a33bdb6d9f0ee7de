#include "engine/struct/sorter.h"

#include "engine/base/alloc.h"

struct item {
    uint64_t rank;             /* settles most comparisons without a look at the texts */
    size_t text_at, weight_at; /* in `texts`; the weight settles the rest */
};

static size_t keep(struct sorter *s, struct slice text) {
    size_t at = s->texts.size;
    buffer_append_sized(&s->texts, text);
    return at;
}

static struct slice kept(const struct sorter *s, size_t at) {
    return load_sized(s->texts.data + at);
}

void sorter_add_by_number(struct sorter *s, struct slice text, double weight) {
    size_t at = keep(s, text);
    *ARRAY_PUSH(&s->items, struct item) = (struct item){double_to_ordered(weight), at, at};
}

void sorter_add_by_text(struct sorter *s, struct slice text, const struct slice *weight) {
    struct slice bytes = weight ? *weight : SLICE("");
    uint8_t start[8] = {[7] = weight != NULL};
    slice_copy(start, slice_prefix(bytes, 7));
    struct item item = {.rank = load_be(start, sizeof start), .text_at = keep(s, text)};
    item.weight_at = slice_equal(bytes, text) ? item.text_at : keep(s, bytes);
    *ARRAY_PUSH(&s->items, struct item) = item;
}

static inline bool precedes(const struct sorter *s, const struct item *a, const struct item *b) {
    if (LIKELY(a->rank != b->rank)) return (a->rank < b->rank) != s->descending;
    int order = slice_compare(kept(s, a->weight_at), kept(s, b->weight_at));
    return s->descending ? order > 0 : order < 0;
}

/* A merge sort whose merges stop at `wanted` items. Returns how many are in order at the front. */
static size_t merge_sort(const struct sorter *s, struct item *items, size_t count, size_t wanted,
                         struct item *spare) {
    if (count < 2) return count;
    struct item *right = items + count / 2;
    size_t left_count = merge_sort(s, items, count / 2, wanted, spare);
    const struct item *right_end = right + merge_sort(s, right, count - count / 2, wanted, spare);
    const struct item *left = memcpy(spare, items, left_count * sizeof *items);
    const struct item *left_end = left + left_count;

    size_t merged = MIN(count, wanted), i = 0;
    for (; i < merged && left < left_end && right < right_end; i++) {
        const struct item *heads[] = {left, right}; /* A branch would go wrong half the time. */
        size_t from_right = precedes(s, right, left);
        items[i] = *heads[from_right];
        right += from_right;
        left += 1 - from_right;
    }
    for (const struct item *rest = left < left_end ? left : right; i < merged; i++)
        items[i] = *rest++;
    return merged;
}

void sorter_sort(struct sorter *s, size_t count) {
    count = MIN(count, sorter_count(s));
    if (count > 0) {
        struct item *spare = mem_alloc(MIN(count, sorter_count(s) / 2) * sizeof *spare);
        merge_sort(s, ARRAY_ITEMS(&s->items, struct item), sorter_count(s), count, spare);
        mem_free(spare);
    }
    s->items.size = count * sizeof(struct item);
}

size_t sorter_count(const struct sorter *s) {
    return ARRAY_COUNT(&s->items, struct item);
}

struct slice sorter_get(const struct sorter *s, size_t index) {
    return kept(s, ARRAY_ITEMS(&s->items, struct item)[index].text_at);
}

void sorter_free(struct sorter *s) {
    buffer_free(&s->items);
    buffer_free(&s->texts);
}
