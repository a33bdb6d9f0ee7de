/* A clock that moves only when told to, and workers without threads, whose jobs run whole at
 * moments drawn from a seed. One thread. */
#pragma once

#include "base/clock.h"
#include "base/link.h"
#include "base/random.h"
#include "base/worker.h"

struct sim_host {
    struct clock clock;
    int64_t steady_us, wall_offset_us;
    /* Each reading of the steady clock moves it by this much, and leaves the wall clock alone. */
    int64_t creep_us;

    struct scheduler scheduler;
    /* The chance that a job runs when one is submitted or asked after; some workers are much
     * slower. At 0, jobs run only when they are waited for, or by the calls below. */
    unsigned eagerness_percent;
    struct random random;
    struct link workers;
};

/* The struct must then stay where it is. It owns nothing once its workers are stopped. */
void sim_host_init(struct sim_host *h, uint64_t seed);

static inline void sim_host_pass_ms(struct sim_host *h, int64_t ms) {
    h->steady_us += ms * 1000;
}

void sim_host_perhaps_run_job(struct sim_host *h); /* By that chance. */
bool sim_host_run_job(struct sim_host *h);         /* Of any one worker. False if none has a job. */
void sim_host_run_all(struct sim_host *h);
