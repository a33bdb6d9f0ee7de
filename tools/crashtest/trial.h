/* A trial is the life of one simulated data folder: the real store, alone or inside the real
 * server, opens it, works on it and crashes, again and again, and each recovery is judged. It
 * depends on its seed alone. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "engine/client/user.h"

enum trial_subject {
    TRIAL_OF_EITHER,
    TRIAL_OF_STORE,
    TRIAL_OF_SERVER,
    TRIAL_OF_COMMANDS, /* the server, with clients that draw from the whole command table */
};

struct trial_totals {
    uint64_t crashes, power_cuts, crashes_in_recovery;
    uint64_t commands, checkpoints, torn_tails, histories_rebuilt;
    uint64_t failed_syncs, spells_of_failing_writes, refused_writes;
    uint64_t damage_survived, damage_refused;
    uint64_t old_frames;                           /* rewritten in format version 1 */
    uint64_t replies, turns_in_scripts, evictions; /* of the server */
    uint64_t rehearsed_power_cuts, answers_run_again, answers_ahead_of_disk;
    uint32_t judged[COMMAND_ID_LIMIT]; /* how many answers, by the id of their command */
    uint64_t fingerprint;              /* of every recovered state */
};

/* Adds to `totals`. Fails, saying how, if a promise was broken. `trace` may be NULL. */
MUST_USE enum status trial_run(uint64_t seed, enum trial_subject subject, FILE *trace,
                               struct trial_totals *totals, struct error *err);
