/* The heap of a guest: whatever malloc the process has. Its figures count only cairn's blocks. */
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/heap.h"

static atomic_int_fast64_t process_balance;

static void count(int64_t bytes) {
    atomic_fetch_add_explicit(&process_balance, bytes, memory_order_relaxed);
}

/* Counts a block that has taken the place of `old_size` bytes. */
static void *counted(void *block, size_t old_size) {
    if (block) count((int64_t)malloc_usable_size(block) - (int64_t)old_size);
    return block;
}

void *heap_alloc(enum heap_part part, size_t size) {
    (void)part;
    return counted(malloc(size), 0);
}

void *heap_zalloc(enum heap_part part, size_t size) {
    (void)part;
    return counted(calloc(1, size), 0);
}

void *heap_alloc_aligned(enum heap_part part, size_t size, size_t alignment) {
    (void)part;
    return counted(aligned_alloc(alignment, roundup(size, alignment)), 0);
}

void *heap_realloc(enum heap_part part, void *block, size_t size) {
    (void)part;
    size_t old_size = heap_size(block);
    return counted(realloc(block, size), old_size);
}

void heap_free(void *block) {
    count(-(int64_t)heap_size(block));
    free(block);
}

size_t heap_free_data(void *block) {
    size_t size = heap_size(block);
    heap_free(block);
    return size;
}

size_t heap_data_cost(size_t size) {
    return size;
}

size_t heap_measure_data_gaps(void) {
    return 0; /* This heap does not tell how full its pages are. */
}

void *heap_defragment_data(void *block) {
    return block;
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

const char *heap_name(void) {
    return "libc";
}

void heap_describe(mem_text_sink *write, void *context) {
    write(context, "The allocator is the host's, and gives no report.\n");
}

void heap_forgo_huge_pages(void) {
    /* That is for the host to choose. */
}

void heap_purge(void) {
    malloc_trim(0);
}

bool heap_stock_is_low(void) {
    return false;
}

void heap_restock(void) {
}

void heap_flush_thread(void) {
}

void heap_resume_after_fork(void) {
}

void heap_report_failure(const char *reason) {
    (void)reason; /* A guest never prints. */
}
