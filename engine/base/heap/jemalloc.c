#include <jemalloc/jemalloc.h>
#include <stdlib.h>

#include "engine/base/heap/heap.h"

/* Huge pages spare a lookup its TLB misses and a restart most of its page faults, and without fork
 * they have no copy-on-write cost. */
__attribute__((visibility("default"), used)) const char *malloc_conf =
    "thp:always,background_thread:true,max_background_threads:1,dirty_decay_ms:1000,narenas:2,"
    "slab_sizes:4096-4096:16"; /* or each page of a big string is an extent of its own */

void *heap_alloc(size_t size) {
    return mallocx(size, 0);
}

void *heap_zalloc(size_t size) {
    return mallocx(size, MALLOCX_ZERO);
}

void *heap_alloc_aligned(size_t size, size_t alignment) {
    return mallocx(size, MALLOCX_ALIGN(alignment));
}

void *heap_realloc(void *block, size_t size) {
    return rallocx(block, size, 0);
}

void heap_free(void *block) {
    dallocx(block, 0);
}

void *heap_huddle(void *block) {
    struct {
        size_t free_count, count, bytes;
    } neighbours;
    size_t answer_size = sizeof neighbours;
    if (mallctl("experimental.utilization.batch_query", &neighbours, &answer_size, &block,
                sizeof block) != 0)
        abort();
    if (neighbours.free_count * 4 < neighbours.count) return block;
    /* Past the thread's cache, which would only hand out other scattered blocks. */
    size_t size = heap_size(block);
    void *moved = mallocx(size, MALLOCX_TCACHE_NONE);
    if (!moved) return block;
    memcpy(moved, block, size);
    dallocx(block, MALLOCX_TCACHE_NONE);
    return moved;
}

size_t heap_size(const void *block) {
    return sallocx(block, 0);
}

size_t heap_good_size(size_t size) {
    return nallocx(size, 0);
}

static void read_control(const char *name, void *value, size_t size) {
    if (mallctl(name, value, &size, NULL, 0) != 0) abort();
}

struct mem_stats heap_stats(void) {
    uint64_t refresh = 1;
    mallctl("epoch", NULL, NULL, &refresh, sizeof refresh);
    struct mem_stats stats;
    read_control("stats.allocated", &stats.allocated, sizeof stats.allocated);
    read_control("stats.active", &stats.active, sizeof stats.active);
    read_control("stats.resident", &stats.resident, sizeof stats.resident);
    return stats;
}

int64_t heap_thread_balance(void) {
    static _Thread_local const uint64_t *allocated, *freed;
    if (UNLIKELY(!allocated)) {
        read_control("thread.allocatedp", &allocated, sizeof allocated);
        read_control("thread.deallocatedp", &freed, sizeof freed);
    }
    return (int64_t)(*allocated - *freed);
}

void heap_purge(void) {
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the name below means every arena");
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}
