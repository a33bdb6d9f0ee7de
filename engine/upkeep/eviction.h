/* Keeps the data within `maxmemory`. Nothing else counts: see base/data.h.
 *
 * Cold strings are packed first, and keys are evicted only when that is not enough. Each eviction
 * is logged as a delete. */
#pragma once

#include "engine/core/state.h"

struct eviction *eviction_new(void);
void eviction_free(struct eviction *e);

/* What an engine without keys counts as, so that a tiny limit refuses every write, as in Redis. */
#define EVICTION_EMPTY_BYTES (128 * KIB)

/* That and the bytes of data, which is what `maxmemory` is compared with. Takes constant time. */
size_t eviction_used_memory(const struct engine *engine);
/* Before a command that may grow the data, while `maxmemory` is set. Packs and evicts unless an
 * atomic unit is under way. Returns false if memory is over the limit and neither can help. */
bool eviction_make_room(struct engine *engine);
/* Between the commands or keys that are loaded, while `maxmemory` is set. Packs as much as it takes
 * to fit, and evicts nothing. */
void eviction_pack_while_loading(struct engine *engine);
/* How hard what a snapshot holds is pressing memory past the limit: 0 if that can be put up with,
 * otherwise 1 or more. Evicting would only add to it, so the host should give the snapshot more
 * time than the commands. */
size_t eviction_snapshot_pressure(const struct engine *engine);
/* Does a slice of the work, and returns the time for the next. A replica evicts nothing. */
int64_t eviction_tick(struct engine *engine);
