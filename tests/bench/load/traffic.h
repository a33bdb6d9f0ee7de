/* Keeps one batch of requests in flight on each of many connections to this machine. */
#pragma once

#include "base/error.h"
#include "tests/bench/load/request.h"

struct traffic_plan {
    uint64_t port;           /* on 127.0.0.1, unless there is a path */
    const char *socket_path; /* may be NULL */
    bool uses_tls;           /* with no certificate, and no check of the server's */
    uint64_t clients;
    uint64_t subscribers; /* more connections, which listen to the channel "news" */
    uint64_t protocol;
    uint64_t requests; /* It stops at this or at the duration, whichever comes first. */
    uint64_t duration_ms;
    uint64_t other_percent; /* the share of batches that are of the other kind */
};

struct traffic_report {
    uint64_t requests, nulls;
    double seconds, cpu_seconds;
    /* From sending a batch to its last reply. The percentiles leave out the other kind. */
    uint64_t p99_us, p999_us, max_us, other_max_us;
};

/* `other` is used only if the plan gives it a share. */
MUST_USE enum status traffic_run(const struct traffic_plan *plan, struct requests *requests,
                                 struct requests *other, struct traffic_report *report,
                                 struct error *err);
