/* Counts and bytes by name, in bounded memory, for finding the most frequent names.
 *
 * It is exact up to TALLY_CAPACITY names. Then it forgets the rarer half, and a name that comes
 * afterwards may have been seen before, at most as often as the most frequent one forgotten. */
#pragma once

#include "base/random.h"
#include "base/text.h"
#include "tools/inspect/figures/sketch.h"
#include "tools/inspect/source/change.h"

enum { TALLY_CAPACITY = 1 << 14 };

/* As much of a key or other name as a table shows. */
struct label {
    uint32_t db, size;
    uint8_t start[TEXT_BRIEF_BYTES];
};

static inline struct slice label_start(const struct label *l) {
    return slice_make(l->start, MIN(l->size, sizeof l->start));
}

struct tally_row {
    uint64_t hash;
    uint64_t count, bytes; /* lower bounds, unless `missed` is 0 */
    uint64_t missed;       /* the true count is at most this much higher */
    struct label label;
};

struct tally {
    struct sketch rows;
    uint64_t forgotten; /* no name without a row came more often */
    struct random random;
};

struct tally tally_make(void);
void tally_free(struct tally *t);
void tally_add(struct tally *t, uint32_t db, struct slice name, uint64_t bytes);
/* Puts the most frequent rows first, and returns them. No more may be added afterwards. */
const struct tally_row *tally_rank(struct tally *t);

/* The biggest values, one for each key. All zeros but for `capacity` is an empty list. */
struct top_k {
    size_t capacity;
    struct buffer entries; /* of struct top_entry, biggest first */
};

struct top_entry {
    uint64_t hash, size_bytes, lsn;
    const char *kind; /* the command or the type */
    struct label label;
};

void top_k_offer(struct top_k *p, uint32_t db, struct slice key, uint64_t size_bytes,
                 const char *kind, uint64_t lsn);
