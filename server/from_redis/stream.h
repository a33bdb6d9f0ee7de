/* Applies a Redis's stream of replication to an engine, with no I/O. The commands go through the
 * same prefetching and handlers as a client's, and are logged with the primary as their author.
 * They see what is due as alive, and no limit of size or memory holds for them.
 *
 * A transaction is one unit, and begins only when all of it has come. */
#pragma once

#include "base/error.h"
#include "base/observer.h"
#include "server/from_redis/position.h"

struct redis_stream_options {
    struct engine *engine;       /* between units at every call */
    struct redis_position start; /* of the engine's data */
    const char *address;         /* the primary's, for the log; copied */
    bool skip_unsupported;       /* A command that cannot be applied is only warned of. */
    struct observer observer;
};

struct redis_stream;

struct redis_stream *redis_stream_new(const struct redis_stream_options *options);
void redis_stream_free(struct redis_stream *s); /* Accepts NULL. */

/* Takes all whole units off the front of `input`, which may be anything, and notes the new position
 * in the engine. The next input must start with what is left.
 *   STATUS_FULL     the log has no room, and nothing was taken
 *   STATUS_INVALID  final: a command cannot be applied, or the bytes are no command */
MUST_USE enum status redis_stream_apply(struct redis_stream *s, struct slice *input,
                                        struct error *err);

const struct redis_position *redis_stream_position(const struct redis_stream *s);
/* The offset just after the last REPLCONF GETACK, or 0. */
uint64_t redis_stream_asked_offset(const struct redis_stream *s);
