/* The heap of a guest: whatever malloc the process has. Only cairn's own blocks are counted, so the
 * host's data does not weigh against `maxmemory`. */
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "engine/base/heap/heap.h"

static atomic_int_fast64_t process_balance;
static _Thread_local int64_t thread_balance;

static void count(int64_t bytes) {
    thread_balance += bytes;
    atomic_fetch_add_explicit(&process_balance, bytes, memory_order_relaxed);
}

/* Counts a block that has taken the place of `old_size` bytes. */
static void *counted(void *block, size_t old_size) {
    if (block) count((int64_t)malloc_usable_size(block) - (int64_t)old_size);
    return block;
}

void *heap_alloc(size_t size) {
    return counted(malloc(size), 0);
}

void *heap_zalloc(size_t size) {
    return counted(calloc(1, size), 0);
}

void *heap_alloc_aligned(size_t size, size_t alignment) {
    return counted(aligned_alloc(alignment, roundup(size, alignment)), 0);
}

void *heap_realloc(void *block, size_t size) {
    size_t old_size = heap_size(block);
    return counted(realloc(block, size), old_size);
}

void heap_free(void *block) {
    count(-(int64_t)heap_size(block));
    free(block);
}

void *heap_huddle(void *block) {
    return block; /* This heap does not tell how full its pages are. */
}

size_t heap_size(const void *block) {
    return malloc_usable_size((void *)block);
}

size_t heap_good_size(size_t size) {
    return size;
}

struct mem_stats heap_stats(void) {
    size_t allocated = (size_t)atomic_load_explicit(&process_balance, memory_order_relaxed);
    return (struct mem_stats){.allocated = allocated, .active = allocated, .resident = allocated};
}

int64_t heap_thread_balance(void) {
    return thread_balance;
}

void heap_purge(void) {
    malloc_trim(0);
}
