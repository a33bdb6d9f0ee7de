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
 * holds for any rule by which a server lets replies go.
 *
 * Besides, no answer may hold a value whose strict write was lost. That covers what cannot be run
 * again: a relaxed key that got a copy, a message that repeats it, and MONITOR's lines. */
#pragma once

#include "engine/engine.h"
#include "tools/crashtest/sim_client.h"
#include "tools/crashtest/trial.h"
#include "tools/crashtest/write_history.h"

/* What the policy promises for the kind of crash. What WAITAOF has confirmed is kept in any case.
 */
enum crash_promise { KEEPS_ALL_WRITES, KEEPS_STRICT_WRITES, KEEPS_ONLY_WAITAOF };

struct reply_evidence {
    const struct sim_client *clients;
    size_t client_count;
    const struct write_history *writes;
    enum crash_promise promise;
};

/* `recovered` is the data after the crash, for the oracle to use up. */
MUST_USE enum status reply_oracle_judge(struct reply_evidence evidence, struct engine *recovered,
                                        struct trial_totals *totals, struct error *err);
