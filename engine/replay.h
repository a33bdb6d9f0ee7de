/* Runs logged records again, through the handlers that made them. */
#pragma once

#include "base/error.h"
#include "engine/engine.h"

/* For tools that replay only part of a log. Each function may be NULL. */
struct replay_filter {
    void *context;
    /* Whether to run the record. It is asked some records ahead of the one that is running. */
    bool (*accept)(void *context, const struct record *record);
    /* The record gave this error reply and changed nothing. Returns whether to go on. */
    bool (*failed)(void *context, const struct record *record, struct slice reply);
};

/* While a replay exists nothing expires, no limit applies and nothing is logged. */
struct replay;

struct replay *replay_begin(struct engine *engine, struct replay_filter filter);
/* Applies one frame's payload and moves `effects.lsn` to its last unit. After a failure the engine
 * may hold part of a unit. STATUS_INVALID means that `databases` is too low. */
MUST_USE enum status replay_payload(struct replay *r, struct slice payload, uint64_t first_lsn,
                                    uint32_t unit_count, struct error *err);
/* Applies one record, whatever the filter's `accept` says, and leaves `effects.lsn` alone. */
MUST_USE enum status replay_record(struct replay *r, const struct record *record,
                                   struct error *err);
void replay_end(struct replay *r); /* Accepts NULL. */
