/* Who wrote each stretch of a log. Every start or promotion of a primary begins a *term*, so two
 * logs that have the same term at an LSN are equal up to there. No I/O here.
 *
 * Say A has terms 1 (from LSN 1) and 2 (from LSN 8), and B has only term 1, through LSN 9. They
 * part after LSN 7, their *fork*: B's LSNs 8 and 9 are not A's.
 *
 * A replica takes its primary's whole list before it has all the LSNs. It *holds* a term once it
 * has everything before that term, as if the term began with a record of no length. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum { TERM_LIMIT = 256 }; /* Older ones are forgotten. */

enum term_cause { TERM_START, TERM_PROMOTION, TERM_FORCE, TERM_CAUSES };

struct term {
    uint64_t number, id, first_lsn;
    enum term_cause cause;
};

/* All zeros is a log that no replica has ever had. */
struct terms {
    uint64_t lineage; /* the id of the very first term */
    size_t count;
    struct term items[TERM_LIMIT];
};

/* How far a log has come. The later term wins, and then the higher LSN. */
struct position {
    uint64_t term, lsn;
};

static inline bool position_is_before(struct position a, struct position b) {
    return a.term != b.term ? a.term < b.term : a.lsn < b.lsn;
}

/* All zeros if there is none. */
static inline struct term terms_last(const struct terms *t) {
    return t->count ? t->items[t->count - 1] : (struct term){0};
}

struct position terms_position(const struct terms *t, uint64_t lsn);
/* Forgets the terms that a log which ends before this one does not hold, and adds it. The first
 * term also stands for all that was written before. */
void terms_begin(struct terms *t, struct term term);
bool terms_equal(const struct terms *a, const struct terms *b);

struct fork {
    bool is_related;
    uint64_t lsn;         /* The logs are equal through here. */
    bool after_promotion; /* The other log has had one since they parted. */
    uint64_t forced_term; /* the number of its last forced one since then, or 0 */
};

struct fork terms_fork(const struct terms *own, uint64_t own_lsn, const struct terms *other,
                       uint64_t other_lsn);

void terms_encode(const struct terms *t, struct buffer *out);
void terms_decode(struct cursor *in, struct terms *t); /* Takes any bytes. */
