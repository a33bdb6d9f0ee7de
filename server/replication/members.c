/* The links within a group, and all else that group.c's state machine needs of the world. A member
 * asks the others how they stand only while something is amiss. */
#include "server/replication/state.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/hash.h"

static const char other_group[] = "its replica-group is not the same";

/* ---- How this member stands ---- */

/* When a majority was last heard from, this member included. */
static int64_t find_majority_ms(const struct replication *r) {
    int64_t latest_ms = 0;
    FOR_EACH_REPLICA(p, r) {
        unsigned count = 1;
        if (p->member == NOBODY || p->stage == FEED_NEW) continue;
        for (const struct link *at = r->replicas.next; at != &r->replicas; at = at->next) {
            const struct replica *other = CONTAINER_OF(at, struct replica, all);
            count += other->member != NOBODY && other->peer.heard_ms >= p->peer.heard_ms;
        }
        if (count >= group_majority(&r->members->group))
            latest_ms = MAX(latest_ms, p->peer.heard_ms);
    }
    return latest_ms;
}

static struct group_view own_view(const struct replication *r) {
    const struct members *m = r->members;
    const struct upstream *u = &r->upstream;
    bool follows = m->phase == GROUP_FOLLOWING && u->stage >= UPSTREAM_STARTING &&
                   u->stage <= UPSTREAM_STREAMING;
    int64_t heard_ms = m->phase == GROUP_LEADING ? m->majority_ms
                       : follows                 ? u->dialer.peer.heard_ms
                                                 : 0;
    return (struct group_view){.position = terms_position(&store_role(r->store)->terms, own_lsn(r)),
                               .is_linked =
                                   m->is_forced || (heard_ms && r->now_ms - heard_ms <= LATELY_MS),
                               .wants_to_lead = !is_replica(r)};
}

struct membership members_introduce(const struct replication *r) {
    const struct members *m = r->members;
    return (struct membership){.group_id = m->group_id,
                               .run_id = m->run_id,
                               .member = m->group.self,
                               .report = {m->promise, m->phase, own_view(r)}};
}

/* ---- Making the links and the disk fit the state machine ---- */

static bool is_same_promise(struct promise a, struct promise b) {
    return a.term == b.term && a.nominee == b.nominee;
}

static void ask_everyone_now(struct members *m) {
    for (size_t i = 0; i < m->group.size; i++) m->links[i].next_ask_ms = 0;
}

/* From here on, no frame comes from an earlier primary and no acknowledgement goes to one. */
static void fit_links(struct replication *r) {
    struct members *m = r->members;
    const struct group *g = &m->group;
    uint8_t source = group_source(g);
    bool is_new_term = !is_same_promise(m->promise, g->promise);
    if (is_new_term) {
        m->is_established = false;
        m->majority_ms = 0;
        m->is_forced &= g->phase == GROUP_LEADING;
        feed_drop_all(r, "a later term has been promised");
    }
    if (is_new_term || source != m->source) {
        bool consents = r->upstream.consents && source == m->source;
        upstream_aim(r, source == NOBODY ? &(struct endpoint){0}
                                         : &r->settings->group.members[source]);
        r->upstream.consents = consents;
    }
    if (g->phase == GROUP_FOLLOWING && source != NOBODY)
        replication_set_primary(r, &m->links[source].name);
    if (is_new_term || g->phase != m->phase) ask_everyone_now(m);
    m->source = source;
    m->phase = g->phase;
    m->promise.term = g->promise.term;
    m->promise.nominee = g->promise.nominee;
    replication_update_engine(r);
}

static enum status fit_disk(struct replication *r, struct error *err) {
    struct members *m = r->members;
    const struct role *saved = store_role(r->store);
    struct promise promise = m->group.promise;
    bool leads = m->phase == GROUP_LEADING;
    bool has_term = store_term_is_own(r->store) && terms_last(&saved->terms).number == promise.term;
    if (is_same_promise(saved->promise, promise) && saved->promise.has_state == promise.has_state &&
        (has_term || !leads) && store_has_role(r->store))
        return STATUS_OK;
    struct role role = replication_wanted_role(r);
    role.promise = promise;
    if (leads) role.primary = (struct endpoint){0};
    if (has_term || !leads) return store_save_role(r->store, &role, err);
    return store_begin_term(r->store, &role, m->is_forced ? TERM_FORCE : TERM_PROMOTION,
                            promise.term, err);
}

static void settle(struct replication *r) {
    struct members *m = r->members;
    struct error err;
    fit_links(r);
    m->is_settled = replication_note_save(r, fit_disk(r, &err), &err);
    if (m->is_settled) m->promise = m->group.promise;
}

/* ---- Questions and answers ---- */

static bool is_other_member(const struct members *m, uint8_t member) {
    return member < m->group.size && member != m->group.self;
}

