/* Removes what has expired: when a command opens it, and by sweeps so that it goes unread too.
 * Something expires once the time is past its deadline. Each removal is logged as a delete. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SWEEP_PERIOD_MS = 50 };

/* A sweep goes through the databases in turn, for what was due when it began. */
struct sweep {
    int64_t began_ms;
    uint32_t db;
    bool under_way;
};

struct engine;
struct key;

/* Deletes a key that is due, or else up to about `limit` parts of its value that are. */
void expiry_remove_due(struct engine *engine, struct key *key, size_t limit);
/* Does a slice of the sweep, and returns the time for the next. */
int64_t expiry_tick(struct engine *engine);
