/* Clients that wait for the server rather than for a key: in WAITAOF and in SHUTDOWN. */
#pragma once

#include "tools/server/connection.h"

/* Answers WAITAOF now, or when the wait is over. */
void waiting_for_sync(struct server *s, struct connection *c, struct sync_wait wait);
/* WAITAOF's reply as things stand. */
enum status waiting_reply_synced(const struct server *s, struct reply *reply, uint64_t lsn);
/* Ends a WAITAOF as its timeout would or, unless it is NULL, with the reply `error`. */
void waiting_interrupt(struct server *s, struct connection *c, const char *error);
/* Answers those who are due. Returns `wait_ms`, or less if a timeout comes sooner. */
int waiting_tick(struct server *s, int wait_ms);

/* SHUTDOWN has no reply unless it fails. */
void waiting_for_shutdown(struct server *s, struct connection *c);
void waiting_refuse_shutdown(struct server *s);