void members_answer(struct replication *r, struct peer *peer, const struct message *question) {
    struct members *m = r->members;
    const struct membership *sender = &question->membership;
    if (sender->group_id != m->group_id) {
        peer_put(peer, &(struct message){.kind = MESSAGE_REFUSAL, .bytes = slice_of(other_group)});
        return;
    }
    if (sender->run_id != m->run_id && is_other_member(m, sender->member))
        group_hear_question(&m->group, sender->member, sender->report, r->now_ms);
    settle(r);
    if (!m->is_settled) return;
    peer_put(peer, &(struct message){.kind = MESSAGE_ANSWER,
                                     .number = question->number,
                                     .membership = members_introduce(r)});
}

const char *members_refusal(struct replication *r, const struct membership *sender) {
    const struct members *m = r->members;
    if (!m || sender->group_id != m->group_id) return other_group;
    if (m->is_settled && is_other_member(m, sender->member) &&
        group_may_feed(&m->group, sender->member, sender->report))
        return NULL;
    return "it is not the primary of this term";
}

/* A member finds its own place by the answer that it gets from itself. An answer counts only for
 * the place that its sender has found, so no server counts twice. */
static void hear_answer(struct replication *r, uint8_t member, const struct message *answer) {
    struct members *m = r->members;
    struct member_link *link = &m->links[member];
    const struct membership *sender = &answer->membership;
    link->asked_ms = link->dialer.rest_ms = 0;
    if (sender->run_id == m->run_id && m->group.self == NOBODY) {
        m->group.self = member;
        peer_fail(&link->dialer.peer, "it is this server");
        ask_everyone_now(m);
    } else if (sender->member == NOBODY) {
        link->next_ask_ms = MIN(link->next_ask_ms, r->now_ms + HEARTBEAT_MS / 10);
    } else if (sender->member != member || sender->run_id == m->run_id) {
        peer_fail(&link->dialer.peer, "replica-group names that server twice");
    } else {
        link->has_warned = false;
        group_hear_answer(&m->group, member,
                          (struct group_answer){sender->report, (int64_t)answer->number},
                          r->now_ms);
    }
}

static void attend(struct replication *r, uint8_t member) {
    struct members *m = r->members;
    struct member_link *link = &m->links[member];
    struct peer *peer = &link->dialer.peer;
    struct message message;
    dialer_tick(&link->dialer, &r->dialing, r->now_ms);
    if (link->dialer.stage == DIAL_REDIS) peer_fail(peer, "it is no cairn server");
    if (link->dialer.stage == DIAL_CAIRN) peer_receive(peer, r->now_ms);
    while (link->dialer.stage == DIAL_CAIRN && peer_take_message(peer, &message)) {
        if (message.kind == MESSAGE_ANSWER)
            hear_answer(r, member, &message);
        else
            peer_fail(peer, "%.*s.", SLICE_ARGS(message.bytes));
    }
    if (link->asked_ms && r->now_ms - link->asked_ms > GROUP_LAPSE_MS)
        peer_fail(peer, "it does not answer");
    if (!peer->fault[0]) return;
    if (!link->has_warned && member != m->group.self)
        WARN(r, "No link to member %s:%u: %s", ENDPOINT_ARGS(link->dialer.target), peer->fault);
    link->has_warned = true;
    link->asked_ms = link->next_ask_ms = 0;
    dialer_retry(&link->dialer, &r->dialing, r->now_ms);
}

static bool all_is_well(const struct replication *r) {
    const struct members *m = r->members;
    if (m->phase == GROUP_FOLLOWING) return own_view(r).is_linked && !m->group.nominated_ms;
    size_t count = 1;
    FOR_EACH_REPLICA(p, r)
    count += p->member != NOBODY && r->now_ms - p->peer.heard_ms <= LATELY_MS;
    return m->phase == GROUP_LEADING && count >= m->group.size;
}

int members_flush(struct replication *r, int wait_ms) {
    struct members *m = r->members;
    int64_t interval_ms = all_is_well(r) ? 1000 * r->settings->timeout_s / 2 : HEARTBEAT_MS;
    for (uint8_t i = 0; i < m->group.size; i++) {
        struct member_link *link = &m->links[i];
        if (i == m->group.self) continue;
        link->next_ask_ms = MIN(link->next_ask_ms, r->now_ms + interval_ms);
        if (link->dialer.stage == DIAL_CAIRN && m->is_settled && !link->asked_ms &&
            r->now_ms >= link->next_ask_ms) {
            peer_put(&link->dialer.peer, &(struct message){.kind = MESSAGE_QUESTION,
                                                           .number = (uint64_t)r->now_ms,
                                                           .membership = members_introduce(r)});
            link->asked_ms = r->now_ms;
            link->next_ask_ms = r->now_ms + interval_ms;
        }
        peer_transmit(&link->dialer.peer, r->now_ms);
        wait_ms = dialer_wait_ms(&link->dialer, r->now_ms, wait_ms);
    }
    return m->phase == GROUP_FETCHING ? MIN(wait_ms, 1) : wait_ms;
}

