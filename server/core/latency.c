#include "server/core/latency.h"

#include "server/core/server.h"

static const struct {
    const char *name, *advice;
} events[LATENCY_EVENTS] = {
    [LATENCY_COMMAND] = {"command", "A command, script or transaction ran for long. SLOWLOG GET "
                                    "names it; read big values in parts, and prefer SCAN to KEYS."},
    [LATENCY_FAST_COMMAND] = {"fast-command",
                              "A command that does little work took long. Look for very long "
                              "values, for swapping, and for other users of this machine's cores."},
    [LATENCY_EXPIRY] = {"expire-cycle",
                        "Removing expired keys took long. Look for many subscribers to expiry "
                        "events, and for swapping."},
    [LATENCY_EVICTION] = {"eviction-cycle",
                          "Evicting keys took long. Raise maxmemory, or lower maxmemory-samples."},
    [LATENCY_COMPACTION] = {"active-defrag-cycle",
                            "Moving keys to give memory back took long. Look for swapping."},
    [LATENCY_LOG_WRITE] = {"aof-write", "A write to the log took long. Look for other heavy users "
                                        "of the disk, and for very long values."},
    [LATENCY_LOG_SYNC] = {"aof-fsync-always",
                          "The disk took long over a sync. A faster disk helps, and so does "
                          "relaxed-keys for data that may lose its last second."},
    [LATENCY_STORE] =
        {"store-cycle",
         "The work between requests took long: expiry, eviction, a slice of a "
         "checkpoint, or the log's files. Any other event of that second says which."},
};

const char *latency_event_name(enum latency_event event) {
    return events[event].name;
}

const char *latency_event_advice(enum latency_event event) {
    return events[event].advice;
}

void latency_note(struct server *s, enum latency_event event, uint64_t elapsed_ns) {
    int64_t threshold_ms = s->settings->latency_monitor_threshold;
    if (!threshold_ms) return;
    struct latency_spike spike = {s->engine->clock_us / 1000000, (int64_t)(elapsed_ns / 1000000)};
    if (spike.duration_ms < threshold_ms) return;

    struct latency_history *h = &s->latency[event];
    h->worst_ms = MAX(h->worst_ms, spike.duration_ms);
    if (h->count && h->spikes[h->count - 1].time_s == spike.time_s) {
        h->count--;
        spike.duration_ms = MAX(spike.duration_ms, h->spikes[h->count].duration_ms);
    } else if (h->count == LATENCY_SPIKES_KEPT) {
        h->count--;
        memmove(h->spikes, h->spikes + 1, h->count * sizeof spike);
    }
    h->spikes[h->count++] = spike;
}

uint64_t latency_begin(const struct server *s) {
    return s->settings->latency_monitor_threshold ? stopwatch_ticks(&s->stopwatch) : 0;
}

void latency_end(struct server *s, enum latency_event event, uint64_t began) {
    if (began) latency_note(s, event, stopwatch_lap_ns(&s->stopwatch, &began));
}
