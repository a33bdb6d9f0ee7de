/* What it takes to run the commands that a Redis has recorded, in its AOF or for its replicas. */
#pragma once

#include "base/integer.h"
#include "engine/dispatch/request.h"

/* Sets `request->command`. Redis records a command under the name that its client gave, and those
 * that it makes itself under their first names, so both count whatever `rename-command` says. */
void redis_command_resolve(const struct engine *engine, struct request *request);

/* Start from all zeros, and free `argv` at the end. */
struct redis_mending {
    struct buffer argv;
    struct integer_text digits;
};

/* Rewrites the few records that would not do here what they did in Redis. The request is of a known
 * command and of the right arity. Its new arguments are good until the next call. */
void redis_command_mend(struct redis_mending *m, struct request *request);

/* The error that is all of the client's output, or nothing if that is no error. */
struct slice redis_command_error(const struct client *client);
/* Replaces `text` with "the command X key, which fails with ...", fit to print, and returns it. */
const char *redis_command_describe(const struct request *request, struct slice error,
                                   struct buffer *text);
