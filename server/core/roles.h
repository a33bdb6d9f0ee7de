/* What replication (server/replication) means for the event loop and its connections. */
#pragma once

#include "server/core/connection.h"

/* Before the data loads. */
void roles_open(struct server *s);
/* Hands the socket of the client that is running over to replication, which answers +OK. */
void roles_make_link(struct server *s, struct connection *c);
/* Between turns: replaces the data as replication wants it, and answers LOADING meanwhile. */
MUST_USE enum status roles_replace_data(struct server *s, struct error *err);

/* For the engine's listener. */
void roles_note_published(void *context, const struct call *call, bool to_shard);
