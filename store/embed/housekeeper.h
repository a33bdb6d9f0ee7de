/* Ticks a store that has no event loop, from a thread of its own, between calls on it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/store.h"

struct housekeeper {
    struct store *store;
    struct worker *worker;
    pthread_mutex_t lock; /* whoever holds it may use the store */
    atomic_uint waiting_callers;
    atomic_bool tick_missed, stopping;
};

/* The struct must stay where it is until it is stopped. */
void housekeeper_start(struct housekeeper *h, struct store *store);
void housekeeper_stop(struct housekeeper *h);

/* A caller uses the store only between these two. Besides other callers, it waits for one tick at
 * most. Callers that leave the thread no gap do the ticks themselves, as they leave. */
void housekeeper_enter(struct housekeeper *h);
void housekeeper_leave(struct housekeeper *h);
/* Between those two: ticks for as long as writes must wait for a checkpoint. */
void housekeeper_wait_out_pause(struct housekeeper *h);
