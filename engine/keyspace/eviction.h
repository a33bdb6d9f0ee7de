/* Keeps memory within `maxmemory`.
 *
 * The memory that counts is the process's live heap, less what a checkpoint and the pending log
 * hold. Victims are the worst of a window that moves through the table, so sampling reads memory
 * in order. Each eviction is logged as a delete. */
#pragma once

#include "engine/engine.h"

struct eviction *eviction_new(void);
void eviction_free(struct eviction *e);

/* What `maxmemory` is compared with, measured afresh. */
size_t eviction_used_memory(const struct engine *engine);
/* Before a command that may grow the data, while `maxmemory` is set. Evicts unless an atomic unit
 * is under way. Returns false if memory is over the limit with nothing left to evict. */
bool eviction_make_room(struct engine *engine);
/* For a host that runs the engine on several threads in turn, as one takes over: `balance` is what
 * mem_thread_balance gave on the last as it let go. */
void eviction_take_over(struct engine *engine, int64_t balance);
/* How hard what a snapshot holds is pressing memory past the limit: 0 if that can be put up with,
 * otherwise 1 or more. Evicting would only add to it, so the host should give the snapshot more
 * time than the commands. */
size_t eviction_snapshot_pressure(const struct engine *engine);
/* Does a slice of eviction, and returns the time for the next. */
int64_t eviction_tick(struct engine *engine);