void members_tick(struct replication *r) {
    struct members *m = r->members;
    struct group *g = &m->group;
    const struct upstream *u = &r->upstream;
    if (u->stage >= UPSTREAM_STARTING && u->stage <= UPSTREAM_STREAMING)
        group_note_fetching(g, u->dialer.peer.heard_ms);
    if (upstream_is_up(r) && !g->promise.has_state && own_lsn(r) >= u->offered_lsn)
        group_note_caught_up(g);
    for (uint8_t i = 0; i < g->size; i++)
        if (i != g->self) attend(r, i);
    settle(r);
    if (m->phase == GROUP_LEADING) m->majority_ms = MAX(m->majority_ms, find_majority_ms(r));
    if (m->is_settled) group_tick(g, own_view(r), r->now_ms);
    settle(r);
}

/* ---- Leading ---- */

static void establish(struct replication *r) {
    r->members->is_established = true;
    r->doubt_lsn = 0;
    replication_set_primary(r, &(struct endpoint){0});
    NOTICE(r, "This server is the primary of its group, in term %" PRIu64,
           r->members->promise.term);
}

void members_update_commit(struct replication *r) {
    struct members *m = r->members;
    uint64_t lsns_plus_one[GROUP_SIZE_MAX] = {0}, lsn;
    if (!m->is_settled) return;
    /* This server's own disk is the store's part of the rule. */
    lsns_plus_one[m->group.self] = NO_COMMIT_LIMIT;
    FOR_EACH_REPLICA(p, r) {
        if (p->member != NOBODY && p->has_acked && p->ack.may_lead)
            lsns_plus_one[p->member] = p->ack.lsn + 1;
    }
    uint64_t first_lsn = terms_last(&store_role(r->store)->terms).first_lsn;
    bool has_majority = group_find_commit(&m->group, lsns_plus_one, first_lsn, &lsn);
    if (has_majority && m->is_forced) NOTICE(r, "The group has a majority again");
    m->is_forced &= !has_majority;
    if (!has_majority) lsn = m->is_forced ? feed_awaited_lsn(r) : r->commit_lsn;
    store_limit_commit(r->store, lsn);
    if (!m->is_established && (has_majority || m->is_forced) &&
        MIN(lsn, store_log_progress(r->store).committed_lsn) >= own_lsn(r))
        establish(r);
    if (m->is_established) r->commit_lsn = store_commit_point(r->store).lsn;
}

/* ---- Commands ---- */

static bool is_named(const struct member_link *link, const struct endpoint *name) {
    struct endpoint resolved = {.port = link->dialer.target.port};
    address_format_host(&link->dialer.address, resolved.host, sizeof resolved.host);
    return endpoint_equal(name, &link->dialer.target) || endpoint_equal(name, &resolved);
}

/* A member follows the primary by itself, so this can only confirm it. Sentinel expects INFO to
 * give the name that it has used. */
const char *members_follow(struct replication *r, const struct endpoint *primary, bool consents) {
    struct members *m = r->members;
    ask_everyone_now(m);
    if (m->phase != GROUP_FOLLOWING || m->source == NOBODY ||
        !is_named(&m->links[m->source], primary))
        return "ERR that is not the primary of this server's replica-group";
    m->links[m->source].name = *primary;
    replication_set_primary(r, primary);
    if (consents && (r->upstream.stage == UPSTREAM_DIALING || r->upstream.stage == UPSTREAM_HALTED))
        upstream_aim(r, &r->settings->group.members[m->source]);
    r->upstream.consents |= consents && !upstream_is_up(r);
    return NULL;
}

const char *members_promote(struct replication *r, bool is_forced) {
    struct members *m = r->members;
    if (m->group.self == NOBODY) return "ERR this server has not found itself in replica-group";
    if (!is_forced && !m->promise.has_state)
        return "ERR this member has yet to catch up with its group, so it cannot be promoted";
    r->now_ms = clock_steady_ms(r->host.platform->clock);
    ask_everyone_now(m);
    if (!is_forced) {
        group_nominate(&m->group, r->now_ms);
        return NULL;
    }
    WARN(r, "Forced to lead without a majority: writes that only other members have are lost");
    group_force(&m->group, replication_forced_term(r));
    m->is_forced = true;
    settle(r);
    return NULL;
}

/* ---- Lifetime ---- */

void members_start(struct replication *r) {
    const struct member_list *list = &r->settings->group;
    struct members *m = r->members = mem_zalloc(sizeof *m);
    m->promise = store_role(r->store)->promise;
    m->source = NOBODY;
    m->run_id = platform_seed(r->host.platform);
    group_init(&m->group, list->count, m->promise, r->now_ms);
    for (size_t i = 0; i < list->count; i++) {
        const struct endpoint *member = &list->members[i];
        m->group_id = hash_checksum(m->group_id + member->port, slice_of(member->host)) | 1;
        m->links[i].name = *member;
        dialer_aim(&m->links[i].dialer, member);
    }
}

void members_disconnect(struct replication *r) {
    for (size_t i = 0; i < r->members->group.size; i++) {
        struct member_link *link = &r->members->links[i];
        link->asked_ms = link->next_ask_ms = 0;
        dialer_retry(&link->dialer, &r->dialing, r->now_ms);
    }
}

void members_free(struct members *m) {
    for (size_t i = 0; m && i < m->group.size; i++) dialer_free(&m->links[i].dialer);
    mem_free(m);
}
