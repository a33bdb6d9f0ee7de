/* Ticks a store that has no event loop, from a thread of its own, between its owner's calls. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "recovery/store.h"

struct housekeeper {
    struct store *store;
    struct worker *worker;
    pthread_mutex_t lock; /* whoever holds it may use the store */
    atomic_bool owner_waits, tick_missed, stopping;
};

/* The struct must stay where it is until it is stopped. */
void housekeeper_start(struct housekeeper *h, struct store *store);
void housekeeper_stop(struct housekeeper *h);

/* The owner uses the store only between these two. It waits for one tick at most. An owner that
 * leaves the thread no gap does the ticks itself, as it leaves. */
void housekeeper_enter(struct housekeeper *h);
void housekeeper_leave(struct housekeeper *h);
