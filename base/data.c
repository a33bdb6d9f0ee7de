#include "base/data.h"

#include "base/heap.h"

/* Under sanitizers a block starts some way into its allocation, so that mem_free of it is an
 * invalid free, and so is data_free of any other. */
#ifdef CAIRN_SANITIZED
enum { OFFSET = CACHE_LINE };
#else
enum { OFFSET = 0 };
#endif

_Thread_local int64_t *data_account;

static void *start_of(const void *block) {
    return (uint8_t *)block - OFFSET;
}

static int64_t cost_of(size_t heap_bytes) {
    return (int64_t)heap_data_cost(heap_bytes) - OFFSET;
}

static void *charged(void *start, size_t size) {
    if (UNLIKELY(!start)) mem_exhausted(size);
    data_charge(cost_of(heap_size(start)));
    return (uint8_t *)start + OFFSET;
}

void *data_alloc(size_t size) {
    return charged(heap_alloc(HEAP_DATA, MAX(size, 1) + OFFSET), size);
}

void *data_zalloc(size_t size) {
    return charged(heap_zalloc(HEAP_DATA, MAX(size, 1) + OFFSET), size);
}

void *data_alloc_aligned(size_t size, size_t alignment) {
    return charged(heap_alloc_aligned(HEAP_DATA, size + OFFSET, alignment), size);
}

void *data_realloc(void *block, size_t size) {
    if (!block) return data_alloc(size);
    data_charge(-cost_of(heap_size(start_of(block))));
    return charged(heap_realloc(HEAP_DATA, start_of(block), MAX(size, 1) + OFFSET), size);
}

void data_free(void *block) {
    if (block) data_charge(-cost_of(heap_free_data(start_of(block))));
}

void data_disown(void *block) {
    if (block) data_charge(-cost_of(heap_size(start_of(block))));
}

void data_free_disowned(void *block) {
    if (block) heap_free_data(start_of(block));
}

size_t data_size(const void *block) {
    return heap_size(start_of(block)) - OFFSET;
}

void data_flush_thread(void) {
    heap_flush_thread();
}

size_t data_measure_gaps(void) {
    return heap_measure_data_gaps();
}

void *data_defragment(void *block) {
    return (uint8_t *)heap_defragment_data(start_of(block)) + OFFSET;
}
