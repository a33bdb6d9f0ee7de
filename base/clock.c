#include "base/clock.h"

#include <time.h>

static int64_t read_us(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t system_wall_us(const struct clock *c) {
    (void)c;
    return read_us(CLOCK_REALTIME);
}

static int64_t system_steady_us(const struct clock *c) {
    (void)c;
    return read_us(CLOCK_MONOTONIC);
}

const struct clock system_clock = {.wall_us = system_wall_us, .steady_us = system_steady_us};
