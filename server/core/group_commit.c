#include "server/core/group_commit.h"

enum {
    /* Beside a sync this long, waking the worker costs little, and missing a sync costs much. */
    SLOW_SYNC_US = 250,
    LONGEST_GATHERING_US = 2000,
    LEAST_GAP_US = 100,         /* a round trip */
    LEAST_OVERLAP_GAP_US = 350, /* under 3,000 syncs a second, which a cloud volume allows */
    BUSY_DELAY_US = 500,
    BUSY_HELD_SHARE = 3, /* With more than one connection in this many held, the rest run dry. */
};

static void observe(struct group_commit *g, const struct group_facts *f) {
    if (f->committed_lsn != g->committed_lsn) {
        g->committed_lsn = f->committed_lsn;
        g->expected_count = g->held_count;
        g->ended_us = g->joined_us = f->now_us;
    } else if (f->held_count > g->held_count) {
        g->joined_us = f->now_us;
    }
    g->held_count = f->held_count;
    if (!f->sync.is_wanted)
        g->wanted_us = 0;
    else if (!g->wanted_us)
        g->wanted_us = f->now_us;
}

/* One more writer is spared a sync, and each that is held pays for the wait. So it is worth waiting
 * while writers come at least as often as a sync's time divided among those. */
static int64_t end_of_gathering_us(const struct group_commit *g, const struct group_facts *f) {
    if (f->held_count >= g->expected_count) return 0;
    int64_t gap_us = MAX(f->sync.times.usual_us / (int64_t)MAX(f->held_count, 1), LEAST_GAP_US);
    return MIN(g->joined_us + gap_us,
               g->ended_us + MIN(f->sync.times.usual_us / 2, LONGEST_GATHERING_US));
}

static struct group_decision start_at(int64_t due_us, enum sync_place place, int64_t now_us) {
    return (struct group_decision){due_us <= now_us, place, MAX(due_us - now_us, 0)};
}

/* A disk that takes syncs one at a time makes each overlapping one half as long again. */
static bool overlapping_pays(const struct group_facts *f) {
    const struct sync_times *times = &f->sync.times;
    return f->sync.can_overlap && !f->serves_others &&
           times->overlapping_us < times->usual_us + times->usual_us * 2 / 5;
}

static struct group_decision decide(const struct group_commit *g, const struct group_facts *f) {
    int64_t usual_us = f->sync.times.usual_us;
    if (usual_us >= SLOW_SYNC_US) {
        if (!f->sync.is_running)
            return start_at(end_of_gathering_us(g, f), SYNC_ON_WORKER, f->now_us);
        if (!overlapping_pays(f)) return (struct group_decision){0};
        int64_t gap_us = MAX(usual_us / (AOF_OVERLAPPING_SYNCS - 1), LEAST_OVERLAP_GAP_US);
        return start_at(g->started_us + gap_us, SYNC_OVERLAPPING, f->now_us);
    }
    if (f->serves_others && f->held_count * BUSY_HELD_SHARE < f->connection_count &&
        f->now_us < g->wanted_us + BUSY_DELAY_US)
        return (struct group_decision){.ask_again_us = 1}; /* as soon as no other is waiting */
    /* With nobody else to serve, a quick sync is over sooner than two threads can be woken. */
    return start_at(0, f->serves_others || f->has_backlog ? SYNC_ON_WORKER : SYNC_HERE, f->now_us);
}

struct group_decision group_commit_decide(struct group_commit *g, const struct group_facts *facts) {
    observe(g, facts);
    if (!facts->sync.is_wanted) return (struct group_decision){0};
    struct group_decision decision = decide(g, facts);
    if (!decision.starts) return decision;
    g->wanted_us = 0;
    g->started_us = facts->now_us;
    return decision;
}
