#include "base/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/host.h"

struct thread_worker {
    struct worker base;
    pthread_t thread;
    struct job after_each;
    pthread_mutex_t lock; /* guards changes to all below */
    pthread_cond_t has_work, has_finished;
    struct buffer queue; /* of struct job */
    uint64_t submitted;
    _Atomic uint64_t finished;
    bool stopping;
};

static struct thread_worker *thread_of(struct worker *w) {
    return CONTAINER_OF(w, struct thread_worker, base);
}

/* Swaps the whole queue for the spent `batch`. False when it is time to stop. */
static bool take_batch(struct thread_worker *t, struct buffer *batch) {
    buffer_reset(batch, 64 * KIB);
    pthread_mutex_lock(&t->lock);
    while (t->queue.size == 0 && !t->stopping) pthread_cond_wait(&t->has_work, &t->lock);
    struct buffer taken = t->queue;
    t->queue = *batch;
    pthread_mutex_unlock(&t->lock);
    *batch = taken;
    return batch->size > 0;
}

static void *thread_main(void *context) {
    struct thread_worker *t = context;
    struct buffer batch = {0};
    host_use_c_locale();
    while (take_batch(t, &batch)) {
        for (size_t i = 0; i < ARRAY_COUNT(&batch, struct job); i++) {
            job_run(ARRAY_ITEMS(&batch, struct job)[i]);
            pthread_mutex_lock(&t->lock);
            t->finished++;
            pthread_mutex_unlock(&t->lock);
            pthread_cond_broadcast(&t->has_finished);
            job_run(t->after_each);
        }
    }
    buffer_free(&batch);
    return NULL;
}

static struct worker *thread_start(const struct scheduler *s, const char *name,
                                   struct job after_each) {
    struct thread_worker *t = mem_alloc(sizeof *t);
    *t = (struct thread_worker){.base = {.scheduler = s},
                                .after_each = after_each,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_work = PTHREAD_COND_INITIALIZER,
                                .has_finished = PTHREAD_COND_INITIALIZER};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* A thread inherits its creator's mask. */
    int refusal = pthread_create(&t->thread, NULL, thread_main, t);
    if (refusal) mem_fail("cannot start the thread %s: %s", name, strerror(refusal));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(t->thread, name);
    return &t->base;
}

static uint64_t thread_submit(struct worker *w, struct job job) {
    struct thread_worker *t = thread_of(w);
    pthread_mutex_lock(&t->lock);
    *ARRAY_PUSH(&t->queue, struct job) = job;
    uint64_t ticket = ++t->submitted;
    pthread_mutex_unlock(&t->lock);
    pthread_cond_signal(&t->has_work);
    return ticket;
}

static uint64_t thread_finished(struct worker *w) {
    return thread_of(w)->finished;
}

static void thread_wait(struct worker *w, uint64_t ticket) {
    struct thread_worker *t = thread_of(w);
    pthread_mutex_lock(&t->lock);
    while (t->finished < ticket) pthread_cond_wait(&t->has_finished, &t->lock);
    pthread_mutex_unlock(&t->lock);
}

static void thread_stop(struct worker *w) {
    struct thread_worker *t = thread_of(w);
    pthread_mutex_lock(&t->lock);
    t->stopping = true;
    pthread_mutex_unlock(&t->lock);
    pthread_cond_signal(&t->has_work);
    pthread_join(t->thread, NULL);
    buffer_free(&t->queue);
    mem_free(t);
}

const struct scheduler thread_scheduler = {.start = thread_start,
                                           .submit = thread_submit,
                                           .finished = thread_finished,
                                           .wait = thread_wait,
                                           .stop = thread_stop};
