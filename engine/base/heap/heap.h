/* What alloc.c is built on. Each program or library links one of two: jemalloc.c in cairn's own
 * programs, and system.c in libcairn and under sanitizers, where malloc is someone else's choice.
 *
 * Any thread may call these. Sizes are never 0, blocks never NULL, and a refusal gives NULL. */
#pragma once

#include "engine/base/alloc.h"

void *heap_alloc(size_t size);
void *heap_zalloc(size_t size);
void *heap_alloc_aligned(size_t size, size_t alignment);
void *heap_realloc(void *block, size_t size);
void *heap_huddle(void *block);
void heap_free(void *block);

size_t heap_size(const void *block);
size_t heap_good_size(size_t size);

struct mem_stats heap_stats(void);
int64_t heap_thread_balance(void);
void heap_purge(void);
