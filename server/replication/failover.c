/* Handing the primary's role to a replica. FAILOVER pauses writes until one has them all, and has
 * it act as on REPLICAOF NO ONE. This server stays the primary until it hears that the other is
 * one, so there is nothing to undo if that does not come. */
#include "server/replication/state.h"

static const char in_progress[] = "ERR FAILOVER already in progress.";

static bool is_candidate(const struct replication *r, const struct replica *p) {
    const struct endpoint *target = &r->failover.request.target;
    return p->has_acked && !p->redis && (!r->members || p->member != NOBODY) &&
           (target->host[0] ? endpoint_equal(target, &p->address) : p->ack.may_lead);
}

static struct replica *find_candidate(const struct replication *r, uint64_t least_lsn) {
    FOR_EACH_REPLICA(p, r) {
        if (is_candidate(r, p) && p->ack.lsn >= least_lsn) return p;
    }
    return NULL;
}

const char *replication_begin_failover(struct replication *r, const struct failover_request *f) {
    if (r->failover.stage != FAILOVER_NONE) return in_progress;
    if (is_replica(r)) return "ERR FAILOVER is not valid when server is a replica.";
    if (!replication_count_holders(r, 0, false)) return "ERR FAILOVER requires connected replicas.";
    if (f->is_forced && (!f->timeout_ms || !f->target.host[0]))
        return "ERR FAILOVER with force option requires both a timeout and target HOST and IP.";
    r->failover.request = *f;
    if (!find_candidate(r, 0))
        return f->target.host[0] ? "ERR FAILOVER target HOST and PORT is not a replica."
                                 : "ERR FAILOVER requires a replica that may be promoted.";
    r->failover.stage = FAILOVER_WAITING;
    r->failover.deadline_ms =
        f->timeout_ms ? clock_steady_ms(r->host.platform->clock) + f->timeout_ms : 0;
    NOTICE(r, "FAILOVER has begun: writes are paused");
    replication_update_engine(r);
    return NULL;
}

bool replication_is_failing_over(const struct replication *r) {
    return r->failover.stage != FAILOVER_NONE;
}

void failover_end(struct replication *r) {
    r->failover.stage = FAILOVER_NONE;
}

static void give_up(struct replication *r, const char *reason) {
    WARN(r, "FAILOVER is given up: %s", reason);
    failover_end(r);
}

const char *replication_abort_failover(struct replication *r) {
    if (r->failover.stage == FAILOVER_NONE) return "ERR No failover in progress.";
    give_up(r, "a client has aborted it");
    replication_update_engine(r);
    return NULL;
}

static void hand_over(struct replication *r, struct replica *p) {
    struct failover *f = &r->failover;
    NOTICE(r, "FAILOVER hands over to %s:%u", ENDPOINT_ARGS(p->address));
    peer_put(&p->peer, &(struct message){.kind = MESSAGE_TAKE_OVER});
    f->request.target = p->address;
    f->stage = FAILOVER_HANDING_OVER;
    /* A nomination lapses by itself. Outside a group the order cannot be taken back. */
    f->deadline_ms = r->members ? r->now_ms + 2 * GROUP_LAPSE_MS : 0;
}

void failover_tick(struct replication *r) {
    struct failover *f = &r->failover;
    if (f->stage == FAILOVER_NONE) return;
    bool is_late = f->deadline_ms && r->now_ms >= f->deadline_ms;
    if (f->stage == FAILOVER_HANDING_OVER) {
        if (is_late || (!r->members && !find_candidate(r, 0)))
            give_up(r, "the replica has not taken over");
        return;
    }
    replication_hurry(r, own_lsn(r), false);
    struct replica *p = find_candidate(r, is_late && f->request.is_forced ? 0 : own_lsn(r));
    if (p)
        hand_over(r, p);
    else if (is_late)
        give_up(r, "no replica has caught up in time");
}

static void stop_awaiting_replicas(struct replication *r) {
    FOR_EACH_REPLICA(p, r) p->is_awaited = false;
}

/* Following a replica that lacks acknowledged writes would drop them. */
void failover_hear_promoted(struct replication *r, struct replica *p) {
    bool was_chosen = r->failover.stage == FAILOVER_HANDING_OVER && is_candidate(r, p);
    bool has_all = p->is_awaited && p->ack.lsn >= store_commit_point(r->store).lsn;
    struct endpoint successor = p->address;
    if (!r->members && !is_replica(r) && (was_chosen || has_all)) {
        WARN(r, "Replica %s:%u has been promoted, so this server steps down",
             ENDPOINT_ARGS(successor));
        if (p->ack.lsn == own_lsn(r)) stop_awaiting_replicas(r); /* Every write will last. */
        replication_follow(r, &successor, false);
        r->was_replaced = !was_chosen;
    } else {
        WARN(r, "Replica %s:%u has been promoted, and goes its own way", ENDPOINT_ARGS(successor));
    }
    peer_reject(&p->peer, "it has been promoted");
}

/* ---- Before a shutdown, after which any replica may be promoted ---- */

bool replication_drain(struct replication *r) {
    if (!r->store || is_replica(r)) return false;
    size_t lagging =
        replication_count_holders(r, 0, false) - replication_count_holders(r, own_lsn(r), false);
    if (lagging == 0) return false;
    int64_t now_ms = clock_steady_ms(r->host.platform->clock);
    if (!r->drain_deadline_ms) {
        NOTICE(r, "Waiting for the replicas before shutting down: writes are paused");
        r->drain_deadline_ms = now_ms + 1000 * r->host.settings->shutdown_timeout_s;
        replication_update_engine(r);
    }
    replication_hurry(r, own_lsn(r), false);
    if (now_ms < r->drain_deadline_ms) return true;
    WARN(r, "Shutting down although %zu of the replicas lack the last writes", lagging);
    return false;
}

void replication_end_draining(struct replication *r) {
    if (!r->drain_deadline_ms) return;
    r->drain_deadline_ms = 0;
    replication_update_engine(r);
}
