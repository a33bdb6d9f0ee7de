#include "engine/base/slab.h"

#include "engine/base/alloc.h"

#ifdef CAIRN_SANITIZED

void *slab_alloc(void) {
    return mem_alloc_aligned(SLAB_SIZE, SLAB_SIZE);
}

void slab_free(void *slab) {
    mem_free(slab);
}

bool slab_trim(size_t most) {
    (void)most;
    return false;
}

void slab_purge(void) {
}

bool slab_stock_is_low(void) {
    return false;
}

void slab_restock(void) {
}

/* The heap has counted them already. */
size_t slab_warm_bytes(void) {
    return 0;
}

size_t slab_live_bytes(void) {
    return 0;
}

int64_t slab_thread_balance(void) {
    return 0;
}

#else

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine/base/buffer.h"

#define HUGE_PAGE_SIZE (2 * MIB)
#define REGION_SIZE (64 * MIB)
enum {
    WARM_KEPT = 32,
    STOCK_STEP = HUGE_PAGE_SIZE / SLAB_SIZE,
    STOCK_LOW = 2 * STOCK_STEP,
    GROWING_TAKEN = 8, /* between two trims */
};
#define STOCKED_FROM_BYTES (16 * MIB) /* Below this, a stock would be much of the whole. */

/* The allocator's state, which like malloc's belongs to the process. */
static struct {
    pthread_mutex_t lock;
    uint8_t *next, *end; /* what is left of the newest region */
    struct buffer warm;  /* of void *: freed, with their pages kept */
    struct buffer cold;  /* of void *: freed, with their pages given back */
    size_t taken;        /* since the last trim */
    atomic_bool is_low;
    atomic_size_t live_bytes;
} source = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local int64_t thread_balance;

static void map_region(void) {
    size_t size = REGION_SIZE + HUGE_PAGE_SIZE;
    uint8_t *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) abort();
    source.next = start + (-(uintptr_t)start & (HUGE_PAGE_SIZE - 1));
    source.end = source.next + REGION_SIZE;
    madvise(start, size, MADV_HUGEPAGE);
}

static void *pop(struct buffer *slabs) {
    slabs->size -= sizeof(void *);
    return ARRAY_ITEMS(slabs, void *)[ARRAY_COUNT(slabs, void *)];
}

static void *take_fresh(void) {
    if (source.next == source.end) map_region();
    source.next += SLAB_SIZE;
    return source.next - SLAB_SIZE;
}

static void check_stock(void) {
    size_t count = ARRAY_COUNT(&source.warm, void *) + ARRAY_COUNT(&source.cold, void *);
    source.is_low = count < STOCK_LOW && source.taken >= GROWING_TAKEN &&
                    source.live_bytes >= STOCKED_FROM_BYTES;
}

void *slab_alloc(void) {
    source.live_bytes += SLAB_SIZE;
    thread_balance += SLAB_SIZE;
    pthread_mutex_lock(&source.lock);
    struct buffer *freed = source.warm.size ? &source.warm : &source.cold;
    void *slab = freed->size ? pop(freed) : take_fresh();
    source.taken++;
    check_stock();
    pthread_mutex_unlock(&source.lock);
    return slab;
}

void slab_free(void *slab) {
    source.live_bytes -= SLAB_SIZE;
    thread_balance -= SLAB_SIZE;
    pthread_mutex_lock(&source.lock);
    *ARRAY_PUSH(&source.warm, void *) = slab;
    pthread_mutex_unlock(&source.lock);
}

static bool trim_to(size_t kept, size_t most) {
    for (; most > 0 && ARRAY_COUNT(&source.warm, void *) > kept; most--) {
        void *slab = pop(&source.warm);
        pthread_mutex_unlock(&source.lock);
        madvise(slab, SLAB_SIZE, MADV_DONTNEED);
        pthread_mutex_lock(&source.lock);
        *ARRAY_PUSH(&source.cold, void *) = slab;
    }
    return ARRAY_COUNT(&source.warm, void *) > kept;
}

bool slab_trim(size_t most) {
    pthread_mutex_lock(&source.lock);
    /* Giving a slab back splits its huge page, which is a pity if it is about to be taken again. */
    size_t for_growth = MAX(source.live_bytes / SLAB_SIZE / 8, (size_t)STOCK_LOW + STOCK_STEP);
    bool more = trim_to(source.taken >= GROWING_TAKEN ? for_growth : WARM_KEPT, most);
    if (!more) source.taken = 0;
    pthread_mutex_unlock(&source.lock);
    return more;
}

void slab_purge(void) {
    pthread_mutex_lock(&source.lock);
    trim_to(0, SIZE_MAX);
    size_t unused = -(uintptr_t)source.next & (HUGE_PAGE_SIZE - 1); /* of the newest huge page */
    if (unused > 0) madvise(source.next, unused, MADV_DONTNEED);
    pthread_mutex_unlock(&source.lock);
}

bool slab_stock_is_low(void) {
    return source.is_low;
}

void slab_restock(void) {
    while (source.is_low) {
        uint8_t *slabs[STOCK_STEP];
        pthread_mutex_lock(&source.lock);
        for (size_t i = 0; i < STOCK_STEP; i++) slabs[i] = take_fresh();
        pthread_mutex_unlock(&source.lock);

        for (size_t i = 0; i < STOCK_STEP; i++) mem_touch(slabs[i], SLAB_SIZE);

        pthread_mutex_lock(&source.lock);
        for (size_t i = STOCK_STEP; i-- > 0;) *ARRAY_PUSH(&source.warm, void *) = slabs[i];
        check_stock();
        pthread_mutex_unlock(&source.lock);
    }
}

size_t slab_warm_bytes(void) {
    pthread_mutex_lock(&source.lock);
    size_t count = ARRAY_COUNT(&source.warm, void *);
    pthread_mutex_unlock(&source.lock);
    return count * SLAB_SIZE;
}

size_t slab_live_bytes(void) {
    return source.live_bytes;
}

int64_t slab_thread_balance(void) {
    return thread_balance;
}

#endif
