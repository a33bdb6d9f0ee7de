#include "base/slab.h"

#include <assert.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/link.h"

/* Memory is mapped in regions, aligned to their size. It goes back to the system in *spans* of one
 * slab or one page, whichever is bigger. */
#define REGION_SIZE (64 * MIB)
#define ADDRESS_END ((uint64_t)1 << 48) /* Linux maps nothing higher unless it is asked to. */
enum {
    WARM_KEPT = 32,
    STOCK_STEP = MEM_STOCK_STEP / SLAB_SIZE,
    STOCK_LOW = 2 * STOCK_STEP,
    GROWING_TAKEN = 8, /* between two trims */
};

/* In the first span of a region. */
struct region_header {
    uint8_t waiting_counts[REGION_SIZE / SLAB_SIZE]; /* by span */
};

/* The allocator's state, which like malloc's belongs to the process. */
static struct {
    pthread_mutex_t lock;
    uint8_t *next, *end; /* what is left of the newest region */
    struct buffer warm;  /* of slabs: freed, with their pages kept */
    struct link waiting; /* slabs to give back once the rest of their span is free too */
    size_t waiting_count;
    struct buffer cold; /* of spans: given back */
    size_t taken;       /* since the last trim */
    atomic_bool is_low;
    atomic_size_t live_bytes;
} source = {.lock = PTHREAD_MUTEX_INITIALIZER,
            .waiting = {.next = &source.waiting, .previous = &source.waiting}};

/* A bit for each place where a region may be. Only the pages that hold a set bit take memory. */
static atomic_uchar is_region[ADDRESS_END / REGION_SIZE / 8];

static void lock_source(void) {
    pthread_mutex_lock(&source.lock);
}

static void unlock_source(void) {
    pthread_mutex_unlock(&source.lock);
}

/* As malloc does, so that a child finds the lock free and the lists whole. */
__attribute__((constructor)) static void lock_around_fork(void) {
    pthread_atfork(lock_source, unlock_source, unlock_source);
}

bool slab_contains(const void *address) {
    uint64_t place = (uintptr_t)address % ADDRESS_END / REGION_SIZE;
    return atomic_load_explicit(&is_region[place / 8], memory_order_relaxed) >> place % 8 & 1;
}

static size_t span_size(void) {
    return MAX((size_t)getpagesize(), (size_t)SLAB_SIZE);
}

static uint8_t *waiting_count_of(void *slab) {
    size_t offset = (uintptr_t)slab % REGION_SIZE;
    return &((struct region_header *)((uint8_t *)slab - offset))
                ->waiting_counts[offset / span_size()];
}

static void map_region(void) {
    uint8_t *mapped =
        mmap(NULL, 2 * REGION_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) mem_exhausted(2 * REGION_SIZE);
    size_t before = -(uintptr_t)mapped % REGION_SIZE;
    uint8_t *region = mapped + before;
    if (before > 0) munmap(mapped, before);
    munmap(region + REGION_SIZE, REGION_SIZE - before);
    madvise(region, REGION_SIZE, MADV_HUGEPAGE);

    assert((uintptr_t)region < ADDRESS_END);
    uint64_t place = (uintptr_t)region / REGION_SIZE;
    is_region[place / 8] |= (unsigned char)(1U << place % 8);
    source.next = region + span_size();
    source.end = region + REGION_SIZE;
}

static void push(struct buffer *stack, void *address) {
    *ARRAY_PUSH(stack, void *) = address;
}

static void *pop(struct buffer *stack) {
    stack->size -= sizeof(void *);
    return ARRAY_ITEMS(stack, void *)[ARRAY_COUNT(stack, void *)];
}

static uint8_t *take_fresh_span(void) {
    if (source.next == source.end) map_region();
    source.next += span_size();
    return source.next - span_size();
}

/* So that they are taken in the order of their addresses. */
static void push_slabs_of(uint8_t *span) {
    for (size_t at = span_size(); at > 0; at -= SLAB_SIZE)
        push(&source.warm, span + at - SLAB_SIZE);
}

