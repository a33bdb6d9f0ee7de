/* Clients that wait for the server rather than for a key: in WAIT, WAITAOF and SHUTDOWN, and for
 * the end of a pause (struct pause). */
#pragma once

#include "engine/dispatch/dispatch.h"
#include "server/core/connection.h"

/* WAIT, for the engine's listener. */
bool waiting_for_replicas(struct call *call, int64_t count, int64_t deadline_ms);
/* Answers WAIT or WAITAOF now, or when the wait is over. */
void waiting_for_sync(struct server *s, struct connection *c, struct server_wait wait);
/* Their reply as things stand. */
enum status waiting_reply_synced(const struct server *s, struct reply *reply,
                                 const struct server_wait *wait);
/* Ends either as its timeout would or, unless it is NULL, with the reply `error`. */
void waiting_interrupt(struct server *s, struct connection *c, const char *error);
/* While the engine is paused: has the client wait, and returns true, unless the request may run. */
bool waiting_out_pause(struct server *s, const struct request *request);
/* Answers those who are due. Returns `wait_ms`, or less if a timeout comes sooner. */
int waiting_tick(struct server *s, int wait_ms);

/* SHUTDOWN has no reply unless it fails. */
void waiting_for_shutdown(struct server *s, struct connection *c);
void waiting_refuse_shutdown(struct server *s);
