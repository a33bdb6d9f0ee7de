/* Shares numbered tasks among the calling thread and a worker for each other core. */
#pragma once

#include "engine/base/error.h"
#include "recovery/observer.h"
#include "recovery/platform.h"

struct crew {
    const struct scheduler *scheduler;
    unsigned hands; /* threads, the caller's included */
    struct observer observer;
};

/* The calling thread alone, reporting to nobody. */
extern const struct crew crew_of_one;
struct crew crew_of_all_cores(const struct platform *platform, struct observer observer);

struct crew_work {
    /* `hand` is below the crew's `hands`, and no two threads have the same. */
    enum status (*run)(void *context, unsigned hand, size_t task, struct error *err);
    void *context;
    size_t task_count;
    const char *activity; /* these two are for reports of progress */
    uint64_t total_bytes;
};

/* Returns when every task is done, or soon after one has failed. */
MUST_USE enum status crew_run(const struct crew *crew, const struct crew_work *work,
                              struct error *err);
