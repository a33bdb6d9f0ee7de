/* The link to a replica that speaks only Redis's protocol: a Redis, a Valkey or a tool. It is a
 * struct replica like any other, and feed.c passes its turns on to these. No write waits for it. */
#pragma once

#include "server/replication/state.h"

/* Takes in what has been received. */
void redis_feed_hear(struct replication *r, struct replica *p);
int redis_feed_send(struct replication *r, struct replica *p, int wait_ms);
/* Gives the reason as an error reply, unless something else has been answered already. */
void redis_feed_explain(struct replica *p, const char *reason);
/* For when the link is removed. Keeps what the replica needs to resume. */
void redis_feed_end(struct replication *r, struct replica *p);
/* Drops all that was kept. */
void redis_feed_forget_all(struct replication *r);
