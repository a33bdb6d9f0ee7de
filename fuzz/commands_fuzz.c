/* Whole sequences of commands: each gets exactly one well-formed reply, and replay of the log and
 * load of a checkpoint equal memory. The first byte chooses the settings and the second a group of
 * commands; the rest steer the workload. */
#include "base/cursor.h"
#include "fuzz/harness.h"
#include "tests/unit/support/shadow.h"

enum { CHECK_INTERVAL = 32, INPUT_SIZE = 1000, SEEDS_PER_GROUP = 8 };

static const char *const groups[] = {
    NULL,
    "string",
    "generic",
    "list",
    "hash",
    "set",
    "sorted-set",
    "geo",
    "hyperloglog",
    "bitmap",
    "stream",
    "scripting,pubsub",
    "server,connection,transactions",
};

/* Making a workload takes longer than most inputs do. */
static struct workload *workload_for(size_t group) {
    static struct workload *workloads[COUNT_OF(groups)];
    struct workload_options options = {
        .only = groups[group], .may_block = true, .exhaustive = true};
    struct error err;
    if (!workloads[group] && workload_new(&options, &workloads[group], &err) != STATUS_OK)
        fuzz_fail("%s", err.message);
    return workloads[group];
}

void fuzz_one(struct slice input) {
    struct cursor in = cursor_over(input);
    struct shadow *shadow = shadow_new(cursor_u8(&in), CHECK_INTERVAL);
    struct workload *workload = workload_for(cursor_u8(&in) % COUNT_OF(groups));
    workload_restart(workload, cursor_take(&in, in.left));

    struct shadow_outcome outcome;
    struct error err;
    enum status st = STATUS_OK;
    while (st == STATUS_OK && !workload_out_of_choices(workload))
        st = shadow_step(shadow, workload, &outcome, &err);
    if (st == STATUS_OK) st = shadow_finish(shadow, &err);
    if (st != STATUS_OK) fuzz_fail("%s", err.message);
    shadow_free(shadow);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/call");
    fuzz_target(plan, "engine/commands");
    fuzz_target(plan, "engine/keyspace");
    fuzz_target(plan, "engine/types");
    fuzz_max_size(plan, INPUT_SIZE);
    fuzz_reaches_widely(plan);
    struct random random = {0};
    for (size_t i = 0; i < SEEDS_PER_GROUP * COUNT_OF(groups); i++) {
        uint8_t seed[INPUT_SIZE];
        random_fill(&random, seed, sizeof seed);
        seed[1] = (uint8_t)i;
        fuzz_seed(plan, slice_make(seed, sizeof seed));
    }
}
