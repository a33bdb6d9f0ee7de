/* The heap: jemalloc in the programs, the host's malloc in libcairn. Any thread may call these.
 * None of it counts towards `maxmemory`; keys and values use data.h.
 *
 * Allocation does not fail: when the system refuses memory the process says so and aborts, which to
 * the files on disk is the same as being killed. So a size that comes from a client or a file must
 * be checked against a limit, or against the bytes really present, before it gets here. */
#pragma once

#include <stddef.h>

#include "base/slice.h"

void *mem_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc(size_t size) __attribute__((malloc, returns_nonnull));
/* `alignment` is a power of two. */
void *mem_alloc_aligned(size_t size, size_t alignment) __attribute__((malloc, returns_nonnull));
void *mem_realloc(void *block, size_t size) __attribute__((returns_nonnull)); /* Accepts NULL. */
void mem_free(void *block);                                                   /* Accepts NULL. */

/* A copy of `bytes` with a NUL after it. */
char *mem_copy_string(struct slice bytes);
char *mem_copy_lower(struct slice bytes); /* The same in lower case. */

/* The bytes that a block really has, all of which may be used. */
size_t mem_size(const void *block);
/* What mem_size would say of a new block of `size` bytes, at least. */
size_t mem_good_size(size_t size);

struct mem_stats {
    size_t allocated; /* in live blocks */
    size_t active;    /* in pages that hold a live block */
    size_t resident;  /* in pages that have not gone back to the system */
};

/* Figures for all threads together, data included. Takes some microseconds. */
struct mem_stats mem_stats(void);
/* Such as "libc" or "jemalloc-5.3.0". */
struct slice mem_allocator_name(void);
/* The allocator's own report, a piece at a time. */
typedef void mem_text_sink(void *context, const char *text);
void mem_describe(mem_text_sink *write, void *context);
/* Gives unused pages back to the system now. */
void mem_purge(void);
/* The same under a limit on memory. The process gets no new huge pages from then on, since the
 * kernel makes them in the background by filling in the very pages that were given back. */
void mem_purge_for_good(void);
/* Has the system supply a block's pages now, on this thread. What the block held is lost. */
void mem_touch(void *block, size_t size);

/* The first touch of a huge page can take milliseconds, in a virtual machine above all. So while
 * the data grows, a thread that nobody waits for should keep a few MB touched ahead of it. */
bool mem_stock_is_low(void);
void mem_restock(void);
/* The usual huge page. Where that has another size, stocking is merely less apt. */
#define MEM_STOCK_STEP (2 * MIB)
#define MEM_STOCKED_FROM (64 * MIB) /* Below this, a stock would be much of the whole. */

/* For a child of fork that goes on running: restarts the thread that gives freed pages back. */
void mem_resume_after_fork(void);

/* Both give the reason and abort, for when the system refuses what the process cannot do without.
 */
_Noreturn void mem_exhausted(size_t wanted_bytes);
_Noreturn void mem_fail(const char *format, ...) PRINTF_LIKE(1);
/* Has the reason go to `report` instead of a program's standard error. It may be called on any
 * thread, and must not allocate. */
void mem_report_failure_to(void (*report)(const char *reason));
