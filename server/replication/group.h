/* Who may be the primary of a `replica-group`: the view change of Viewstamped Replication, as a
 * state machine with no I/O. Sentinel or an operator nominates; nothing here detects a failure.
 *
 *   survey    The nominee asks everyone how they stand. Without a quorum it has changed nothing.
 *   canvass   It asks them to promise a higher term. Each then stops helping the old primary.
 *   fetch     If one of them has a later log than its own, it takes that.
 *   lead      It begins its term, and serves once a majority holds that.
 *
 * A committed write is on a majority, which shares a member with the quorum that promises. That
 * member's log is frozen when it reports it, so the latest log of the quorum has the write.
 *
 * A member with an empty folder may have forgotten a promise or a write. It follows nobody until it
 * has learned the term from the others, and counts for nothing until it has caught up.
 *
 * After each call the host makes `promise` durable, along with its log, and has its links fit
 * group_source and `phase`. Only then may it report, acknowledge or ask anything. */
#pragma once

#include "recovery/role/role_file.h"
#include "server/config/replication_settings.h"

enum { NOBODY = 255, GROUP_LAPSE_MS = 2000 };

enum group_phase { GROUP_FOLLOWING, GROUP_CANVASSING, GROUP_FETCHING, GROUP_LEADING, GROUP_PHASES };

/* What the host knows of this member. */
struct group_view {
    struct position position;
    bool is_linked;     /* It has heard from its primary lately, or as one from a majority. */
    bool wants_to_lead; /* It is configured as a primary, which matters when a group is founded. */
};

/* How a member stands. Asking tells it too; one that is canvassing asks for a promise. */
struct report {
    struct promise promise;
    enum group_phase phase;
    struct group_view view;
};

struct group {
    uint8_t size, self; /* Until the host has found and set `self`, it is NOBODY. */
    struct promise promise;
    enum group_phase phase;
    bool knows_term;

    struct group_answer {
        struct report report;
        int64_t asked_ms; /* 0 before the first */
    } answers[GROUP_SIZE_MAX];
    struct promise highest; /* that anyone has reported */
    int64_t highest_ms;     /* when it was first heard of */

    int64_t started_ms;
    int64_t nominated_ms; /* when the survey began; 0 if there is none */
    int64_t phase_ms;     /* when the canvass began, or the fetch last moved */
    uint8_t best;         /* whose log is being fetched */
    struct position goal; /* where that ends */
};

void group_init(struct group *g, uint8_t size, struct promise promise, int64_t now_ms);

void group_hear_question(struct group *g, uint8_t from, struct report report, int64_t now_ms);
void group_hear_answer(struct group *g, uint8_t from, struct group_answer answer, int64_t now_ms);
void group_tick(struct group *g, struct group_view own, int64_t now_ms);

/* Only for a member that has state. */
void group_nominate(struct group *g, int64_t now_ms);
/* Leads at once, without asking anyone. */
void group_force(struct group *g, uint64_t term);
void group_note_fetching(struct group *g, int64_t now_ms);
/* It has all that its primary had when they met, synced. */
void group_note_caught_up(struct group *g);

/* Whose log it is to take, or NOBODY. */
uint8_t group_source(const struct group *g);
/* Whether that member may have this one's log. */
bool group_may_feed(const struct group *g, uint8_t member, struct report report);
/* The highest LSN that a majority has, given each member's or 0. Returns false while that is short
 * of the leader's own term, since writes of earlier terms could still be dropped until then. */
MUST_USE bool group_find_commit(const struct group *g, const uint64_t *lsns_plus_one,
                                uint64_t term_first_lsn, uint64_t *lsn);

static inline unsigned group_majority(const struct group *g) {
    return g->size / 2U + 1;
}
