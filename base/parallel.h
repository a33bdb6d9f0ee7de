/* Shares numbered tasks among the calling thread and a worker for each other core. */
#pragma once

#include "base/error.h"
#include "base/observer.h"
#include "base/platform.h"

struct parallel {
    const struct scheduler *scheduler;
    unsigned thread_count; /* the caller's included */
    struct observer observer;
};

/* The calling thread alone, reporting to nobody. */
extern const struct parallel parallel_one_thread;
struct parallel parallel_all_cores(const struct platform *platform, struct observer observer);

struct parallel_work {
    /* `thread_index` is below `thread_count`, and no two threads have the same. */
    enum status (*run)(void *context, unsigned thread_index, size_t task, struct error *err);
    void *context;
    size_t task_count;
    const char *activity; /* these two are for reports of progress */
    uint64_t total_bytes;
};

/* Returns when every task is done, or soon after one has failed. */
MUST_USE enum status parallel_for(const struct parallel *parallel, const struct parallel_work *work,
                                  struct error *err);
