/* Rebuilds what can be trusted from a damaged folder: the best checkpoint, or the intact part of
 * one, and every sound frame after it on both sides of each gap. */
#pragma once

#include "recovery/rescue/record_list.h"
#include "recovery/rescue/taint.h"

struct salvage {
    bool scavenged;      /* the start is the intact part of a damaged checkpoint */
    uint64_t keys_lost;  /* from that checkpoint */
    bool libraries_lost; /* from it too, if it had any */
    struct history log;  /* after the start; its gaps are what was lost */
    uint64_t lsns_lost;
    struct record_list failed; /* that no longer apply */
    /* Of struct db_key, good until the recovery or this is freed: see taint.h. */
    struct buffer named_keys, unsure_keys;
    struct taint taint;
};

/* `r` is as for recovery_run, and ends up with the engine. `s` is all zeros. */
MUST_USE enum status salvage_run(struct recovery *r, struct salvage *s, struct error *err);
void salvage_free(struct salvage *s);
