/* Turns the log's records into the commands that a Redis or Valkey takes from its primary. No I/O.
 * The same records from the same state give the same bytes, on which a partial resync relies.
 *
 * A record is already a command with a fixed effect, so most go as they are. For a release that
 * lacks one, an equivalent goes if the record alone says what that is. */
#pragma once

#include "engine/core/effects.h"
#include "engine/engine.h"
#include "server/to_redis/release.h"

enum { NO_DB_SELECTED = -1 };

/* Set the first three, and leave the rest zero. */
struct translator {
    const struct engine *engine; /* for its commands' names; the data is not looked at */
    struct release release;
    int32_t db;

    bool is_in_transaction;
    bool has_left_out_producers;
};

/* Fails if the release has no way to do the same, and the stream cannot go on. */
MUST_USE enum status translate_record(struct translator *t, const struct record *record,
                                      struct buffer *out, struct error *err);
