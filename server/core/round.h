/* A round reads from several connections into one shared buffer, parses their requests in place,
 * and runs them in batches that span connections, so that even clients without a pipeline have
 * their cache misses overlap. One log write then serves the whole round.
 *
 * Requests are parsed ahead of running. If a connection turns out unable to go on, because it has
 * blocked or its replies have piled up, it is paused: its input is wound back to the first request
 * that has not run, and kept in the connection until output_flush finds that it may resume. */
#pragma once

#include "server/core/connection.h"

struct round *round_new(struct server *s);
void round_free(struct round *r); /* Accepts NULL. */

/* Takes a connection's requests, after reading its socket if `readable`. Some may not have run
 * until round_finish. The round must not be full. */
void round_serve(struct round *r, struct connection *c, bool readable);
/* Whether it is time to finish it and send its replies. */
bool round_is_full(const struct round *r);
/* Runs what is left, and starts a new round. */
void round_finish(struct round *r);
/* From inside a long request: pauses and lets go of every connection but that request's, so that
 * another round can serve them. */
void round_yield(struct round *r);
/* Only while one of its requests is running. */
const struct request *round_running_request(const struct round *r);
