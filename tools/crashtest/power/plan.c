#include "tools/crashtest/power/plan.h"

#include "base/macros.h"

enum { SHORTEST_LOAD_US = 5000, LONGEST_LOAD_US = 60000, WAIT_FOR_TARGET_US = 250000 };
/* A server may look at the free room, or try a write again, only a few times a second. */
enum { LONGEST_FAULT_US = 400000 };
/* Syncs that took no time would hide a reply that does not wait for one. */
enum { ORDINARY_SYNC_US = 2000 };
enum { ANY_OPERATION = OPERATION_WRITE | OPERATION_SYNC | OPERATION_RENAME | OPERATION_NAME };

const struct plan plan_of_nothing = {.aim_us = NEVER,
                                     .cut_us = NEVER,
                                     .rewrite_us = NEVER,
                                     .failed_sync_us = NEVER,
                                     .full_us = NEVER,
                                     .room_again_us = NEVER};

static int64_t between(struct random *r, int64_t low, int64_t high) {
    return low + (int64_t)random_below(r, (uint64_t)(high - low + 1));
}

/* Small numbers are the likelier. */
static unsigned up_to(struct random *r, unsigned most) {
    return (unsigned)between(r, 0, between(r, 0, most));
}

struct plan plan_for_start(struct random *r) {
    struct plan plan = plan_of_nothing;
    plan.aim = AIM_START;
    plan.aim_us = 0;
    plan.targets = ANY_OPERATION;
    plan.passes = up_to(r, 40);
    return plan;
}

static void choose_target(struct plan *plan, struct random *r) {
    static const struct {
        enum aim aim;
        unsigned targets, most_passes, most_further;
    } choices[] = {
        {AIM_ANYWHERE, 0, 0, 0},
        {AIM_SYNC, OPERATION_SYNC, 0, 0},
        {AIM_SYNC, OPERATION_SYNC, 0, 3},
        {AIM_RENAME, OPERATION_RENAME, 3, 6},
        {AIM_REWRITE, OPERATION_RENAME | OPERATION_NAME, 8, 20},
    };
    size_t chosen = random_below(r, COUNT_OF(choices));
    plan->aim = choices[chosen].aim;
    plan->targets = choices[chosen].targets;
    plan->passes = up_to(r, choices[chosen].most_passes);
    plan->further = (unsigned)between(r, 0, choices[chosen].most_further);
    plan->linger_us = between(r, 0, 1000 * (int64_t)plan->further);
}

/* Each makes the load last longer, so that the server has time to answer it. */
static void add_faults(struct plan *plan, struct random *r, const struct fault_options *faults) {
    if (faults->fills_disk && random_one_in(r, 2)) {
        plan->full_us = between(r, 0, plan->aim_us);
        plan->room_when_full = random_one_in(r, 2) ? 0 : random_below(r, 64 * KIB);
        plan->room_again_us = plan->full_us + between(r, 0, LONGEST_FAULT_US);
        plan->aim_us += between(r, 0, LONGEST_FAULT_US);
    }
    if (faults->fails_syncs && random_one_in(r, 2)) {
        plan->failed_sync_us = between(r, 0, plan->aim_us);
        plan->aim_us += between(r, 0, LONGEST_LOAD_US);
    }
}

struct plan plan_for_load(struct random *r, const struct fault_options *faults,
                          int64_t allowed_loss_us) {
    int64_t loss_us = allowed_loss_us == NEVER ? 0 : allowed_loss_us;
    struct plan plan = plan_of_nothing;
    plan.aim_us = between(r, SHORTEST_LOAD_US, LONGEST_LOAD_US + 4 * faults->slowest_sync_us) +
                  between(r, loss_us / 2, loss_us * 5 / 2);
    add_faults(&plan, r, faults);
    choose_target(&plan, r);
    if (!random_one_in(r, 3)) plan.slowest_sync_us = between(r, 0, ORDINARY_SYNC_US);
    plan.linger_us += faults->slowest_sync_us;
    plan.cut_us = plan.aim_us;
    if (plan.targets) plan.cut_us += WAIT_FOR_TARGET_US + 4 * faults->slowest_sync_us;
    if (plan.aim == AIM_SYNC) plan.cut_us += loss_us;

    if (plan.aim == AIM_RENAME || plan.aim == AIM_REWRITE)
        plan.rewrite_us = plan.aim_us;
    else if (random_one_in(r, 3))
        plan.rewrite_us = between(r, 0, plan.aim_us);
    return plan;
}
