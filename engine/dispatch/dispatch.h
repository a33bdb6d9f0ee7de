/* Runs requests: finds the command, checks that it may run, runs it as one atomic unit and logs it.
 *
 * A host that has several requests at hand, of one client or many, prepares them together, so that
 * their cache misses overlap, and then runs each. */
#pragma once

#include "engine/dispatch/admission.h"

enum { DISPATCH_BATCH = 64 };

/* For up to DISPATCH_BATCH requests that have their client, `argc` and `db_index`, and perhaps
 * their command. Their arguments lie one after another from `arguments` on. */
void dispatch_prepare(struct engine *engine, struct request *requests, size_t count,
                      const struct slice *arguments);
/* Some requests would hold everyone up: one that must first remove a million due fields, say, or
 * COPY of a huge value. For a host that can make one client wait while it serves the others, this
 * does a slice of such work for a prepared request, and returns whether the request can now run
 * without a pause. Optional. */
bool dispatch_work_ahead(const struct request *request);
/* Adds one reply to the client's output, unless the client blocks; then serves the blocked clients
 * that the command has made ready. */
void dispatch_run(const struct request *request);
/* Whether a prepared request of a known command would now be queued for EXEC. */
static inline bool dispatch_would_queue(const struct request *request) {
    return request->client->transaction.open && !(request->command->flags & CMD_NOT_QUEUED);
}
/* Prepares and runs one request. */
void dispatch_one(struct client *client, const struct slice *argv, size_t argc);

/* The parts of the above, for transactions, scripts, replay and blocked clients. */

/* Sets `request->command` from its name. */
void dispatch_resolve(const struct engine *engine, struct request *request);
/* Prefetches for a lone request in two steps, so that its host can work between them. */
void dispatch_prefetch_bucket(struct request *request);
void dispatch_prefetch_entry(const struct request *request);
/* The two halves of dispatch_run. Between atomic units, the second runs again the commands of the
 * blocked clients whose keys have changed, and returns whether there were such keys. */
void dispatch_run_alone(const struct request *request);
bool dispatch_serve_blocked(struct engine *engine);
/* Checks and runs one request of a transaction, inside the current atomic unit. `ticks` is
 * for the listener's `ran`. */
void dispatch_run_queued(const struct request *request, uint64_t *ticks);
/* Runs a checked request inside the current atomic unit, and logs it. Returns false if it failed.
 */
bool dispatch_invoke(const struct request *request, bool may_block);
bool dispatch_invoke_for_script(const struct request *request); /* which also has it timed */
/* Runs a checked and admitted request as an atomic unit of its own. */
void dispatch_unit(const struct request *request);
/* Around calls of dispatch_invoke that are to be one unit. */
void dispatch_begin_unit(struct client *client);
void dispatch_end_unit(struct client *client);
