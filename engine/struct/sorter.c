#include "engine/struct/sorter.h"

#include "engine/struct/radix.h"

/* A record is the sized text that breaks ties, a byte that says whether the text to give back is
 * the same, and otherwise that text, sized. */
static void add(struct sorter *s, uint64_t rank, struct slice tie_breaker, struct slice text) {
    bool same = tie_breaker.data == text.data && tie_breaker.size == text.size;
    size_t size = varint_size(tie_breaker.size) + tie_breaker.size + sizeof same;
    uint8_t *record =
        arena_alloc(&s->records, same ? size : size + varint_size(text.size) + text.size);
    uint8_t *to = store_sized(record, tie_breaker);
    *to++ = same;
    if (!same) store_sized(to, text);
    *ARRAY_PUSH(&s->items, struct radix_item) = (struct radix_item){rank, record};
}

void sorter_add_by_number(struct sorter *s, struct slice text, double weight) {
    add(s, double_to_ordered(weight), text, text);
}

void sorter_add_by_text(struct sorter *s, struct slice text, const struct slice *weight) {
    add(s, weight != NULL, weight ? *weight : SLICE(""), text);
}

void sorter_sort(struct sorter *s, size_t count) {
    count = MIN(count, sorter_count(s));
    radix_sort(ARRAY_ITEMS(&s->items, struct radix_item), sorter_count(s), count,
               (struct radix_order){.text = load_sized, .descending = s->descending});
    s->items.size = count * sizeof(struct radix_item);
}

size_t sorter_count(const struct sorter *s) {
    return ARRAY_COUNT(&s->items, struct radix_item);
}

struct slice sorter_get(const struct sorter *s, size_t index) {
    struct slice tie_breaker = load_sized(ARRAY_ITEMS(&s->items, struct radix_item)[index].thing);
    const uint8_t *same = tie_breaker.data + tie_breaker.size;
    return *same ? tie_breaker : load_sized(same + 1);
}

void sorter_free(struct sorter *s) {
    buffer_free(&s->items);
    arena_clear(&s->records);
}
