/* Blocks of one size, aligned to that size, so that a block's start follows from any address in it.
 * They come straight from the kernel, because jemalloc pads each block this big with a page. Any
 * thread may call these, and mem_stats counts them. Allocation does not fail. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { SLAB_SIZE = 32 * 1024 };

void *slab_alloc(void);
void slab_free(void *slab);

static inline void *slab_of(const void *address) {
    return (char *)address - ((uintptr_t)address & (SLAB_SIZE - 1));
}

size_t slab_live_bytes(void);
int64_t slab_thread_balance(void);
