#include "engine/struct/zset_pack.h"

#include <math.h>

enum { SCORE_TAG = 'd', SCORE_SIZE = 1 + sizeof(double) };

static struct element score_element(double score, uint8_t room[SCORE_SIZE]) {
    if (fabs(score) <= 0x1p62 && score == (double)(int64_t)score)
        return element_of_integer((int64_t)score);
    room[0] = SCORE_TAG;
    memcpy(room + 1, &score, sizeof score);
    return (struct element){.data = room, .size = SCORE_SIZE};
}

static double element_score(struct element e) {
    return element_is_integer(e) ? (double)e.integer : double_from_bits(load_le(e.data + 1, 8));
}

/* Returns the score of the member at `*at`, and moves `*at` to the next member. */
static inline double take_score(const struct listpack *lp, size_t *at) {
    *at = listpack_next(lp, *at);
    return element_score(listpack_take(lp, at));
}

struct zset_entry zset_pack_take(const struct listpack *lp, size_t *at,
                                 struct integer_text *digits) {
    struct slice member = element_text(listpack_get(lp, *at), digits);
    return (struct zset_entry){take_score(lp, at), member};
}

double zset_pack_score(const struct listpack *lp, size_t at) {
    return take_score(lp, &at);
}

size_t zset_pack_rank(const struct listpack *lp, size_t at) {
    size_t elements = 0;
    for (size_t place = LISTPACK_FIRST; place < at; place = listpack_next(lp, place)) elements++;
    return elements / 2;
}

size_t zset_pack_count_below_score(const struct listpack *lp, double score, bool or_equal) {
    size_t count = 0;
    for (size_t at = LISTPACK_FIRST; at < listpack_end(lp); count++) {
        double found = take_score(lp, &at);
        if (or_equal ? found > score : found >= score) break;
    }
    return count;
}

size_t zset_pack_count_below_member(const struct listpack *lp, struct slice member, bool or_equal) {
    struct integer_text digits;
    size_t count = 0, at = LISTPACK_FIRST;
    while (at < listpack_end(lp) &&
           slice_compare(zset_pack_take(lp, &at, &digits).member, member) < or_equal)
        count++;
    return count;
}

static bool precedes(const struct listpack *lp, size_t at, struct zset_entry entry) {
    struct integer_text digits;
    return zset_entry_precedes(zset_pack_take(lp, &at, &digits), entry);
}

/* The place of the first entry that does not precede `entry`. */
static size_t place_for(const struct listpack *lp, struct zset_entry entry) {
    size_t at = LISTPACK_FIRST, end = listpack_end(lp);
    /* Scores are often times, and then each belongs at the end. */
    if (at == end || precedes(lp, listpack_previous(lp, listpack_previous(lp, end)), entry))
        return end;
    for (size_t next = at;; at = next) {
        double score = take_score(lp, &next);
        if (score >= entry.score && !precedes(lp, at, entry)) return at;
    }
}

static void splice(struct listpack **lp, size_t at, size_t removed, struct zset_entry entry) {
    uint8_t room[SCORE_SIZE];
    const struct element pair[] = {element_of(entry.member), score_element(entry.score, room)};
    listpack_splice(lp, at, removed, pair, COUNT_OF(pair));
}

void zset_pack_put(struct listpack **lp, size_t old_at, struct zset_entry entry) {
    size_t at = place_for(*lp, entry);
    if (old_at) {
        size_t old_size = listpack_skip(*lp, old_at, 2) - old_at;
        if (at > old_at) at -= old_size;
        if (at != old_at) listpack_delete(lp, old_at, 2);
    }
    splice(lp, at, at == old_at ? 2 : 0, entry);
}

void zset_pack_append(struct listpack **lp, struct zset_entry entry) {
    splice(lp, listpack_end(*lp), 0, entry);
}

bool zset_pack_is_ordered(const struct listpack *lp) {

    struct integer_text digits[2];
    struct zset_entry last = {0};
    for (size_t at = LISTPACK_FIRST, i = 0; at < listpack_end(lp); i++) {
        struct element score = listpack_get(lp, listpack_next(lp, at));
        if (!element_is_integer(score) && (score.size != SCORE_SIZE || score.data[0] != SCORE_TAG))
            return false;
        struct zset_entry entry = zset_pack_take(lp, &at, &digits[i % 2]);
        if (isnan(entry.score) || (i > 0 && !zset_entry_precedes(last, entry))) return false;
        last = entry;
    }
    return true;
}
