/* What the files of sorted-set and GEO commands share. */
#pragma once

#include "engine/call/call.h"
#include "engine/types/zset_value.h"

extern const struct command zset_range_commands[], zset_pop_commands[], zset_algebra_commands[];

/* How to give members: as one array, but for the last. */
enum zset_form {
    ZSET_MEMBERS,
    ZSET_WITH_SCORES, /* each followed by its score; in RESP3 the two make an array */
    ZSET_PAIRS,       /* the two make an array in RESP2 too */
    ZSET_LOOSE,       /* each followed by its score, with no array around any */
};

/* Replies with all that the iterator has left. */
enum status reply_zset_entries(struct reply *r, struct zset_iterator *it, enum zset_form form);

/* Like key_read, but a key that does not exist gets an empty set as its value. */
MUST_USE bool zset_read(struct call *call, struct slice name, struct key *key);

/* What ZADD, ZINCRBY and GEOADD ask for. */
struct zset_addition {
    bool only_new, only_existing, only_greater, only_less;
    bool count_changed, increment;
    size_t first;      /* where in argv the entries start */
    size_t score_args; /* how many arguments before each member make its score */
    bool (*parse_score)(struct call *call, const struct slice *args, double *score);
};

/* Adds the entries that fill the rest of argv, at least one, to argv[1], and replies. */
enum status zset_add_command(struct call *call, const struct zset_addition *addition);

/* The steps of a prefetch hook that reach a member; with `ranked`, also its place in the order. */
bool zset_prefetch_member(struct prefetch *p, struct slice member, bool ranked);
/* The hook for a command that reads the score of argv[2]. */
bool zset_prefetch_score(struct prefetch *p);
/* Starts fetching a listpack, or the part of a tree where the score in `text` belongs. */
void zset_prefetch_place(const struct value *zset, struct slice text);

#define PREFETCH_ZSET(hook) .prefetch = (hook), .prefetch_type = TYPE_ZSET
