/* The memory that connections hold. It never counts toward `maxmemory`, and has two bounds of its
 * own:
 *
 *   counted  requests that have not run, replies that have not left, subscriptions and watches.
 *            Past `maxmemory-clients`, the connections that hold the most are closed.
 *   kept     output buffers that were emptied, and are kept for the next reply. Past a fixed
 *            budget for all connections together, they are freed instead. */
#pragma once

#include "server/core/connection.h"

/* All that it has allocated, in use or not. */
size_t client_memory_of(const struct connection *c);

/* Brings the connection's share of the counted bytes up to date. */
static inline void client_memory_count(struct server *s, struct connection *c) {
    const struct client *client = &c->client;
    size_t bytes = c->input.size + reply_size(&client->reply) + client->transaction.queued.size +
                   client->membership_bytes;
    if (c->no_evict) bytes = 0;
    s->client_memory.counted_bytes += bytes - c->counted_bytes;
    c->counted_bytes = bytes;
}

/* Counts the noted connections, and closes any that must go. Not while a round is under way. */
void client_memory_enforce(struct server *s);

/* Each empties an output buffer that has all been sent. The first keeps it if the budget allows. */
void client_memory_reset_output(struct server *s, struct connection *c);
void client_memory_free_output(struct server *s, struct connection *c);
/* For a connection that is being closed. */
void client_memory_forget(struct server *s, struct connection *c);
