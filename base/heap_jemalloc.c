#include <errno.h>
#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/heap.h"

/* Huge pages spare a lookup its TLB misses and a restart most of its page faults, and without fork
 * they have no copy-on-write cost. */
__attribute__((visibility("default"), used)) const char *malloc_conf =
    "thp:always,background_thread:true,max_background_threads:1,dirty_decay_ms:1000,narenas:1,"
    "slab_sizes:4096-4096:16"; /* or each page of a big string is an extent of its own */

enum {
    BINS_MAX = 64,
    SPARSE_SHARE = 8, /* A size class is sparse when one place in this many is free. */
};

static struct {
    unsigned arena;
    pthread_key_t cache_owner; /* set in each thread that has a cache for the arena */
    size_t binned_max, large_padding;
    unsigned bin_count;
    struct bin {
        size_t size;
        uint32_t blocks_per_slab;
        atomic_bool is_sparse;
    } bins[BINS_MAX];
} data;

/* A thread's usual cache would hand out blocks of any arena, so it has a second one for data. */
static _Thread_local unsigned data_cache;
static _Thread_local int data_flags; /* 0 until it has */

static void read_control(void *value, size_t size, const char *format, ...) PRINTF_LIKE(3);

static void read_control(void *value, size_t size, const char *format, ...) {
    char name[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    if (mallctl(name, value, &size, NULL, 0) != 0) mem_fail("jemalloc refused %s", name);
}

/* The data grows into the arena's newest mapping, from which jemalloc splits extents in order. Its
 * hooks tell how far it has come. */
static struct {
    extent_hooks_t *usual, hooks;
    atomic_size_t mapped_bytes;
    _Atomic uintptr_t reached, end; /* of the newest mapping */
    _Atomic(void *) wanted;         /* the huge page to touch next, or NULL */
} growth;

static void *note_mapping(extent_hooks_t *hooks, void *address, size_t size, size_t alignment,
                          bool *zero, bool *commit, unsigned arena) {
    (void)hooks;
    void *mapped = growth.usual->alloc(growth.usual, address, size, alignment, zero, commit, arena);
    if (!mapped) return NULL;
    growth.mapped_bytes += size;
    growth.reached = (uintptr_t)mapped;
    growth.end = (uintptr_t)mapped + size;
    return mapped;
}

/* Only what was never used is stocked, because jemalloc would not know to give a page back. */
static bool note_split(extent_hooks_t *hooks, void *address, size_t size, size_t front_size,
                       size_t back_size, bool committed, unsigned arena) {
    (void)hooks;
    uintptr_t start = (uintptr_t)address, ahead = roundup(start + front_size, MEM_STOCK_STEP);
    if (start + size == growth.end && ahead > growth.reached) {
        growth.reached = ahead;
        if (ahead + MEM_STOCK_STEP <= start + size && growth.mapped_bytes >= MEM_STOCKED_FROM)
            growth.wanted = (uint8_t *)address + (ahead - start);
    }
    return growth.usual->split(growth.usual, address, size, front_size, back_size, committed,
                               arena);
}

static void watch_growth(void) {
    char name[64];
    snprintf(name, sizeof name, "arena.%u.extent_hooks", data.arena);
    read_control((void *)&growth.usual, sizeof(extent_hooks_t *), "%s", name);
    extent_hooks_t *hooks = &growth.hooks;
    *hooks = *growth.usual;
    hooks->alloc = note_mapping;
    hooks->split = note_split;
    hooks->dalloc = NULL; /* Nothing is unmapped, so `wanted` stays the arena's. */
    if (mallctl(name, NULL, NULL, (void *)&hooks, sizeof(extent_hooks_t *)) != 0)
        mem_fail("jemalloc refused %s", name);
}

bool heap_stock_is_low(void) {
    return growth.wanted != NULL;
}

/* The page may be in use by now, so it is not written to. */
void heap_restock(void) {
    for (void *page; (page = atomic_exchange(&growth.wanted, NULL));)
        madvise(page, MEM_STOCK_STEP, MADV_POPULATE_WRITE);
}

static void destroy_data_cache(void *unused) {
    (void)unused;
    mallctl("tcache.destroy", NULL, NULL, &data_cache, sizeof data_cache);
    data_flags = 0;
}

__attribute__((constructor)) static void create_data_arena(void) {
    read_control(&data.arena, sizeof data.arena, "arenas.create");
    watch_growth();
    pthread_key_create(&data.cache_owner, destroy_data_cache);
    read_control(&data.bin_count, sizeof data.bin_count, "arenas.nbins");
    data.bin_count = MIN(data.bin_count, (unsigned)BINS_MAX);
    for (unsigned i = 0; i < data.bin_count; i++) {
        struct bin *bin = &data.bins[i];
        read_control(&bin->size, sizeof bin->size, "arenas.bin.%u.size", i);
        read_control(&bin->blocks_per_slab, sizeof bin->blocks_per_slab, "arenas.bin.%u.nregs", i);
    }
    data.binned_max = data.bins[data.bin_count - 1].size;
    read_control(&data.large_padding, sizeof data.large_padding, "arenas.page");
}

static void create_data_cache(void) {
    read_control(&data_cache, sizeof data_cache, "tcache.create");
    pthread_setspecific(data.cache_owner, &data_cache);
    data_flags = MALLOCX_ARENA(data.arena) | MALLOCX_TCACHE(data_cache);
}

static int flags_for(enum heap_part part) {
    if (part == HEAP_GENERAL) return 0;
    if (UNLIKELY(!data_flags)) create_data_cache();
    return data_flags;
}

void *heap_alloc(enum heap_part part, size_t size) {
    return mallocx(size, flags_for(part));
}

void *heap_zalloc(enum heap_part part, size_t size) {
    return mallocx(size, flags_for(part) | MALLOCX_ZERO);
}

void *heap_alloc_aligned(enum heap_part part, size_t size, size_t alignment) {
    return mallocx(size, flags_for(part) | MALLOCX_ALIGN(alignment));
}

void *heap_realloc(enum heap_part part, void *block, size_t size) {
    return rallocx(block, size, flags_for(part));
}

void heap_free(void *block) {
    dallocx(block, 0);
}

size_t heap_free_data(void *block) {
    size_t size = heap_size(block);
    sdallocx(block, size, flags_for(HEAP_DATA));
    return size;
}

/* jemalloc gives each large block one more page, so as to start it at a random offset. */
size_t heap_data_cost(size_t size) {
    return size > data.binned_max ? size + data.large_padding : size;
}

size_t heap_size(const void *block) {
    return sallocx(block, 0);
}

size_t heap_good_size(size_t size) {
    return nallocx(size, 0);
}

static void refresh_stats(void) {
    uint64_t refresh = 1;
    mallctl("epoch", NULL, NULL, &refresh, sizeof refresh);
}

size_t heap_measure_data_gaps(void) {
    refresh_stats();
    size_t gaps = 0;
    for (unsigned i = 0; i < data.bin_count; i++) {
        struct bin *bin = &data.bins[i];
        size_t slabs, used;
        read_control(&slabs, sizeof slabs, "stats.arenas.%u.bins.%u.curslabs", data.arena, i);
        read_control(&used, sizeof used, "stats.arenas.%u.bins.%u.curregs", data.arena, i);
        size_t places = slabs * bin->blocks_per_slab, unused = places - MIN(used, places);
        bin->is_sparse = unused > bin->blocks_per_slab && unused >= places / SPARSE_SHARE;
        gaps += unused * bin->size;
    }
    return gaps;
}

static bool is_sparse(size_t size) {
    for (const struct bin *bin = data.bins; bin < data.bins + data.bin_count; bin++)
        if (bin->size == size) return bin->is_sparse;
    return false;
}

/* jemalloc fills its oldest pages first, so the newest ones empty. This goes past the thread's
 * cache, which would only hand out other scattered blocks. */
void *heap_defragment_data(void *block) {
    size_t size = heap_size(block);
    if (!is_sparse(size)) return block;
    void *moved = mallocx(size, MALLOCX_ARENA(data.arena) | MALLOCX_TCACHE_NONE);
    if (!moved) return block;
    memcpy(moved, block, size);
    sdallocx(block, size, MALLOCX_TCACHE_NONE);
    return moved;
}

struct mem_stats heap_stats(void) {
    refresh_stats();
    struct mem_stats stats;
    read_control(&stats.allocated, sizeof stats.allocated, "stats.allocated");
    read_control(&stats.active, sizeof stats.active, "stats.active");
    read_control(&stats.resident, sizeof stats.resident, "stats.resident");
    return stats;
}

const char *heap_name(void) {
    return "jemalloc-" JEMALLOC_VERSION;
}

void heap_describe(mem_text_sink *write, void *context) {
    malloc_stats_print(write, context, NULL);
}

void heap_forgo_huge_pages(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

void heap_purge(void) {
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the name below means every arena");
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    heap_flush_thread();
    mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}

void heap_flush_thread(void) {
    if (data_flags) mallctl("tcache.flush", NULL, NULL, &data_cache, sizeof data_cache);
}

void heap_resume_after_fork(void) {
    bool on = true;
    if (mallctl("background_thread", NULL, NULL, &on, sizeof on) != 0)
        mem_fail("the system refused a thread for the allocator");
}

void heap_report_failure(const char *reason) {
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, reason);
}
