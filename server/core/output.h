/* Sends replies and pushes. No byte leaves before the store's gate has reached the last write that
 * it could reveal. */
#pragma once

#include "server/core/connection.h"

/* Call it after a commit, with no round under way. Sends what may leave, and for each connection
 * that was noted decides what comes next: to wait, resume or close. Of many subscribers it may
 * leave some noted, for the next call. */
void output_flush(struct server *s);
/* Call it when a script is interrupted. Output so far, such as a message that the script published,
 * waits for the script's own writes. Later output, such as BUSY, shows no data and waits for
 * nothing, since the log cannot advance until the script ends. */
void output_hold_for_script(struct server *s);
/* For the reply that starts at `mark`, which reveals nothing after `lsn`. */
void output_hold_less(struct connection *c, size_t mark, uint64_t lsn);
/* For a socket that has room again. */
void output_resume(struct server *s, struct connection *c);
/* For a client that has just blocked: the reply that ends its wait is to be dropped. */
void output_mute_wake(struct connection *c);
