/* Knows what a recovery may produce: the state after some whole LSN, no earlier than was promised.
 * It sees only what a host of the store sees, and none of the files. */
#pragma once

#include "store/store.h"

/* All zeros is a new one. */
struct oracle {
    struct buffer history;  /* the state after each LSN, where it was seen */
    struct buffer releases; /* under everysec, those of the last second */
    uint64_t committed_lsn;
    uint64_t kill_floor, power_floor; /* the LSNs that must survive each */
    uint64_t vouched_floor;           /* the LSN up to which damage must be noticed as well */
    uint64_t earlier_synced_lsn, earlier_lsn;
};

void oracle_free(struct oracle *o);

/* Notes the state. Fails if it has changed while the LSN has not. */
MUST_USE enum status oracle_see_state(struct oracle *o, const struct engine *engine,
                                      struct error *err);
/* Notes what a store that is alive has promised by now. `relaxed_lsn` is committed as under
 * everysec, or 0. */
void oracle_see_promises(struct oracle *o, const struct store_info *info, uint64_t relaxed_lsn,
                         enum aof_policy policy, int64_t now_ms);
/* On a disk that refuses writes, HEAD cannot be brought up to date. */
void oracle_see_clean_shutdown(struct oracle *o, const struct store_info *info, bool can_write);
/* After a power cut or a failed sync, what was only in the page cache is no longer owed. */
void oracle_lose_cache(struct oracle *o);

/* Judges a store that has just opened, and takes its state as the new beginning. */
MUST_USE enum status oracle_judge(struct oracle *o, const struct store *store, bool was_damaged,
                                  struct error *err);
