/* Memory for keys and values. It alone counts towards `maxmemory`: what comes from alloc.h or
 * malloc can never evict a key or refuse a write.
 *
 * Each thread charges what it allocates and frees here to one account, a count of bytes that only
 * that thread is using. An engine names its own as it starts to work. A thread that names none is
 * not counted, so a worker may build values for its own use.
 *
 * These behave as their namesakes in alloc.h, but a block must go back to the family that it came
 * from. AddressSanitizer reports a mix-up. */
#pragma once

#include "base/alloc.h"

extern _Thread_local int64_t *data_account;

/* Returns the thread's previous account. Either may be NULL. */
static inline int64_t *data_charge_to(int64_t *account) {
    int64_t *previous = data_account;
    data_account = account;
    return previous;
}

/* For data that is not a block of its own. Negative when it is freed. */
static inline void data_charge(int64_t bytes) {
    if (data_account) *data_account += bytes;
}

void *data_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *data_zalloc(size_t size) __attribute__((malloc, returns_nonnull));
/* `alignment` is a power of two, at most CACHE_LINE. */
void *data_alloc_aligned(size_t size, size_t alignment) __attribute__((malloc, returns_nonnull));
void *data_realloc(void *block, size_t size) __attribute__((returns_nonnull));
void data_free(void *block);
size_t data_size(const void *block);
/* data_free in two steps, for a block that is read for a while after it has stopped counting. Both
 * accept NULL. */
void data_disown(void *block);
void data_free_disowned(void *block);

/* Hands back the few freed blocks that this thread keeps for reuse, each of which holds on to a
 * page. For a thread that frees much and allocates nothing. */
void data_flush_thread(void);

/* The unused bytes in pages that hold data, in the whole process. Takes tens of microseconds. */
size_t data_measure_gaps(void);
/* Moves a block to fuller pages if the last measure found many gaps among those of its size.
 * Returns where it is now. */
MUST_USE void *data_defragment(void *block);
