#include "server/replication/group.h"

enum { RECENT_MS = 1000 };

#define FOR_EACH_ANSWER(a, g, since_ms)                                                            \
    for (const struct group_answer *(a) = (g)->answers; (a) < (g)->answers + (g)->size; (a)++)     \
        if ((a)->asked_ms && (a)->asked_ms >= (since_ms))

void group_init(struct group *g, uint8_t size, struct promise promise, int64_t now_ms) {
    *g = (struct group){.size = size,
                        .self = NOBODY,
                        .promise = promise,
                        .knows_term = promise.has_state,
                        .started_ms = now_ms};
}

static uint8_t member_of(const struct group *g, const struct group_answer *a) {
    return (uint8_t)(a - g->answers);
}

static void promise_to(struct group *g, uint64_t term, uint8_t nominee) {
    g->promise.term = term;
    g->promise.nominee = nominee;
    g->phase = GROUP_FOLLOWING;
    g->nominated_ms = 0;
}

static void yield_to_highest(struct group *g) {
    if (g->highest.term > g->promise.term) promise_to(g, g->highest.term, g->highest.nominee);
}

/* ---- Messages ---- */

static void hear(struct group *g, uint8_t from, struct report report, int64_t now_ms) {
    uint64_t term = report.promise.term;
    if (term > g->highest.term) {
        g->highest = report.promise;
        g->highest_ms = now_ms;
    }
    /* A term has one leader, so any other nominee of the same term has lost. */
    if (report.phase == GROUP_LEADING &&
        (term > g->promise.term || (term == g->promise.term && from != g->promise.nominee)))
        promise_to(g, term, from);
}

void group_hear_question(struct group *g, uint8_t from, struct report report, int64_t now_ms) {
    hear(g, from, report, now_ms);
    if (report.phase == GROUP_CANVASSING && report.promise.term > g->promise.term)
        promise_to(g, report.promise.term, from);
}

void group_hear_answer(struct group *g, uint8_t from, struct group_answer answer, int64_t now_ms) {
    hear(g, from, answer.report, now_ms);
    g->answers[from] = answer;
}

/* ---- Quorums ---- */

/* Of the other members. */
struct tally {
    unsigned all, with_state;
};

static void count(struct tally *t, const struct group_answer *a) {
    t->all++;
    t->with_state += a->report.promise.has_state;
}

static struct tally count_since(const struct group *g, int64_t since_ms) {
    struct tally t = {0};
    FOR_EACH_ANSWER(a, g, since_ms) count(&t, a);
    return t;
}

/* When everyone has answered, whatever has survived anywhere is in view. */
static bool is_everyone(const struct group *g, struct tally t) {
    return t.all + 1 == g->size;
}

static bool is_quorum(const struct group *g, struct tally t) {
    return t.with_state + g->promise.has_state >= group_majority(g) || is_everyone(g, t);
}

/* ---- A member without state ---- */

/* Any majority that this member was part of shares another with a majority of the others. A canvass
 * that still counts on its forgotten promise has no such majority yet, so that must lapse first. */
static void learn_term(struct group *g) {
    struct tally late = count_since(g, g->started_ms + GROUP_LAPSE_MS);
    if (!is_everyone(g, count_since(g, 0)) && late.with_state < group_majority(g)) return;
    g->knows_term = true;
    yield_to_highest(g);
}

static bool is_better_founder(struct group_view a, struct group_view b) {
    if ((a.position.lsn > 0) != (b.position.lsn > 0)) return a.position.lsn > 0;
    if (a.wants_to_lead != b.wants_to_lead) return a.wants_to_lead;
    return position_is_before(b.position, a.position);
}

static bool is_founder(const struct group *g, struct group_view own, int64_t now_ms) {
    struct tally t = count_since(g, now_ms - RECENT_MS);
    if (!is_everyone(g, t) || t.with_state) return false;
    FOR_EACH_ANSWER(a, g, 0) {
        if (member_of(g, a) < g->self ? !is_better_founder(own, a->report.view)
                                      : is_better_founder(a->report.view, own))
            return false;
    }
    return true;
}

/* ---- A nomination ---- */

void group_nominate(struct group *g, int64_t now_ms) {
    if (g->phase == GROUP_FOLLOWING) g->nominated_ms = now_ms;
}

static void canvass(struct group *g, struct group_view own, int64_t now_ms) {
    uint64_t term = MAX(MAX(g->promise.term, g->highest.term), own.position.term);
    promise_to(g, term + 1, g->self);
    g->phase = GROUP_CANVASSING;
    g->phase_ms = now_ms;
}

static void survey(struct group *g, struct group_view own, int64_t now_ms) {
    if (now_ms >= g->nominated_ms + GROUP_LAPSE_MS)
        g->nominated_ms = 0;
    else if (is_quorum(g, count_since(g, g->nominated_ms)))
        canvass(g, own, now_ms);
}

