/* What the parts of a trial share: the simulated machine, the store on it, and its judge. */
#pragma once

#include "tools/crashtest/history_oracle.h"
#include "tools/crashtest/oracle.h"
#include "tools/crashtest/sim_disk.h"
#include "tools/crashtest/sim_host.h"
#include "tools/crashtest/trial.h"
#include "tools/workload/workload.h"

struct world {
    struct random random;
    struct sim_disk disk;
    struct sim_host host;
    struct workload *workload;
    /* For the tester's own recoveries, which must not run the store's jobs. */
    struct sim_host tester_host;
    struct platform tester_platform;
    struct oracle oracle;
    struct history_oracle history;
    struct trial_totals *totals;
    bool may_stop_logging;
    /* The history is short of room, flushes are frequent, and the disk takes every write. */
    bool tests_flushes;
    bool sends_any_command; /* The server's clients draw from `workload`. */
    struct store *store;    /* NULL while it is down */
};

/* Whether the store is still running: no crash has come, and no failure has stopped it. */
static inline bool world_is_alive(const struct world *w) {
    return !w->disk.is_dead && !store_failure(w->store);
}

void world_trace(const struct world *w, const char *format, ...) PRINTF_LIKE(2);

/* Acts as a server would for a while, or until the store dies: commands, commits, ticks, changes of
 * settings and checkpoints, with the disk filling up and the workers early or late. */
MUST_USE enum status world_serve(struct world *w, struct error *err);
/* Gives a full disk room again, or fills one, perhaps leaving up to `spare_max` bytes. */
void world_toggle_full_disk(struct world *w, uint64_t spare_max);
/* Ends a spell of failing writes, or perhaps begins one. */
void world_toggle_failing_writes(struct world *w);
void world_heal_disk(struct world *w); /* of both */
/* A recovery of the tester's own, which only reads. */
struct recovery world_recovery(struct world *w, struct sim_disk *disk,
                               const struct engine_settings *settings);
/* Tells the oracle what the store has promised, if it is alive. */
void world_note_promises(struct world *w);