static void start_waiting(uint8_t *slab) {
    link_before(&source.waiting, (struct link *)slab);
    source.waiting_count++;
    ++*waiting_count_of(slab);
}

static void *stop_waiting(uint8_t *slab) {
    link_remove((struct link *)slab);
    source.waiting_count--;
    --*waiting_count_of(slab);
    return slab;
}

static void *take_slab(void) {
    if (source.waiting_count > 0) return stop_waiting((uint8_t *)source.waiting.next);
    if (source.warm.size == 0)
        push_slabs_of(source.cold.size ? pop(&source.cold) : take_fresh_span());
    return pop(&source.warm);
}

static void check_stock(void) {
    size_t count = ARRAY_COUNT(&source.warm, void *) + ARRAY_COUNT(&source.cold, void *);
    source.is_low =
        count < STOCK_LOW && source.taken >= GROWING_TAKEN && source.live_bytes >= MEM_STOCKED_FROM;
}

void *slab_alloc(void) {
    source.live_bytes += SLAB_SIZE;
    lock_source();
    void *slab = take_slab();
    source.taken++;
    check_stock();
    unlock_source();
    ASAN_UNPOISON_MEMORY_REGION(slab, SLAB_SIZE);
    return slab;
}

void slab_free(void *slab) {
    ASAN_POISON_MEMORY_REGION((struct link *)slab + 1, SLAB_SIZE - sizeof(struct link));
    source.live_bytes -= SLAB_SIZE;
    lock_source();
    push(&source.warm, slab);
    unlock_source();
}

/* Lets go of the lock meanwhile. */
static void give_back(uint8_t *slab) {
    size_t size = span_size();
    if (*waiting_count_of(slab) + 1U < size / SLAB_SIZE) {
        start_waiting(slab);
        return;
    }
    uint8_t *span = slab - (uintptr_t)slab % size;
    for (uint8_t *other = span; other < span + size; other += SLAB_SIZE)
        if (other != slab) stop_waiting(other);
    unlock_source();
    madvise(span, size, MADV_DONTNEED);
    lock_source();
    push(&source.cold, span);
}

static bool trim_to(size_t kept, size_t most) {
    for (; most > 0 && ARRAY_COUNT(&source.warm, void *) > kept; most--)
        give_back(pop(&source.warm));
    return ARRAY_COUNT(&source.warm, void *) > kept;
}

bool slab_trim(size_t most) {
    lock_source();
    /* Giving a slab back splits its huge page, which is a pity if it is about to be taken again. */
    size_t for_growth = MAX(source.live_bytes / SLAB_SIZE / 8, (size_t)WARM_KEPT);
    bool more = trim_to(source.taken >= GROWING_TAKEN ? for_growth : WARM_KEPT, most);
    if (!more) source.taken = 0;
    unlock_source();
    return more;
}

void slab_purge(void) {
    lock_source();
    trim_to(0, SIZE_MAX);
    /* The newest huge page may reach past what has been taken. */
    if (source.next != source.end)
        madvise(source.next, (size_t)(source.end - source.next), MADV_DONTNEED);
    unlock_source();
}

bool slab_stock_is_low(void) {
    return source.is_low;
}

void slab_restock(void) {
    while (source.is_low) {
        uint8_t *spans[STOCK_STEP];
        size_t count = howmany(MEM_STOCK_STEP, span_size());
        lock_source();
        for (size_t i = 0; i < count; i++) spans[i] = take_fresh_span();
        unlock_source();

        for (size_t i = 0; i < count; i++) mem_touch(spans[i], span_size());

        lock_source();
        while (count > 0) push_slabs_of(spans[--count]);
        check_stock();
        unlock_source();
    }
}

size_t slab_warm_bytes(void) {
    lock_source();
    size_t count = ARRAY_COUNT(&source.warm, void *) + source.waiting_count;
    unlock_source();
    return count * SLAB_SIZE;
}

size_t slab_live_bytes(void) {
    return source.live_bytes;
}
