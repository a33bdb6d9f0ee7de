/* Which keys exist as a log is read, and when each was last set, to tell overwriting from creating.
 * Memory is bounded: past half a million keys, one that it does not know may exist. */
#pragma once

#include "tools/inspect/figures/sketch.h"
#include "tools/inspect/source/change.h"

enum { KEY_AGES_DATABASES = 256 }; /* In a later one, any key may exist. */

struct key_ages {
    struct sketch keys;
    uint64_t spaces[KEY_AGES_DATABASES], last_space; /* for hashing; a flush takes a new one */
    bool is_complete; /* It knows of every key. The owner clears this if it has not told of some. */
};

#define KEY_ABSENT UINT64_MAX

struct key_ages key_ages_make(void);
void key_ages_free(struct key_ages *a);

/* Notes what a command with this LSN did to the key. Returns when the key was made or last replaced
 * before that: an LSN, 0 if that is not known, or KEY_ABSENT. */
uint64_t key_ages_touch(struct key_ages *a, const struct touch *touch, uint64_t lsn);
/* For a flush or a swap. */
void key_ages_wipe(struct key_ages *a, const struct footprint *f);
