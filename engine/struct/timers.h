/* Deadlines in a binary heap: adding and removing any of them takes O(log n). */
#pragma once

#include "base/buffer.h"

/* Its owner embeds it, as all zeros. */
struct timer {
    size_t place; /* in the heap, from 1; 0 while it is not set */
};

/* All zeros is an empty heap. */
struct timers {
    struct buffer heap;
};

void timers_free(struct timers *t);
void timers_add(struct timers *t, struct timer *timer, int64_t deadline_ms);
void timers_remove(struct timers *t, struct timer *timer); /* Accepts one that is not set. */
struct timer *timers_first(const struct timers *t);        /* the earliest, or NULL */