static void count_promises(struct group *g, struct group_view own, int64_t now_ms) {
    struct tally t = {0};
    g->best = g->self;
    g->goal = own.position;
    FOR_EACH_ANSWER(a, g, g->phase_ms) {
        struct promise promise = a->report.promise;
        if (promise.term != g->promise.term || promise.nominee != g->self) continue;
        count(&t, a);
        if (!promise.has_state || !position_is_before(g->goal, a->report.view.position)) continue;
        g->best = member_of(g, a);
        g->goal = a->report.view.position;
    }
    if (!is_quorum(g, t)) return;
    g->phase = GROUP_FETCHING;
    g->phase_ms = now_ms;
}

static void lead(struct group *g) {
    g->phase = GROUP_LEADING;
    g->promise.has_state = g->knows_term = true;
}

static void campaign(struct group *g, struct group_view own, int64_t now_ms) {
    if (now_ms >= g->phase_ms + GROUP_LAPSE_MS) g->phase = GROUP_FOLLOWING;
    if (g->phase == GROUP_CANVASSING) count_promises(g, own, now_ms);
    if (g->phase == GROUP_FETCHING && !position_is_before(own.position, g->goal)) lead(g);
}

void group_note_fetching(struct group *g, int64_t now_ms) {
    if (g->phase == GROUP_FETCHING) g->phase_ms = now_ms;
}

void group_force(struct group *g, uint64_t term) {
    promise_to(g, MAX(term, MAX(g->promise.term, g->highest.term) + 1), g->self);
    lead(g);
}

/* ---- Nominations that nobody else would make ---- */

/* The latest term is promised to this member, which has restarted or lapsed since. So the others
 * wait for it. Of two that wait for themselves in one term, the first in the group goes on. */
static void resume(struct group *g, struct group_view own, int64_t now_ms) {
    yield_to_highest(g);
    if (g->promise.nominee != g->self || !is_quorum(g, count_since(g, now_ms - RECENT_MS))) return;
    FOR_EACH_ANSWER(a, g, now_ms - RECENT_MS) {
        const struct report *other = &a->report;
        bool is_rival = other->promise.has_state && other->promise.term == g->promise.term &&
                        other->promise.nominee == member_of(g, a) && member_of(g, a) < g->self;
        if (other->phase != GROUP_FOLLOWING || other->view.is_linked || is_rival) return;
    }
    canvass(g, own, now_ms);
}

/* A member that has promised a later term cannot follow this one. If a majority still does once
 * that nomination has lapsed, the leader stays, under a new term. */
static void keep_leading(struct group *g, struct group_view own, int64_t now_ms) {
    if (g->highest.term <= g->promise.term) return;
    if (!own.is_linked)
        yield_to_highest(g);
    else if (now_ms >= g->highest_ms + GROUP_LAPSE_MS)
        canvass(g, own, now_ms);
}

void group_tick(struct group *g, struct group_view own, int64_t now_ms) {
    if (g->self == NOBODY) return;
    if (!g->knows_term) learn_term(g);
    if (g->phase == GROUP_LEADING)
        keep_leading(g, own, now_ms);
    else if (g->phase != GROUP_FOLLOWING)
        campaign(g, own, now_ms);
    else if (g->nominated_ms)
        survey(g, own, now_ms);
    else if (!g->promise.has_state && is_founder(g, own, now_ms))
        canvass(g, own, now_ms);
    else if (g->promise.has_state && g->promise.nominee == g->self)
        resume(g, own, now_ms);
}

/* ---- The log ---- */

void group_note_caught_up(struct group *g) {
    g->promise.has_state = true;
}

uint8_t group_source(const struct group *g) {
    if (g->phase == GROUP_FETCHING) return g->best;
    bool follows = g->phase == GROUP_FOLLOWING && g->self != NOBODY && g->knows_term &&
                   g->promise.term && g->promise.nominee != g->self && g->promise.nominee < g->size;
    return follows ? g->promise.nominee : NOBODY;
}

bool group_may_feed(const struct group *g, uint8_t member, struct report report) {
    if (report.promise.term != g->promise.term) return false;
    if (report.phase == GROUP_FETCHING) return g->promise.nominee == member;
    return g->phase == GROUP_LEADING;
}

bool group_find_commit(const struct group *g, const uint64_t *lsns_plus_one,
                       uint64_t term_first_lsn, uint64_t *lsn) {
    uint64_t reached = 0;
    for (unsigned i = 0; i < g->size; i++) {
        unsigned holders = 0;
        for (unsigned j = 0; j < g->size; j++) holders += lsns_plus_one[j] >= lsns_plus_one[i];
        if (holders >= group_majority(g)) reached = MAX(reached, lsns_plus_one[i]);
    }
    *lsn = reached - 1;
    return reached >= term_first_lsn;
}
