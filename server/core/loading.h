/* Answers clients while the data loads.
 *
 * The thread that opens the store is busy with that, so meanwhile a worker runs the event loop, on
 * an empty store that refuses data commands with LOADING. In the end the connections move to the
 * real store, with their subscriptions and transactions and whatever CONFIG SET has changed.
 *
 * From the first loading_report until loading_end, `struct server` belongs to the worker. */
#pragma once

#include "server/core/server.h"

/* Gives the server the empty store, and sets `loading`. Any store that it had loses its clients,
 * and is the caller's to close. */
MUST_USE enum status loading_begin(struct server *s, struct error *err);
/* For the thread that loads. The first call, which means that the folder is locked, writes the pid
 * file and opens the Unix socket; its total is that of all the steps to come. */
void loading_report(struct loading *l, const struct progress *progress);
/* What that thread logs with, since CONFIG SET can change the server's own logger. */
const struct logger *loading_logger(const struct loading *l);
/* Takes over `loaded`, which is NULL if the load has failed. */
MUST_USE enum status loading_end(struct server *s, struct store *loaded, struct error *err);

/* Over all steps of the load. `total_bytes` is known from the start for cairn's own files, and
 * grows with each further step, such as those of a take-over. */
struct progress loading_progress(struct loading *l);
