/* What must hold of a group at every moment. A client sees a broken rule only if several more
 * faults happen to follow, so these look inside the servers and find it at its first step. */
#include <inttypes.h>

#include "server/replication/state.h"
#include "tools/crashtest/group_world.h"

static const struct terms *terms_of(const struct node *n) {
    return &store_role(n->server.store)->terms;
}

static bool may_vote(const struct node *n) {
    return n->is_running && store_role(n->server.store)->promise.has_state;
}

/* As a power cut would leave it. */
static struct position durable_position(const struct node *n) {
    return terms_position(terms_of(n), store_synced_lsn(n->server.store));
}

/* How much of what is committed is on its disk. */
static uint64_t held_lsn(const struct group_world *w, const struct node *n) {
    return terms_fork(terms_of(n), store_synced_lsn(n->server.store), &w->committed_terms,
                      w->committed_lsn)
        .lsn;
}

/* A wiped member must have made up for its loss before it counts again. */
static void check_log(struct group_world *w, struct node *n) {
    if (!may_vote(n)) return;
    if (held_lsn(w, n) < n->held_lsn)
        group_world_fail(w, "node %u counts, but no longer has LSN %" PRIu64, n->index + 1,
                         n->held_lsn);
    n->held_lsn = held_lsn(w, n);
}

static void note_commit(struct group_world *w, const struct node *n) {
    uint64_t lsn = store_commit_point(n->server.store).lsn;
    const struct engine *engine = n->server.engine;
    /* In a FAILOVER the engine has a replica's role. Only a candidate then refuses reads. */
    bool leads =
        engine->role == ROLE_PRIMARY || (engine->pause.for_failover && !engine->refusals.read);
    if (!leads || lsn <= w->committed_lsn) return;
    w->committed_lsn = lsn;
    if (!terms_equal(&w->committed_terms, terms_of(n))) w->committed_terms = *terms_of(n);
}

/* No majority may exist whose latest log lacks a committed write. */
static void check_majorities(struct group_world *w) {
    for (const struct node *n = w->nodes; n < w->nodes + w->size; n++) {
        if (!may_vote(n)) continue;
        struct position own = durable_position(n);
        if (held_lsn(w, n) == w->committed_lsn) continue;
        unsigned voters = 0;
        for (const struct node *other = w->nodes; other < w->nodes + w->size; other++)
            voters += may_vote(other) && !position_is_before(own, durable_position(other));
        if (voters > w->size / 2)
            group_world_fail(w,
                             "a majority could elect the log of node %u, which lacks LSN %" PRIu64,
                             n->index + 1, w->committed_lsn);
    }
}

static void check_term(struct group_world *w, const struct node *n) {
    struct term term = terms_last(terms_of(n));
    if (!store_term_is_own(n->server.store)) return;
    if (term.number == w->latest_term.number && term.id != w->latest_term.id)
        group_world_fail(w, "term %" PRIu64 " has two leaders", term.number);
    if (term.number > w->latest_term.number) w->latest_term = term;
}

static void check_promise(struct group_world *w, struct node *n) {
    const struct members *m = n->server.replication->members;
    if (m->phase != n->phase || m->promise.term > n->promised_term) w->news = n;
    n->phase = m->phase;
    if (m->promise.has_state && m->promise.term < n->promised_term)
        group_world_fail(w, "node %u has gone back from term %" PRIu64 " to %" PRIu64, n->index + 1,
                         n->promised_term, m->promise.term);
    if (m->is_settled && m->promise.has_state) n->promised_term = m->promise.term;
}

void group_check_invariants(struct group_world *w, struct node *n) {
    check_promise(w, n);
    check_term(w, n);
    note_commit(w, n);
    check_majorities(w);
    check_log(w, n);
}
