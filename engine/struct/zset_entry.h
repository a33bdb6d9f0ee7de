/* A member of a sorted set with its score, which is never NaN. */
#pragma once

#include "base/slice.h"

struct zset_entry {
    double score;
    struct slice member;
};

static inline bool zset_entry_precedes(struct zset_entry a, struct zset_entry b) {
    return a.score < b.score || (a.score == b.score && slice_compare(a.member, b.member) < 0);
}
