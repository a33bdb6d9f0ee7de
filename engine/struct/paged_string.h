/* A big string kept in pages, of which those that are all zero are absent. A few bits scattered
 * over 512 MiB cost a page each, and growing never moves a byte.
 *
 * A copy shares its pages with the original until one of the two writes near them. One thread at a
 * time may use a string, but a string and its copies may be used and freed on different threads.
 * The caller limits sizes and offsets: the directory takes 8 bytes for each 512 KiB. */
#pragma once

#include "base/hash.h"

enum { PAGED_STRING_PAGE_SIZE = 4096 };

struct paged_string;

struct paged_string *paged_string_new(void);
struct paged_string *paged_string_copy(const struct paged_string *s);
void paged_string_free(struct paged_string *s); /* Accepts NULL. */

/* A copy that may only be read, and never counts as data: pages that only loans keep are not
 * charged to anyone. */
struct paged_string *paged_string_lend(const struct paged_string *s);
void paged_string_end_loan(struct paged_string *loan);

/* Where the string's user keeps its version (version.h), or NULL. A copy has none. */
struct version **paged_string_version(struct paged_string *s);

size_t paged_string_size(const struct paged_string *s);
/* Heap bytes, with shared pages counted in full. Takes constant time. */
size_t paged_string_memory(const struct paged_string *s);

/* The bytes of the pages that no other string shares. `is_in_twins` says that paged_string_share
 * has had it, and the twins are not yet freed. The time grows with the square of the size. */
size_t paged_string_own_memory(const struct paged_string *s, bool is_in_twins);

/* Pads with zeros up to `size`. A longer string is left alone. */
void paged_string_grow(struct paged_string *s, size_t size);
/* Grows to hold `bytes` if need be. They must not point into `s`. */
void paged_string_write(struct paged_string *s, size_t offset, struct slice bytes);
/* For building a string without copying. `page` is PAGED_STRING_PAGE_SIZE bytes from data_alloc,
 * zero past the string's end, for the hole at `offset`, a multiple of that size. Returns whether
 * the string took the page over, which it does unless the page is all zero. */
MUST_USE bool paged_string_adopt(struct paged_string *s, size_t offset, uint8_t *page);
/* The range must lie within the string. */
void paged_string_read(const struct paged_string *s, size_t offset, uint8_t *to, size_t size);

/* The bits that are set in the bytes from `offset` up to `end`, which lie within the string. Each
 * 512 KiB remembers its count until it is next written. */
uint64_t paged_string_count_ones(const struct paged_string *s, size_t offset, size_t end);

/* Lets strings that are built apart, on any threads, share what is equal in them, as copies do. */
struct paged_twins;

struct paged_twins *paged_twins_new(const struct hash_secret *secret);
void paged_twins_free(struct paged_twins *twins);
/* For a string that is being written from start to end: shares the parts that are finished, or all
 * of them if it is `complete`. `*shared_size` starts as 0 and keeps the place. */
void paged_string_share(struct paged_string *s, struct paged_twins *twins, size_t *shared_size,
                        bool complete);

/* Has `twins` forget the pages that are a complete string's alone, so that they go with it. */
void paged_twins_withdraw(struct paged_twins *twins, const struct paged_string *s);

/* Bytes that lie together in memory, or a hole. Good until the string's next change. */
struct paged_run {
    const uint8_t *data; /* NULL for a hole, which stands for `size` zeros */
    size_t size;
};

/* The rest of the page at `offset`, or of the hole there, cut at `end`. Never empty: `offset` must
 * be below `end`, which is at most the string's size. */
struct paged_run paged_string_run(const struct paged_string *s, size_t offset, size_t end);
