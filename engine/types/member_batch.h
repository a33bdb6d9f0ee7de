/* Members of a set or a sorted set on their way through others, for unions, intersections and
 * differences. Searching for many at once lets the cache misses overlap. All tables share one
 * secret, so one hash serves for each, and a table's members come in the order of the others'
 * buckets. A value with no object is an empty set, and a plain set's scores are all 1.
 *
 *   struct member_batch b;
 *   for (member_batch_open(&b, from); member_batch_next(&b);) use(b.members, b.count); */
#pragma once

#include "engine/struct/table_join.h"
#include "engine/types/set_value.h"

enum { MEMBER_BATCH = TABLE_JOIN_BATCH };

struct member_batch {
    size_t count;
    struct slice members[MEMBER_BATCH]; /* good until the next batch */
    double scores[MEMBER_BATCH];
    uint64_t hashes[MEMBER_BATCH]; /* after member_batch_aim */
    bool hashed;

    const struct value *from;
    struct set_iterator at; /* for a sorted set too */
    struct table_join join; /* if it has tables */
    struct integer_text digits[MEMBER_BATCH];
};

/* `from` must not change while it is read. */
void member_batch_open(struct member_batch *b, const struct value *from);
/* Call next to offer that only members of `other` be read. Returns whether that will be so, which
 * is where it is quicker than sifting. */
bool member_batch_join(struct member_batch *b, const struct value *other);
MUST_USE bool member_batch_next(struct member_batch *b); /* False at the end. */

/* Hashes the members, and starts fetching what a search for each in the table will read. */
void member_batch_aim(struct member_batch *b, const struct table *t);
/* Keeps the members that are in `other`, or those that are not. Unless `scores_there` is NULL, it
 * gets the score in `other` of each that is kept. */
void member_batch_sift(struct member_batch *b, const struct value *other, bool wanted_there,
                       double *scores_there);
