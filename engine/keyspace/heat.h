/* Tells the large strings that are in use from those that are not, and remembers where to find the
 * ones that packing.h has work on. An entry's access bits would not do: what they mean depends on
 * the policy, and under LRU a string that was only written looks as new as one that is read often.
 *
 * Each use adds 1 to a string's *heat*, and each *period* halves it. A period is no span of time:
 * it ends when large strings of half of `maxmemory` have been used or stored. So however fast the
 * clients are, the heat of all strings times their sizes stays under about the limit, and only a
 * small part of the data can be hot. */
#pragma once

#include "engine/core/state.h"
#include "engine/keyspace/db.h"

/* The positions in a table (table.h) are cut into this many ranges, the same in every database. */
enum { HEAT_RANGE_COUNT = 1 << 16 };

/* A set of ranges. It has a fixed size, and needs no word of keys that have gone. */
struct range_set {
    uint64_t words[HEAT_RANGE_COUNT / 64];
    size_t count;
    size_t next_word; /* Ranges are taken in turn, so none waits for ever. */
};

void range_set_add(struct range_set *set, uint64_t hash);
/* Removes a range from a set that is not empty, and gives its positions. */
void range_set_take(struct range_set *set, uint64_t *from, uint64_t *to);

struct heat {
    /* The ranges that may have: */
    struct range_set to_pack;   /* a plain string that has not been looked at */
    struct range_set postponed; /* one to look at again in the next period */
    struct range_set to_unpack; /* a packed string that has turned hot */
    uint32_t period;
    size_t period_bytes; /* used or stored so far */
};

/* Each takes an entry for which entry_has_notes holds. Between the two heats a string stays as it
 * is, so that it does not go back and forth. */
bool heat_keeps_plain(const struct heat *heat, const struct entry *e);
bool heat_calls_for_unpacking(const struct heat *heat, const struct entry *e);
void heat_note_use(struct engine *engine, const struct key *key);
void heat_note_change(struct engine *engine, const struct key *key);

/* For keys that came without heat_note_change. */
void heat_note_loading(struct heat *heat);
/* Makes every string cold. */
void heat_cool_all(struct heat *heat);
