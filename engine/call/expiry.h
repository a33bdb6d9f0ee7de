/* Removes what has expired, when a command opens it or a sweep (upkeep/sweep.h) finds it.
 * Something expires once the time is past its deadline. Each removal is logged as a delete. */
#pragma once

#include "engine/types/value.h"

struct engine;
struct key;

/* Deletes a key that is due, or else up to about `limit` parts of its value that are. */
void expiry_remove_due(struct engine *engine, struct key *key, size_t limit);
