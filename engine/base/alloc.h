/* The heap: jemalloc in the programs, the host's malloc in libcairn. Any thread may call these.
 *
 * Allocation does not fail: the process aborts when the system refuses memory, which to the files
 * on disk is the same as being killed. So a size that comes from a client or a file must be checked
 * against a limit, or against the bytes really present, before it gets here. */
#pragma once

#include <stddef.h>

#include "engine/base/slice.h"

void *mem_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc(size_t size) __attribute__((malloc, returns_nonnull));
/* `alignment` is a power of two. */
void *mem_alloc_aligned(size_t size, size_t alignment) __attribute__((malloc, returns_nonnull));
void *mem_realloc(void *block, size_t size) __attribute__((returns_nonnull)); /* Accepts NULL. */
void mem_free(void *block);                                                   /* Accepts NULL. */

/* Moves a block whose pages are partly empty to fuller ones, and returns where it is now. */
MUST_USE void *mem_huddle(void *block);

/* A copy of `bytes` with a NUL after it. */
char *mem_copy_string(struct slice bytes);

/* The bytes that a block really has, all of which may be used. */
size_t mem_size(const void *block);
/* What mem_size would say of a new block of `size` bytes, at least. */
size_t mem_good_size(size_t size);

struct mem_stats {
    size_t allocated; /* in live blocks */
    size_t active;    /* in pages that hold a live block */
    size_t resident;  /* in pages that have not gone back to the system */
};

/* Figures for all threads together. Takes some microseconds. */
struct mem_stats mem_stats(void);
/* Bytes that this thread has allocated less those that it has freed. Takes a nanosecond. */
int64_t mem_thread_balance(void);
/* Gives unused pages back to the system now. */
void mem_purge(void);
/* Has the system supply a block's pages now, on this thread. What the block held is lost. */
void mem_touch(void *block, size_t size);
