/* Where the time of each command goes: to INFO's figures, SLOWLOG, the latency monitor and HOTKEYS.
 * A wait for the disk or for a key is no part of it. */
#pragma once

#include "server/core/connection.h"
#include "server/core/durations.h"
#include "server/core/hotkeys.h"

enum { TIMING_LONG_NS = 250 * 1000 }; /* Nothing shorter can be a latency spike. */

/* A request that has run. */
struct timed_run {
    const struct request *request;
    struct connection *connection; /* that sent it, or its script */
    uint64_t elapsed_ns;
    size_t reply_bytes;
};

/* The part of timing_record that most commands do not need. */
void timing_record_details(struct server *s, const struct timed_run *run);

/* Returns whether that took some time itself, which is not to count toward the next command. */
static inline bool timing_record(struct server *s, struct timed_run run) {
    struct command_stats *stats = run.request->command->stats;
    run.connection->commands++;
    stats->time_ns += run.elapsed_ns;
    if (LIKELY(run.elapsed_ns < s->plain_below_ns)) {
        if (!s->settings->latency_tracking) return false;
        if (LIKELY(stats->durations)) {
            stats->durations->counts[durations_bucket(run.elapsed_ns)]++;
            return false;
        }
    }
    struct timed_run copy = run; /* so that the usual case can keep `run` in registers */
    timing_record_details(s, &copy);
    return true;
}

/* Call when a setting has changed, and when HOTKEYS starts or stops. */
void timing_update(struct server *s);
/* Sets the functions through which the engine has its own work timed. */
void timing_listen(struct engine_listener *listener);
