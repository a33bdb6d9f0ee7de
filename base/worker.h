/* The seam for background work. A worker runs its jobs one at a time, in the order given. The
 * system's scheduler gives each worker a thread; a test's may have no threads at all, and run a job
 * at any moment between its submission and a wait for it. So a job never waits for another thread:
 * a long task is a series of jobs, and a bounded queue is a wait by the submitter.
 *
 * What was written before a job is submitted is visible to it, and what it writes is visible to
 * whoever has seen it finished. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A function and its argument. All zeros does nothing. */
struct job {
    void (*run)(void *context);
    void *context;
};

struct worker {
    const struct scheduler *scheduler;
};

struct scheduler {
    struct worker *(*start)(const struct scheduler *, const char *name, struct job after_each);
    uint64_t (*submit)(struct worker *, struct job);
    uint64_t (*finished)(struct worker *);
    void (*wait)(struct worker *, uint64_t ticket);
    void (*stop)(struct worker *);
};

/* Named threads with every signal blocked. Like allocation, it aborts if the system refuses. */
extern const struct scheduler thread_scheduler;

static inline void job_run(struct job job) {
    if (job.run) job.run(job.context);
}

/* `name` has at most 15 characters. `after_each` runs on the worker whenever a job has been counted
 * as finished, which makes it the place to wake an event loop. */
static inline struct worker *worker_start(const struct scheduler *s, const char *name,
                                          struct job after_each) {
    return s->start(s, name, after_each);
}

/* Never blocks. Returns the job's ticket: 1 for a worker's first, and so on. */
static inline uint64_t worker_submit(struct worker *w, void (*run)(void *), void *context) {
    return w->scheduler->submit(w, (struct job){.run = run, .context = context});
}

/* How many jobs have finished, which is the ticket of the last. */
static inline uint64_t worker_finished(struct worker *w) {
    return w->scheduler->finished(w);
}

/* Returns once that job has finished; at once for ticket 0. */
static inline void worker_wait(struct worker *w, uint64_t ticket) {
    w->scheduler->wait(w, ticket);
}

/* Finishes every job and frees the worker. Accepts NULL. */
static inline void worker_stop(struct worker *w) {
    if (w) w->scheduler->stop(w);
}
