#include "tools/crashtest/sim_host.h"

#include <assert.h>

#include "base/alloc.h"
#include "base/buffer.h"

static const int64_t START_UNIX_US = 1800000000000000;

struct sim_worker {
    struct worker base;
    struct link link;
    struct job after_each;
    struct buffer queue; /* of struct job */
    uint64_t submitted, finished;
    bool busy;
    bool is_sluggish; /* so that the others get far ahead of it */
};

static struct sim_host *host_of(const struct scheduler *s) {
    return CONTAINER_OF(s, struct sim_host, scheduler);
}

static struct sim_worker *sim_of(struct worker *w) {
    return CONTAINER_OF(w, struct sim_worker, base);
}

static int64_t sim_steady_us(const struct clock *c) {
    struct sim_host *h = CONTAINER_OF(c, struct sim_host, clock);
    h->wall_offset_us -= h->creep_us;
    return h->steady_us += h->creep_us;
}

static int64_t sim_wall_us(const struct clock *c) {
    const struct sim_host *h = CONTAINER_OF(c, struct sim_host, clock);
    return h->steady_us + h->wall_offset_us;
}

static bool can_run(const struct sim_worker *w) {
    return !w->busy && w->queue.size > 0;
}

static void run_next(struct sim_worker *w) {
    assert(can_run(w)); /* With threads this wait would never end. */
    struct job job = ARRAY_ITEMS(&w->queue, struct job)[0];
    buffer_drop_front(&w->queue, sizeof job);
    w->busy = true;
    job_run(job);
    w->finished++;
    job_run(w->after_each);
    w->busy = false;
}

static struct sim_worker *choose_worker(struct sim_host *h) {
    struct sim_worker *chosen = NULL;
    uint64_t seen = 0;
    for (struct link *l = h->workers.next; l != &h->workers; l = l->next) {
        struct sim_worker *w = CONTAINER_OF(l, struct sim_worker, link);
        if (can_run(w) && random_one_in(&h->random, ++seen)) chosen = w;
    }
    return chosen;
}

bool sim_host_run_job(struct sim_host *h) {
    struct sim_worker *chosen = choose_worker(h);
    if (chosen) run_next(chosen);
    return chosen != NULL;
}

void sim_host_run_all(struct sim_host *h) {
    while (sim_host_run_job(h)) continue;
}

void sim_host_perhaps_run_job(struct sim_host *h) {
    struct sim_worker *w = choose_worker(h);
    if (w && random_below(&h->random, w->is_sluggish ? 5000 : 100) < h->eagerness_percent)
        run_next(w);
}

static struct worker *sim_start(const struct scheduler *s, const char *name,
                                struct job after_each) {
    (void)name;
    struct sim_worker *w = mem_alloc(sizeof *w);
    *w = (struct sim_worker){.base = {.scheduler = s},
                             .after_each = after_each,
                             .is_sluggish = random_one_in(&host_of(s)->random, 4)};
    link_before(&host_of(s)->workers, &w->link);
    return &w->base;
}

static uint64_t sim_submit(struct worker *w, struct job job) {
    *ARRAY_PUSH(&sim_of(w)->queue, struct job) = job;
    uint64_t ticket = ++sim_of(w)->submitted;
    sim_host_perhaps_run_job(host_of(w->scheduler));
    return ticket;
}

static uint64_t sim_finished(struct worker *w) {
    sim_host_perhaps_run_job(host_of(w->scheduler));
    return sim_of(w)->finished;
}

static void sim_wait(struct worker *w, uint64_t ticket) {
    while (sim_of(w)->finished < ticket) run_next(sim_of(w));
}

static void sim_stop(struct worker *base) {
    struct sim_worker *w = sim_of(base);
    while (w->queue.size > 0) run_next(w);
    link_remove(&w->link);
    buffer_free(&w->queue);
    mem_free(w);
}

void sim_host_init(struct sim_host *h, uint64_t seed) {
    *h = (struct sim_host){
        .clock = {.wall_us = sim_wall_us, .steady_us = sim_steady_us},
        .steady_us = 1000000,
        .wall_offset_us = START_UNIX_US,
        .scheduler = {sim_start, sim_submit, sim_finished, sim_wait, sim_stop},
        .random = {seed},
    };
    link_init(&h->workers);
}
