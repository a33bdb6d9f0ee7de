/* The latency monitor: when the command thread was held up for `latency-monitor-threshold` or
 * longer, and by what. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct server;

enum latency_event {
    LATENCY_COMMAND,
    LATENCY_FAST_COMMAND,
    LATENCY_EXPIRY,
    LATENCY_EVICTION,
    LATENCY_COMPACTION,
    LATENCY_LOG_WRITE,
    LATENCY_LOG_SYNC,
    LATENCY_STORE,
    LATENCY_EVENTS
};

enum { LATENCY_SPIKES_KEPT = 160 };

struct latency_spike {
    int64_t time_s; /* Unix time. Only the worst of each second is kept. */
    int64_t duration_ms;
};

/* Of one event. All zeros is empty. */
struct latency_history {
    struct latency_spike spikes[LATENCY_SPIKES_KEPT]; /* oldest first */
    size_t count;
    int64_t worst_ms; /* ever */
};

const char *latency_event_name(enum latency_event event);
/* What the event is and what may shorten it, for LATENCY DOCTOR. */
const char *latency_event_advice(enum latency_event event);

/* Records a spike, if that is one. */
void latency_note(struct server *s, enum latency_event event, uint64_t elapsed_ns);
/* For timing a step of the event loop: the first gives what the second takes. */
uint64_t latency_begin(const struct server *s);
void latency_end(struct server *s, enum latency_event event, uint64_t began);
