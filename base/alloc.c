#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/slab.h"

enum { SMALLEST_PAGE_SIZE = 4096 };

static void (*_Atomic report_failure)(const char *reason) = heap_report_failure;

void mem_report_failure_to(void (*report)(const char *reason)) {
    report_failure = report;
}

void mem_fail(const char *format, ...) {
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    report_failure(reason);
    abort();
}

void mem_exhausted(size_t wanted_bytes) {
    mem_fail("out of memory: the system refused %zu more bytes", wanted_bytes);
}

static void *or_abort(void *block, size_t size) {
    if (UNLIKELY(!block)) mem_exhausted(size);
    return block;
}

void *mem_alloc(size_t size) {
    return or_abort(heap_alloc(HEAP_GENERAL, MAX(size, 1)), size);
}

void *mem_zalloc(size_t size) {
    return or_abort(heap_zalloc(HEAP_GENERAL, MAX(size, 1)), size);
}

void *mem_alloc_aligned(size_t size, size_t alignment) {
    return or_abort(heap_alloc_aligned(HEAP_GENERAL, size, alignment), size);
}

void *mem_realloc(void *block, size_t size) {
    if (!block) return mem_alloc(size);
    return or_abort(heap_realloc(HEAP_GENERAL, block, MAX(size, 1)), size);
}

void mem_free(void *block) {
    if (block) heap_free(block);
}

char *mem_copy_string(struct slice bytes) {
    uint8_t *copy = mem_alloc(bytes.size + 1);
    *slice_copy(copy, bytes) = 0;
    return (char *)copy;
}

char *mem_copy_lower(struct slice bytes) {
    char *copy = mem_copy_string(bytes);
    for (size_t i = 0; i < bytes.size; i++) copy[i] = (char)ascii_lower(bytes.data[i]);
    return copy;
}

size_t mem_size(const void *block) {
    return heap_size(block);
}

size_t mem_good_size(size_t size) {
    return heap_good_size(MAX(size, 1));
}

struct slice mem_allocator_name(void) {
    const char *name = heap_name();
    size_t size = strcspn(name, "-");
    if (name[size]) size += 1 + strcspn(name + size + 1, "-"); /* A commit follows the version. */
    return slice_make(name, size);
}

void mem_describe(mem_text_sink *write, void *context) {
    heap_describe(write, context);
}

struct mem_stats mem_stats(void) {
    struct mem_stats stats = heap_stats();
    size_t slab_bytes = slab_live_bytes();
    stats.allocated += slab_bytes;
    stats.active += slab_bytes;
    stats.resident += slab_bytes + slab_warm_bytes();
    return stats;
}

void mem_resume_after_fork(void) {
    heap_resume_after_fork();
}

void mem_purge_for_good(void) {
    heap_forgo_huge_pages();
    mem_purge();
}

void mem_purge(void) {
    slab_purge();
    heap_purge();
}

bool mem_stock_is_low(void) {
    return slab_stock_is_low() || heap_stock_is_low();
}

void mem_restock(void) {
    slab_restock();
    heap_restock();
}

void mem_touch(void *block, size_t size) {
    for (size_t at = 0; at < size; at += SMALLEST_PAGE_SIZE) ((volatile uint8_t *)block)[at] = 0;
}
