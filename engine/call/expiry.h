/* Removes what has expired: when a command opens it, and by sweeps so that it goes unread too.
 * Something expires once the time is past its deadline. Each removal is logged as a delete. */
#pragma once

#include "engine/types/value.h"

enum { SWEEP_PERIOD_MS = 50, EXPIRY_PARTS_AT_ONCE = 1024 };

/* A sweep goes through the databases in turn, for what was due when it began. */
struct sweep {
    int64_t began_ms;
    uint32_t db;
    bool under_way;
};

struct engine;
struct key;

static inline bool expiry_has_timed_parts(const struct value *v) {
    return value_type(v)->deadline_ms && value_type(v)->deadline_ms(v) != NO_DEADLINE;
}

/* Deletes a key that is due, or else up to about `limit` parts of its value that are. */
void expiry_remove_due(struct engine *engine, struct key *key, size_t limit);
/* Does a slice of the sweep, and returns the time for the next. */
int64_t expiry_tick(struct engine *engine);
