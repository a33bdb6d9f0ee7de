#include "base/parallel.h"

#include <stdatomic.h>

#include "base/alloc.h"

const struct parallel parallel_one_thread = {.thread_count = 1};

struct parallel parallel_all_cores(const struct platform *platform, struct observer observer) {
    return (struct parallel){.scheduler = platform->scheduler,
                             .thread_count = MAX(platform->cores, 1),
                             .observer = observer};
}

struct thread {
    const struct parallel *parallel;
    const struct parallel_work *work;
    _Atomic size_t *next_task;
    unsigned index;
    struct worker *worker; /* NULL for the caller, whose index is 0 */
    enum status status;
    struct error error;
};

static void take_tasks(void *context) {
    struct thread *thread = context;
    const struct parallel_work *work = thread->work;
    for (size_t task; (task = (*thread->next_task)++) < work->task_count;) {
        if (thread->index == 0)
            observer_progress(&thread->parallel->observer, work->activity,
                              work->total_bytes / work->task_count * task, work->total_bytes);
        thread->status = work->run(work->context, thread->index, task, &thread->error);
        if (thread->status != STATUS_OK) *thread->next_task = work->task_count;
    }
}

enum status parallel_for(const struct parallel *parallel, const struct parallel_work *work,
                         struct error *err) {
    if (work->task_count == 0) return STATUS_OK;
    unsigned count = (unsigned)MIN(parallel->thread_count, work->task_count);
    _Atomic size_t next_task = 0;
    struct thread *threads = mem_alloc(count * sizeof *threads);
    for (unsigned i = 0; i < count; i++) {
        threads[i] = (struct thread){
            .parallel = parallel, .work = work, .next_task = &next_task, .index = i};
        if (i == 0) continue;
        threads[i].worker = worker_start(parallel->scheduler, "cairn-load", (struct job){0});
        worker_submit(threads[i].worker, take_tasks, &threads[i]);
    }
    take_tasks(&threads[0]);

    enum status st = STATUS_OK;
    for (unsigned i = 0; i < count; i++) {
        worker_stop(threads[i].worker);
        if (st != STATUS_OK || threads[i].status == STATUS_OK) continue;
        st = threads[i].status;
        *err = threads[i].error;
    }
    mem_free(threads);
    return st;
}
