#include "recovery/crew.h"

#include <stdatomic.h>

#include "engine/base/alloc.h"

const struct crew crew_of_one = {.hands = 1};

struct crew crew_of_all_cores(const struct platform *platform, struct observer observer) {
    return (struct crew){
        .scheduler = platform->scheduler, .hands = MAX(platform->cores, 1), .observer = observer};
}

struct hand {
    const struct crew *crew;
    const struct crew_work *work;
    _Atomic size_t *next_task;
    unsigned index;
    struct worker *worker; /* NULL for the caller, who is hand 0 */
    enum status status;
    struct error error;
};

static void take_tasks(void *context) {
    struct hand *hand = context;
    const struct crew_work *work = hand->work;
    for (size_t task; (task = (*hand->next_task)++) < work->task_count;) {
        if (hand->index == 0)
            observer_progress(&hand->crew->observer, work->activity,
                              work->total_bytes / work->task_count * task, work->total_bytes);
        hand->status = work->run(work->context, hand->index, task, &hand->error);
        if (hand->status != STATUS_OK) *hand->next_task = work->task_count;
    }
}

enum status crew_run(const struct crew *crew, const struct crew_work *work, struct error *err) {
    if (work->task_count == 0) return STATUS_OK;
    unsigned count = (unsigned)MIN(crew->hands, work->task_count);
    _Atomic size_t next_task = 0;
    struct hand *hands = mem_alloc(count * sizeof *hands);
    for (unsigned i = 0; i < count; i++) {
        hands[i] = (struct hand){.crew = crew, .work = work, .next_task = &next_task, .index = i};
        if (i == 0) continue;
        hands[i].worker = worker_start(crew->scheduler, "cairn-load", (struct job){0});
        worker_submit(hands[i].worker, take_tasks, &hands[i]);
    }
    take_tasks(&hands[0]);

    enum status st = STATUS_OK;
    for (unsigned i = 0; i < count; i++) {
        worker_stop(hands[i].worker);
        if (st != STATUS_OK || hands[i].status == STATUS_OK) continue;
        st = hands[i].status;
        *err = hands[i].error;
    }
    mem_free(hands);
    return st;
}
