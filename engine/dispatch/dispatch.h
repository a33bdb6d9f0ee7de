/* Runs requests: finds the command, checks that it may run, runs it as one atomic unit and logs it.
 *
 * A host that has several requests at hand, of one client or many, prepares them together, so that
 * their cache misses overlap, and then runs each. */
#pragma once

#include "engine/call/call.h"
#include "engine/client/client.h"

enum { DISPATCH_BATCH = 64 };

struct request {
    struct client *client;
    const struct slice *argv; /* borrowed until the request has run */
    size_t argc;              /* at least 1 */

    /* Preparing fills these in. They stay right whatever runs in between. */
    const struct command *command; /* the subcommand, if there is one; NULL if unknown */
    const uint8_t *hashed_key;
    uint64_t key_hash;
};

/* Up to DISPATCH_BATCH requests. */
void dispatch_prepare(struct engine *engine, struct request *requests, size_t count);
/* Some requests would hold everyone up: one that must first remove a million due fields, say, or
 * COPY of a huge value. For a host that can make one client wait while it serves the others, this
 * does a slice of such work for a prepared request, and returns whether the request can now run
 * without a pause. Optional. */
bool dispatch_work_ahead(const struct request *request);
/* Adds one reply to the client's output, unless the client blocks; then serves the blocked clients
 * that the command has made ready. */
void dispatch_run(const struct request *request);
/* Both, for one request. */
void dispatch_one(struct client *client, const struct slice *argv, size_t argc);

/* The parts of the above, for transactions, scripts, replay and blocked clients. */

/* Sets `request->command` from its name. */
void dispatch_resolve(const struct engine *engine, struct request *request);
/* Hashes and prefetches for requests that have their command. `dbs[i]` is where request i runs. */
void dispatch_prefetch(struct request *requests, struct db *const *dbs, size_t count);
/* The same in two steps for a lone request, so that its host can work while the first is fetched.
 */
void dispatch_prefetch_bucket(struct request *request);
void dispatch_prefetch_entry(const struct request *request);
/* The error reply that refuses, for lack of disk or memory, commands with these flags that will log
 * about `size` bytes; or NULL. Outside an atomic unit it evicts keys first. */
const char *dispatch_admit(struct engine *engine, unsigned flags, size_t size);
/* Runs a checked request inside the current atomic unit, and logs it. Returns false if it failed.
 */
bool dispatch_invoke(const struct request *request, bool may_block);
/* Runs a checked and admitted request as an atomic unit of its own. */
void dispatch_unit(const struct request *request);
