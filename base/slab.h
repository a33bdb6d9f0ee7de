/* Blocks of one size, aligned to that size, so that a block's start follows from any address in it.
 * They come straight from the kernel, because jemalloc pads each block this big with a page. Any
 * thread may call these, and mem_stats counts them. Allocation does not fail. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SLAB_SIZE = 32 * 1024 };

void *slab_alloc(void);
/* Keeps the pages, because keys that go in any order empty all their slabs at the very end, and
 * giving thousands back at once would be a pause. */
void slab_free(void *slab);
/* Gives the pages of up to `most` freed slabs back, and returns whether there are more. */
bool slab_trim(size_t most);
void slab_purge(void); /* Gives all of them back. */

/* The slabs' part of mem_stock_is_low and mem_restock. */
bool slab_stock_is_low(void);
void slab_restock(void);

/* Whether `address` lies in a slab rather than in a block of the heap. */
bool slab_contains(const void *address);

static inline void *slab_of(const void *address) {
    return (char *)address - ((uintptr_t)address & (SLAB_SIZE - 1));
}

size_t slab_live_bytes(void);
size_t slab_warm_bytes(void); /* freed, and not yet trimmed */
