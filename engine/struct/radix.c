#include "engine/struct/radix.h"

#include "base/alloc.h"
#include "base/buffer.h"

enum { INSERTION_MAX = 16, BUCKET_BITS_MAX = 10, TEXT_BYTES_PER_RANK = 7 };

static void insertion_sort(struct radix_item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct radix_item item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].rank > item.rank; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

static int bit_width(uint64_t value) {
    return 64 - __builtin_clzll(value);
}

/* The buckets divide the span from the least rank to the greatest, so each level of recursion uses
 * up five bits or more. Returns how many items are in order, which ends between unequal ranks. */
static size_t sort_by_rank(struct radix_item *items, size_t count, size_t wanted,
                           struct radix_item *spare) {
    if (count <= INSERTION_MAX) {
        insertion_sort(items, count);
        return count;
    }
    uint64_t least = UINT64_MAX, greatest = 0;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, items[i].rank);
        greatest = MAX(greatest, items[i].rank);
    }
    if (least == greatest) return count;
    int bits = MIN(bit_width(count), BUCKET_BITS_MAX);
    int shift = MAX(bit_width(greatest - least) - bits, 0);
    size_t bucket_count = ((greatest - least) >> shift) + 1;

    size_t ends[1 + (1 << BUCKET_BITS_MAX)]; /* starts, until the items have been dealt */
    memset(ends, 0, (1 + bucket_count) * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[1 + ((items[i].rank - least) >> shift)]++;
    for (size_t i = 1; i < bucket_count; i++) ends[i] += ends[i - 1];
    for (size_t i = 0; i < count; i++) spare[ends[(items[i].rank - least) >> shift]++] = items[i];
    memcpy(items, spare, count * sizeof *items);

    size_t done = 0;
    for (size_t i = 0; done < MIN(wanted, count); i++) {
        size_t size = ends[i] - done;
        done +=
            size > INSERTION_MAX ? sort_by_rank(items + done, size, wanted - done, spare) : size;
    }
    insertion_sort(items, done); /* One pass over all the small buckets beats one for each. */
    return done;
}

/* Items that are equal in rank, and in the first `depth` bytes of their texts. */
struct tie {
    size_t first, count, depth;
};

/* Ranks the items by a few more bytes and by how many are left. False if no text has any. */
static bool rank_by_text(struct radix_item *items, struct tie tie, struct radix_order order) {
    bool any_left = false;
    for (struct radix_item *item = items + tie.first; item < items + tie.first + tie.count;
         item++) {
        struct slice text = order.text(item->thing);
        text = slice_after(text, MIN(text.size, tie.depth));
        uint64_t rank = 0;
        if (text.size > TEXT_BYTES_PER_RANK) {
            rank = load_be(text.data, 8) | 0xff;
        } else {
            for (size_t i = 0; i < text.size; i++) rank |= (uint64_t)text.data[i] << (56 - 8 * i);
            rank |= text.size;
        }
        item->rank = order.descending ? ~rank : rank;
        any_left |= text.size > 0;
    }
    return any_left;
}

/* Adds to `ties` the runs of equal ranks within `sorted`. */
static void find_ties(const struct radix_item *items, struct tie sorted, struct buffer *ties) {
    for (size_t first = sorted.first, end = first + sorted.count, next; first < end; first = next) {
        for (next = first + 1; next < end && items[next].rank == items[first].rank;) next++;
        if (next - first > 1)
            *ARRAY_PUSH(ties, struct tie) = (struct tie){first, next - first, sorted.depth};
    }
}

void radix_sort(struct radix_item *items, size_t count, size_t wanted, struct radix_order order) {
    for (size_t i = 0; order.descending && i < count; i++) items[i].rank = ~items[i].rank;
    struct radix_item *spare = count > INSERTION_MAX ? mem_alloc(count * sizeof *spare) : NULL;
    struct buffer ties = {0}; /* Recursion could go as deep as the texts are long. */
    find_ties(items, (struct tie){.count = sort_by_rank(items, count, wanted, spare)}, &ties);
    while (ties.size > 0) {
        ties.size -= sizeof(struct tie);
        struct tie tie = ARRAY_ITEMS(&ties, struct tie)[ARRAY_COUNT(&ties, struct tie)];
        if (tie.first >= wanted || !rank_by_text(items, tie, order)) continue;
        tie.count = sort_by_rank(items + tie.first, tie.count, wanted - tie.first, spare);
        tie.depth += TEXT_BYTES_PER_RANK;
        find_ties(items, tie, &ties);
    }
    buffer_free(&ties);
    mem_free(spare);
}
