/* Knows how far back a folder's history must reach, and rebuilds the data from there. */
#pragma once

#include "store/store.h"

struct world;

/* All zeros is a new one. */
struct history_oracle {
    struct buffer moments; /* when the LSN was seen to move */
    uint64_t lsn, logged_lsn, flushes;
    int64_t time_ms, latest_ms;

    bool is_excused;      /* Since the last start the room was short, or the log or history off. */
    uint64_t excused_lsn; /* History before this was lost with such an excuse. */
    bool has_met_damage;  /* which may have spoilt a base that no start reads */
    bool has_flush;
    uint64_t unflushed_lsn, flushed_lsn; /* shortly before and after the last one */
};

void history_oracle_free(struct history_oracle *o);
/* Call it after each call into a store that is open. */
void history_oracle_observe(struct world *w);
/* Judges a store that has just opened, after the oracle of its data has. */
MUST_USE enum status history_oracle_judge(struct world *w, struct error *err);
