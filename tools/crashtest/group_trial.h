/* One life of a simulated replica-group, which depends on its seed alone. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

struct group_totals {
    uint64_t failovers, writes, reads;
    uint64_t kills, power_cuts, wipes, cuts, pauses, full_disks, nominations;
    uint64_t dropped_tails, full_syncs;
    uint64_t recoveries; /* times that writes had to resume, and did */
};

/* STATUS_DAMAGED, with what went wrong, for a violation. `trace` may be NULL. */
MUST_USE enum status group_trial_run(uint64_t seed, FILE *trace, struct group_totals *totals,
                                     struct error *err);
