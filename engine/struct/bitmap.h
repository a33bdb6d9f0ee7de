/* A string, flat or paged, read as bits. Bit 0 is the top bit of byte 0. Counting, searching and
 * combining skip the holes of a paged string. */
#pragma once

#include "engine/struct/paged_string.h"

/* Borrows its bytes. All zeros is an empty bitmap. */
struct bitmap {
    const uint8_t *flat;              /* when there are no pages */
    const struct paged_string *pages; /* or NULL */
    size_t size;                      /* in bytes */
};

static inline struct bitmap bitmap_of_slice(struct slice bytes) {
    return (struct bitmap){.flat = bytes.data, .size = bytes.size};
}

static inline struct bitmap bitmap_of_pages(const struct paged_string *pages) {
    return (struct bitmap){.pages = pages, .size = paged_string_size(pages)};
}

/* Bytes past the end read as zero. */
void bitmap_read(const struct bitmap *b, size_t offset, uint8_t *to, size_t size);

/* Bits `first` to `last`, both included. It is not empty and lies within its bitmap. */
struct bit_range {
    uint64_t first;
    uint64_t last;
};

uint64_t bitmap_count(const struct bitmap *b, struct bit_range range);
/* The position of the first bit in the range that equals `bit`, or -1. */
int64_t bitmap_find(const struct bitmap *b, struct bit_range range, bool bit);

/* Which bits a combination has. */
enum bitmap_operator {
    BITMAP_AND,   /* those in every source */
    BITMAP_OR,    /* those in any */
    BITMAP_XOR,   /* those in an odd number */
    BITMAP_NOT,   /* those not in the only source */
    BITMAP_DIFF,  /* those in the first and in none of the rest */
    BITMAP_DIFF1, /* those in any of the rest and not in the first */
    BITMAP_ANDOR, /* those in the first and in any of the rest */
    BITMAP_ONE,   /* those in exactly one */
};

/* Shorter sources count as padded with zeros. */
struct bitmap_combination {
    enum bitmap_operator op;
    const struct bitmap *sources;
    size_t count; /* at least 1; at least 2 for the operators that speak of "the rest" */
};

/* The size of the result, which is that of the longest source. */
size_t bitmap_combined_size(const struct bitmap_combination *c);
/* `to` has room for the result and is no source. */
void bitmap_combine_flat(const struct bitmap_combination *c, uint8_t *to);
/* The caller owns the result. */
struct paged_string *bitmap_combine_paged(const struct bitmap_combination *c);
