#include "store/embed/housekeeper.h"

#include <poll.h>

#include "base/data.h"
#include "engine/keyspace/disposal.h"

enum { RETRY_MS = 1 };

/* Returns how long until the next is due. A failure is final, so the next call meets it. */
static int tick(struct housekeeper *h) {
    int wait_ms;
    struct error err;
    h->tick_missed = false;
    return store_tick(h->store, &wait_ms, &err) == STATUS_OK ? wait_ms : AOF_POLL_MS;
}

static void take_over(struct housekeeper *h) {
    data_charge_to(disposal_account(store_engine(h->store)->disposal));
}

static void let_go(struct housekeeper *h) {
    data_charge_to(NULL);
    pthread_mutex_unlock(&h->lock);
}

static void keep_house(void *context) {
    struct housekeeper *h = context;
    struct pollfd wake = {.fd = store_wake_fd(h->store), .events = POLLIN};
    while (!h->stopping) {
        int wait_ms = RETRY_MS;
        if (h->waiting_callers == 0 && pthread_mutex_trylock(&h->lock) == 0) {
            take_over(h);
            wait_ms = tick(h);
            let_go(h);
        } else {
            h->tick_missed = true;
        }
        if (poll(&wake, 1, wait_ms) > 0) store_clear_wake(h->store);
    }
}

void housekeeper_start(struct housekeeper *h, struct store *store) {
    *h = (struct housekeeper){.store = store, .lock = PTHREAD_MUTEX_INITIALIZER};
    data_charge_to(NULL);
    h->worker = worker_start(&thread_scheduler, "cairn-tick", (struct job){0});
    worker_submit(h->worker, keep_house, h);
}

void housekeeper_stop(struct housekeeper *h) {
    h->stopping = true;
    store_wake(h->store);
    worker_stop(h->worker);
    take_over(h);
}

void housekeeper_enter(struct housekeeper *h) {
    if (pthread_mutex_trylock(&h->lock) != 0) {
        h->waiting_callers++;
        pthread_mutex_lock(&h->lock);
        h->waiting_callers--;
    }
    take_over(h);
}

void housekeeper_leave(struct housekeeper *h) {
    if (UNLIKELY(h->tick_missed)) tick(h);
    let_go(h);
}

void housekeeper_wait_out_pause(struct housekeeper *h) {
    while (UNLIKELY(store_engine(h->store)->pause.for_checkpoint) && !store_failure(h->store))
        if (tick(h) > 0) poll(NULL, 0, RETRY_MS);
}
