/* The seam for time. Any thread may read a clock. */
#pragma once

#include <stdint.h>

struct clock {
    int64_t (*wall_us)(const struct clock *);   /* since 1970; may jump either way */
    int64_t (*steady_us)(const struct clock *); /* since some moment; never goes back */
};

extern const struct clock system_clock;

static inline int64_t clock_wall_us(const struct clock *c) {
    return c->wall_us(c);
}

static inline int64_t clock_steady_us(const struct clock *c) {
    return c->steady_us(c);
}

static inline int64_t clock_wall_ms(const struct clock *c) {
    return clock_wall_us(c) / 1000;
}

static inline int64_t clock_steady_ms(const struct clock *c) {
    return clock_steady_us(c) / 1000;
}
