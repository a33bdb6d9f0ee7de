/* Checks promise 2 on the bytes that clients received: what they showed is there after the crash.
 *
 * Say that recovery reaches LSN 7. An answer that was made before LSN 7 existed spoke of a past
 * that has survived. For every other, the request is run again, on the recovered data and at its
 * own time. It must give the same bytes and change nothing:
 *
 *   LSN 8  SET a 2  ->  OK   broken: run again, it changes `a`
 *          GET a    ->  2    broken: it now gives 1
 *          GET b    ->  5    kept, though it was sent while LSN 8 was unsynced
 *
 * So the oracle knows when an answer was made, but not what the server had it wait for, and it
 * holds for any rule by which a server lets replies go. */
#pragma once

#include "engine/engine.h"
#include "tools/crashtest/sim_client.h"
#include "tools/crashtest/trial.h"

struct reply_evidence {
    const struct sim_client *clients;
    size_t client_count;
    /* The policy makes no promise for this crash, so only what WAITAOF confirmed counts. */
    bool needs_waitaof;
};

/* `recovered` is the data after the crash, for the oracle to use up. */
MUST_USE enum status reply_oracle_judge(struct reply_evidence evidence, struct engine *recovered,
                                        struct trial_totals *totals, struct error *err);
