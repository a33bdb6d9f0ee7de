#include "engine/struct/bitmap.h"

#include <stdalign.h>

#include "base/data.h"
#include "engine/struct/bit_kernels.h"

enum { PAGE_BYTES = PAGED_STRING_PAGE_SIZE };

static struct paged_run run_at(const struct bitmap *b, size_t offset, size_t end) {
    if (b->pages) return paged_string_run(b->pages, offset, end);
    return (struct paged_run){b->flat + offset, end - offset};
}

static uint8_t byte_at(const struct bitmap *b, size_t offset) {
    const uint8_t *byte = run_at(b, offset, offset + 1).data;
    return byte ? *byte : 0;
}

void bitmap_read(const struct bitmap *b, size_t offset, uint8_t *to, size_t size) {
    size_t present = offset < b->size ? MIN(size, b->size - offset) : 0;
    if (present < size) memset(to + present, 0, size - present);
    if (present == 0) return;
    if (b->pages)
        paged_string_read(b->pages, offset, to, present);
    else
        slice_copy(to, slice_make(b->flat + offset, present));
}

/* Of the byte that holds `bit`, the bits before it. */
static uint8_t mask_before(uint64_t bit) {
    return (uint8_t)(0xff00 >> bit % 8);
}

uint64_t bitmap_count(const struct bitmap *b, struct bit_range range) {
    size_t first = range.first / 8, last = range.last / 8;
    uint64_t ones =
        b->pages ? paged_string_count_ones(b->pages, first, last + 1)
                 : bit_kernels_best()->count_ones(slice_make(b->flat + first, last + 1 - first));
    ones -= __builtin_popcount(byte_at(b, first) & mask_before(range.first));
    return ones - __builtin_popcount(byte_at(b, last) & 0x7f >> range.last % 8);
}

/* The offset of the first byte from `offset` that is not `filler`, or `end`. */
static size_t skip_filler(const struct bitmap *b, size_t offset, size_t end, uint8_t filler) {
    const struct bit_kernels *kernels = bit_kernels_best();
    while (offset < end) {
        struct paged_run run = run_at(b, offset, end);
        size_t skipped = filler == 0 ? run.size : 0;
        if (run.data) skipped = kernels->count_leading(slice_make(run.data, run.size), filler);
        offset += skipped;
        if (skipped < run.size) break;
    }
    return offset;
}

int64_t bitmap_find(const struct bitmap *b, struct bit_range range, bool bit) {
    uint8_t filler = bit ? 0 : 0xff;
    size_t offset = range.first / 8, end = range.last / 8 + 1;
    uint8_t matches = (byte_at(b, offset) ^ filler) & ~mask_before(range.first);
    if (!matches) {
        offset = skip_filler(b, offset + 1, end, filler);
        if (offset == end) return -1;
        matches = byte_at(b, offset) ^ filler;
    }
    uint64_t position = offset * 8 + (uint64_t)__builtin_clz((uint32_t)matches << 24);
    return position <= range.last ? (int64_t)position : -1;
}

/* Combines one page's worth of every source at a time, so that what is half done stays in the
 * first-level cache and the result is written once. */
struct combiner {
    const struct bitmap_combination *job;
    const struct bit_kernels *kernels;
    size_t offset; /* of the piece in hand, a multiple of the page size */
    size_t size;
    bool saw_data; /* whether any source had more than a hole there */
    alignas(64) uint8_t padded[PAGE_BYTES];
    uint8_t repeated[PAGE_BYTES];
    uint8_t overlap[PAGE_BYTES];
};

static void combiner_start(struct combiner *c, const struct bitmap_combination *job) {
    c->job = job;
    c->kernels = bit_kernels_best();
    c->offset = 0;
}

/* A source's part of the piece in hand. One that ends within it is padded in `room`. */
static const uint8_t *fetch(struct combiner *c, size_t index, uint8_t *room) {
    alignas(64) static const uint8_t zeros[PAGE_BYTES];
    const struct bitmap *source = &c->job->sources[index];
    if (c->offset >= source->size) return zeros;
    struct paged_run run = run_at(source, c->offset, MIN(c->offset + c->size, source->size));
    if (!run.data) return zeros;
    c->saw_data = true;
    if (run.size == c->size) return run.data;
    bitmap_read(source, c->offset, room, c->size);
    return room;
}

