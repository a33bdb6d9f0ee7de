#include "engine/base/alloc.h"

#include <stdlib.h>

#include "engine/base/slab.h"

static void *or_abort(void *block) {
    if (UNLIKELY(!block)) abort();
    return block;
}

char *mem_copy_string(struct slice bytes) {
    uint8_t *copy = mem_alloc(bytes.size + 1);
    *slice_copy(copy, bytes) = 0;
    return (char *)copy;
}

#ifdef CAIRN_SANITIZED

#include <sanitizer/allocator_interface.h>

void *mem_alloc(size_t size) {
    return or_abort(malloc(MAX(size, 1)));
}

void *mem_zalloc(size_t size) {
    return or_abort(calloc(1, MAX(size, 1)));
}

void *mem_alloc_aligned(size_t size, size_t alignment) {
    return or_abort(aligned_alloc(alignment, roundup(size, alignment)));
}

void *mem_realloc(void *block, size_t size) {
    return or_abort(realloc(block, MAX(size, 1)));
}

void mem_free(void *block) {
    free(block);
}

size_t mem_size(const void *block) {
    return __sanitizer_get_allocated_size(block);
}

size_t mem_good_size(size_t size) {
    return MAX(size, 1);
}

struct mem_stats mem_stats(void) {
    size_t allocated = __sanitizer_get_current_allocated_bytes();
    return (struct mem_stats){.allocated = allocated, .active = allocated, .resident = allocated};
}

int64_t mem_thread_balance(void) {
    return (int64_t)__sanitizer_get_current_allocated_bytes();
}

void mem_purge(void) {
    /* The sanitizer holds freed memory back on purpose. */
}

#else

#include <jemalloc/jemalloc.h>

/* Huge pages spare a lookup its TLB misses and a restart most of its page faults, and without fork
 * they have no copy-on-write cost. */
__attribute__((visibility("default"), used)) const char *malloc_conf =
    "thp:always,background_thread:true,max_background_threads:1,dirty_decay_ms:1000,narenas:2,"
    "slab_sizes:4096-4096:16"; /* or each page of a big string is an extent of its own */

void *mem_alloc(size_t size) {
    return or_abort(mallocx(MAX(size, 1), 0));
}

void *mem_zalloc(size_t size) {
    return or_abort(mallocx(MAX(size, 1), MALLOCX_ZERO));
}

void *mem_alloc_aligned(size_t size, size_t alignment) {
    return or_abort(mallocx(size, MALLOCX_ALIGN(alignment)));
}

void *mem_realloc(void *block, size_t size) {
    return block ? or_abort(rallocx(block, MAX(size, 1), 0)) : mem_alloc(size);
}

void mem_free(void *block) {
    if (block) dallocx(block, 0);
}

size_t mem_size(const void *block) {
    return sallocx(block, 0);
}

size_t mem_good_size(size_t size) {
    return nallocx(MAX(size, 1), 0);
}

static void read_control(const char *name, void *value, size_t size) {
    if (mallctl(name, value, &size, NULL, 0) != 0) abort();
}

struct mem_stats mem_stats(void) {
    uint64_t refresh = 1;
    mallctl("epoch", NULL, NULL, &refresh, sizeof refresh);
    struct mem_stats stats;
    read_control("stats.allocated", &stats.allocated, sizeof stats.allocated);
    read_control("stats.active", &stats.active, sizeof stats.active);
    read_control("stats.resident", &stats.resident, sizeof stats.resident);
    size_t slab_bytes = slab_live_bytes();
    stats.allocated += slab_bytes;
    stats.active += slab_bytes;
    stats.resident += slab_bytes;
    return stats;
}

int64_t mem_thread_balance(void) {
    static _Thread_local const uint64_t *allocated, *freed;
    if (UNLIKELY(!allocated)) {
        read_control("thread.allocatedp", &allocated, sizeof allocated);
        read_control("thread.deallocatedp", &freed, sizeof freed);
    }
    return (int64_t)(*allocated - *freed) + slab_thread_balance();
}

void mem_purge(void) {
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the name below means every arena");
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}

#endif
