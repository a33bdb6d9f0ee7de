/* What alloc.c and data.c are built on. Each program or library links one of two: heap_jemalloc.c
 * in cairn's own programs, and heap_system.c in libcairn and under sanitizers, where malloc is
 * someone else's choice.
 *
 * Any thread may call these. Sizes are never 0, blocks never NULL, and a refusal gives NULL. */
#pragma once

#include "base/alloc.h"

/* Where it can, data has pages of its own, so that the gaps which other blocks leave behind are
 * not taken for the data's. */
enum heap_part { HEAP_GENERAL, HEAP_DATA };

void *heap_alloc(enum heap_part part, size_t size);
void *heap_zalloc(enum heap_part part, size_t size);
void *heap_alloc_aligned(enum heap_part part, size_t size, size_t alignment);
void *heap_realloc(enum heap_part part, void *block, size_t size);
void heap_free(void *block);
size_t heap_free_data(void *block); /* Returns the size that it had. */

size_t heap_size(const void *block);
size_t heap_good_size(size_t size);

/* The memory that a live block of data takes, given its heap_size. */
size_t heap_data_cost(size_t size);
size_t heap_measure_data_gaps(void);
void *heap_defragment_data(void *block);

struct mem_stats heap_stats(void);
const char *heap_name(void);
void heap_describe(mem_text_sink *write, void *context);
bool heap_stock_is_low(void);
void heap_restock(void);
void heap_purge(void);
void heap_forgo_huge_pages(void);
void heap_flush_thread(void);
void heap_resume_after_fork(void);
/* Where mem_fail's reason goes by default. */
void heap_report_failure(const char *reason);
