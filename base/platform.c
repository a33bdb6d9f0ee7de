#include "base/platform.h"

#include <sched.h>
#include <stdlib.h>

struct platform platform_system(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (struct platform){
        .clock = &system_clock, .scheduler = &thread_scheduler, .cores = (unsigned)cores};
}

void platform_random(const struct platform *p, void *bytes, size_t size) {
    if (p->random)
        random_fill(p->random, bytes, size);
    else
        arc4random_buf(bytes, size);
}

uint64_t platform_seed(const struct platform *p) {
    uint64_t seed;
    platform_random(p, &seed, sizeof seed);
    return seed;
}
