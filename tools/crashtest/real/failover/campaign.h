/* Rounds of failure on several clusters side by side, each in a thread. Round N has fault N of the
 * table, round and round, and its own seed. */
#pragma once

#include <stdatomic.h>

#include "tools/crashtest/real/failover/faults.h"
#include "tools/crashtest/real/failover/writers.h"

enum { MOST_CLUSTERS = 32 };

struct failover_options {
    struct cluster_options cluster;
    uint64_t seed, rounds, seconds; /* 0 is no limit */
    uint64_t clusters, awaited_replicas;
    const struct fault *only; /* or NULL */
    const atomic_bool *is_interrupted;
};

struct tally {
    uint64_t rounds, failovers;
    uint64_t lossy_rounds;
    uint64_t stuck_rounds; /* The cluster did not recover, and was replaced. */
    struct audit writes;
};

struct failover_result {
    struct tally by_fault[FAULT_COUNT], total;
    struct buffer findings; /* lines: why clusters were stuck, and where logs are kept */
};

/* Fails if a cluster cannot be started. `result` starts as zeros, and holds what was done. */
MUST_USE enum status failover_campaign(const struct failover_options *options,
                                       struct failover_result *result, struct error *err);