/* Joins the sources from `first` on. Returns `to`, or the source itself if there is only one. */
static const uint8_t *fold(struct combiner *c, enum bit_gate gate, size_t first, uint8_t *to) {
    const uint8_t *so_far = fetch(c, first, to);
    for (size_t i = first + 1; i < c->job->count; i++) {
        c->kernels->gate(gate, to, so_far, fetch(c, i, c->padded), c->size);
        so_far = to;
    }
    return so_far;
}

static void combine_exactly_one(struct combiner *c, uint8_t *to) {
    memset(to, 0, c->size);
    memset(c->repeated, 0, c->size);
    for (size_t i = 0; i < c->job->count; i++) {
        const uint8_t *source = fetch(c, i, c->padded);
        c->kernels->gate(BIT_GATE_AND, c->overlap, to, source, c->size);
        c->kernels->gate(BIT_GATE_OR, c->repeated, c->repeated, c->overlap, c->size);
        c->kernels->gate(BIT_GATE_OR, to, to, source, c->size);
    }
    c->kernels->gate(BIT_GATE_AND_NOT, to, to, c->repeated, c->size);
}

static void combine_first_with_rest(struct combiner *c, uint8_t *to) {
    const uint8_t *rest = fold(c, BIT_GATE_OR, 1, to);
    const uint8_t *first = fetch(c, 0, c->padded);
    if (c->job->op == BITMAP_DIFF)
        c->kernels->gate(BIT_GATE_AND_NOT, to, first, rest, c->size);
    else if (c->job->op == BITMAP_DIFF1)
        c->kernels->gate(BIT_GATE_AND_NOT, to, rest, first, c->size);
    else
        c->kernels->gate(BIT_GATE_AND, to, first, rest, c->size);
}

/* Writes the piece of the result at the combiner's offset to `to`, and moves on. */
static void combine_piece(struct combiner *c, size_t total_size, uint8_t *to) {
    c->size = MIN(PAGE_BYTES, total_size - c->offset);
    c->saw_data = false;
    const uint8_t *result = to;
    switch (c->job->op) {
    case BITMAP_AND: result = fold(c, BIT_GATE_AND, 0, to); break;
    case BITMAP_OR: result = fold(c, BIT_GATE_OR, 0, to); break;
    case BITMAP_XOR: result = fold(c, BIT_GATE_XOR, 0, to); break;
    case BITMAP_NOT: {
        const uint8_t *source = fetch(c, 0, to);
        c->kernels->gate(BIT_GATE_NAND, to, source, source, c->size);
        break;
    }
    case BITMAP_ONE: combine_exactly_one(c, to); break;
    default: combine_first_with_rest(c, to);
    }
    if (result != to) memcpy(to, result, c->size);
    c->offset += c->size;
}

/* Moves on over what is a hole in every source. It looks only so far ahead, or one long hole would
 * be measured anew for each short one in another source. */
static void skip_shared_hole(struct combiner *c) {
    size_t end = c->offset + 4 * MIB;
    for (size_t i = 0; i < c->job->count && c->offset < end; i++) {
        const struct bitmap *source = &c->job->sources[i];
        if (c->offset >= source->size) continue;
        struct paged_run run = run_at(source, c->offset, MIN(end, source->size));
        if (run.data) return;
        if (c->offset + run.size < source->size) end = c->offset + run.size;
    }
    c->offset = end;
}

size_t bitmap_combined_size(const struct bitmap_combination *c) {
    size_t size = 0;
    for (size_t i = 0; i < c->count; i++) size = MAX(size, c->sources[i].size);
    return size;
}

void bitmap_combine_flat(const struct bitmap_combination *c, uint8_t *to) {
    struct combiner combiner;
    combiner_start(&combiner, c);
    for (size_t size = bitmap_combined_size(c); combiner.offset < size;)
        combine_piece(&combiner, size, to + combiner.offset);
}

struct paged_string *bitmap_combine_paged(const struct bitmap_combination *c) {
    size_t size = bitmap_combined_size(c);
    struct paged_string *result = paged_string_new();
    paged_string_grow(result, size);

    struct combiner combiner;
    uint8_t *page = data_alloc(PAGE_BYTES);
    for (combiner_start(&combiner, c); combiner.offset < size;) {
        size_t offset = combiner.offset;
        combine_piece(&combiner, size, page);
        memset(page + combiner.size, 0, PAGE_BYTES - combiner.size);
        if (paged_string_adopt(result, offset, page)) page = data_alloc(PAGE_BYTES);
        if (!combiner.saw_data && c->op != BITMAP_NOT) skip_shared_hole(&combiner);
    }
    data_free(page);
    return result;
}
