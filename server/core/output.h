/* Sends replies and pushes. No byte leaves before the last write that it could reveal is
 * committed. */
#pragma once

#include "server/core/connection.h"

/* Call it after a commit, with no round under way. Sends what may leave, and for each connection
 * in `pending_write` decides what comes next: to wait, resume or close. Of many subscribers it may
 * leave some there, for the next call. */
void output_flush(struct server *s);
/* Keeps `held` and its count. */
void output_set_held(struct server *s, struct connection *c, bool is_held);
/* For a socket that has room again. */
void output_resume(struct server *s, struct connection *c);
/* For a client that has just blocked: the reply that ends its wait is to be dropped. */
void output_mute_wake(struct connection *c);
