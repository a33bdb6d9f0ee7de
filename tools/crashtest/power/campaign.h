/* Rounds of load, a power cut, a restart and an audit. */
#pragma once

#include <signal.h>

#include "tools/crashtest/power/drive.h"
#include "tools/crashtest/power/findings.h"

struct campaign_options {
    char *const *command;
    const char *script;       /* NULL for a RESP server */
    const char *keep_path;    /* NULL for $TMPDIR */
    uint64_t seconds, rounds; /* 0 is no limit */
    uint64_t seed, clients;
    int64_t allowed_loss_us; /* NEVER allows any */
    struct fault_options faults;
    const volatile sig_atomic_t *is_interrupted;
};

/* The cuts that broke the promise in one way. */
struct violations {
    uint64_t cuts;
    uint64_t first_cut; /* from 1 */
    struct error first;
    struct buffer kept_path; /* the evidence of the first */
};

struct campaign_result {
    uint64_t cuts, failed_cuts, acknowledged;
    uint64_t cuts_by_aim[AIM_COUNT];
    uint64_t counts[VERDICT_COUNT]; /* as in findings; losses that are allowed too */
    int64_t oldest_loss_age_us;
    struct violations violations[VERDICT_COUNT];
    struct drive_totals drive;
    struct buffer left_out;
    int64_t duration_us;
};

/* Call it inside the sandbox. A failure is one of the run, and STATUS_INVALID is wrong usage; the
 * result counts what came before. Free it either way. */
MUST_USE enum status campaign_run(const struct campaign_options *options,
                                  struct campaign_result *result, struct error *err);
void campaign_result_free(struct campaign_result *result);
