/* Compiler attributes, prefetching and the few macros that every file may use. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* For the rare branch of a hot function, which would otherwise save registers for it each time. */
#define NO_INLINE __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Without the asm, GCC sees no effect in a function that only prefetches, and drops calls to it. */
#define PREFETCH(address)                                                                          \
    ({                                                                                             \
        __builtin_prefetch(address);                                                               \
        __asm__ volatile("");                                                                      \
    })

enum { CACHE_LINE = 64 };

/* Starts fetching the lines of the bytes at `start` from offset `from` up to `to`. */
static inline void prefetch_lines(const void *start, size_t from, size_t to) {
    for (size_t at = from; at < to; at += CACHE_LINE) PREFETCH((const char *)start + at);
}

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
