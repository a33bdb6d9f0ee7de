/* A small sorted set: a listpack of member, score, member, score, in order.
 *
 * A whole score is an integer element, which turns -0 into 0 as Redis does. Any other is nine
 * bytes, 'd' and the little-endian double, so that no search parses text; Redis keeps text there.
 *
 * A place is that of a member's element. Everything takes linear time. */
#pragma once

#include "engine/struct/listpack.h"
#include "engine/struct/zset_entry.h"

/* Returns the entry at `*at`, and moves `*at` to the next. A member that is a number is written to
 * `digits`. */
struct zset_entry zset_pack_take(const struct listpack *lp, size_t *at,
                                 struct integer_text *digits);
double zset_pack_score(const struct listpack *lp, size_t at);
size_t zset_pack_rank(const struct listpack *lp, size_t at);

/* The length of the first run of lower scores or members; with `or_equal`, of no higher ones. */
size_t zset_pack_count_below_score(const struct listpack *lp, double score, bool or_equal);
size_t zset_pack_count_below_member(const struct listpack *lp, struct slice member, bool or_equal);

/* Puts an entry where it belongs. `old_at` is the place of its member, or 0 if that is new. */
void zset_pack_put(struct listpack **lp, size_t old_at, struct zset_entry entry);
/* Adds an entry that comes after all others. */
void zset_pack_append(struct listpack **lp, struct zset_entry entry);

/* Whether the pairs of an untrusted listpack are members and scores, in order. */
bool zset_pack_is_ordered(const struct listpack *lp);
