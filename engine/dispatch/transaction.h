/* The commands that a client queues between MULTI and EXEC. */
#pragma once

#include "engine/dispatch/dispatch.h"

#define TRANSACTION_SIZE_MAX GIB /* of the queued arguments together */

/* Copies a checked request. Returns false if that would pass the limit. */
MUST_USE bool transaction_queue(const struct request *request);
/* Runs the queue inside the current atomic unit, with a reply for each command. */
void transaction_run(struct client *client);
/* The command and count of the next request in a queue. It appends the arguments, as slices. */
struct request transaction_read(struct cursor *queued, struct buffer *arguments);

/* The command's flags, with CMD_DENY_OOM for a script that would be refused over `maxmemory`: it
 * must stop the whole transaction, and not fail in the middle of it. */
unsigned transaction_flags_of(const struct request *request);
