#include "engine/base/alloc.h"

#include <stdlib.h>

#include "engine/base/heap/heap.h"
#include "engine/base/slab.h"

static void *or_abort(void *block) {
    if (UNLIKELY(!block)) abort();
    return block;
}

void *mem_alloc(size_t size) {
    return or_abort(heap_alloc(MAX(size, 1)));
}

void *mem_zalloc(size_t size) {
    return or_abort(heap_zalloc(MAX(size, 1)));
}

void *mem_alloc_aligned(size_t size, size_t alignment) {
    return or_abort(heap_alloc_aligned(size, alignment));
}

void *mem_realloc(void *block, size_t size) {
    return block ? or_abort(heap_realloc(block, MAX(size, 1))) : mem_alloc(size);
}

void *mem_huddle(void *block) {
    return heap_huddle(block);
}

void mem_free(void *block) {
    if (block) heap_free(block);
}

char *mem_copy_string(struct slice bytes) {
    uint8_t *copy = mem_alloc(bytes.size + 1);
    *slice_copy(copy, bytes) = 0;
    return (char *)copy;
}

size_t mem_size(const void *block) {
    return heap_size(block);
}

size_t mem_good_size(size_t size) {
    return heap_good_size(MAX(size, 1));
}

struct mem_stats mem_stats(void) {
    struct mem_stats stats = heap_stats();
    size_t slab_bytes = slab_live_bytes();
    stats.allocated += slab_bytes;
    stats.active += slab_bytes;
    stats.resident += slab_bytes + slab_warm_bytes();
    return stats;
}

int64_t mem_thread_balance(void) {
    return heap_thread_balance() + slab_thread_balance();
}

void mem_purge(void) {
    slab_purge();
    heap_purge();
}

void mem_touch(void *block, size_t size) {
    for (size_t at = 0; at < size; at += 4 * KIB) ((volatile uint8_t *)block)[at] = 0;
}
