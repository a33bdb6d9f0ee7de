/* What is to happen in one round: the faults, and the moment of the cut. */
#pragma once

#include "base/random.h"

#define NEVER INT64_MAX

/* The operations that change the disk, as bits. */
enum operation {
    OPERATION_WRITE = 1, /* a change of size too */
    OPERATION_SYNC = 2,
    OPERATION_RENAME = 4,
    OPERATION_NAME = 8, /* a creation, link or removal */
};

enum aim { AIM_ANYWHERE, AIM_SYNC, AIM_RENAME, AIM_REWRITE, AIM_START, AIM_COUNT };

struct fault_options {
    bool fails_syncs, fills_disk;
    int64_t slowest_sync_us;
};

/* Times count from when the disk is given the plan. */
struct plan {
    enum aim aim;
    /* From `aim_us` on, the operation among `targets` that follows `passes` such is the target. */
    int64_t aim_us;
    unsigned targets, passes;
    /* The cut comes before the target if `further` is 0. Otherwise it lets that many operations
     * through, the target first, but waits no longer than `linger_us` for them. */
    unsigned further;
    int64_t linger_us;
    int64_t cut_us; /* if no target has come by then */

    int64_t slowest_sync_us; /* unless the options say */
    int64_t rewrite_us;      /* when to ask the server for one */
    int64_t failed_sync_us;  /* the first sync after this fails */
    int64_t full_us, room_again_us;
    uint64_t room_when_full;
};

extern const struct plan plan_of_nothing;

/* Cuts the power if the program does enough to the disk while it starts. */
struct plan plan_for_start(struct random *r);
/* Rounds are long enough for writes to outlive `allowed_loss_us`, unless that is NEVER. */
struct plan plan_for_load(struct random *r, const struct fault_options *faults,
                          int64_t allowed_loss_us);
