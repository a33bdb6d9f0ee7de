/* Times commands. With the system's clock it reads the processor's cycle counter instead, which is
 * a few times cheaper. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

struct stopwatch {
    const struct clock *clock;
    uint64_t origin_ticks;
    int64_t origin_us;
    double tick_ns; /* 0 until it is calibrated */
};

static inline uint64_t stopwatch_ticks(const struct stopwatch *w) {
#ifdef __x86_64__
    if (LIKELY(w->clock == &system_clock)) return __builtin_ia32_rdtsc();
#endif
    return (uint64_t)clock_steady_us(w->clock);
}

static inline struct stopwatch stopwatch_start(const struct clock *clock) {
    struct stopwatch w = {.clock = clock, .origin_us = clock_steady_us(clock)};
    w.origin_ticks = stopwatch_ticks(&w);
    return w;
}

/* Measures a tick against the clock, the more exactly the longer ago the start was. */
static inline void stopwatch_calibrate(struct stopwatch *w) {
    double elapsed_ns = 1e3 * (double)(clock_steady_us(w->clock) - w->origin_us);
    w->tick_ns = elapsed_ns / (double)(stopwatch_ticks(w) - w->origin_ticks + 1);
}

static inline uint64_t stopwatch_span_ns(const struct stopwatch *w, uint64_t from, uint64_t to) {
    int64_t elapsed = (int64_t)(to - from); /* Two cores' counters may differ a little. */
    return elapsed > 0 ? (uint64_t)(int64_t)((double)elapsed * w->tick_ns) : 0;
}

/* The time since the reading `*ticks`, which becomes the present one. */
static inline uint64_t stopwatch_lap_ns(const struct stopwatch *w, uint64_t *ticks) {
    uint64_t before = *ticks;
    *ticks = stopwatch_ticks(w);
    return stopwatch_span_ns(w, before, *ticks);
}
