/* All that this layer takes from the machine, other than files. A test that supplies these and a
 * simulated folder sees the same behaviour on every run. */
#pragma once

#include "base/clock.h"
#include "base/random.h"
#include "base/worker.h"

/* The pointers are borrowed for as long as whatever was given them lives. */
struct platform {
    const struct clock *clock;
    const struct scheduler *scheduler;
    struct random *random; /* NULL for the kernel's, which is fit for secrets */
    unsigned cores;        /* that loading may use */
};

struct platform platform_system(void);
void platform_random(const struct platform *p, void *bytes, size_t size);
uint64_t platform_seed(const struct platform *p);
