/* Sends replies and pushes. No byte leaves before the store's gate has reached the last write that
 * it could reveal. */
#pragma once

#include "tools/server/connection.h"

/* Call it after a commit, with no round under way. Sends what may leave, and for each connection
 * that was noted decides what comes next: to wait, resume or close. Of many subscribers it may
 * leave some noted, for the next call. */
void output_flush(struct server *s);
/* Nothing is logged while a script runs, so the gate may be stuck. When one is interrupted this
 * puts all output so far behind the gate; what follows, such as BUSY, reveals no data and is not.
 */
void output_hold_for_script(struct server *s);
/* For the reply that starts at `mark`, which reveals nothing after `lsn`. */
void output_hold_less(struct connection *c, size_t mark, uint64_t lsn);
/* For a socket that has room again. */
void output_resume(struct server *s, struct connection *c);
/* For a client that has just blocked: the reply that ends its wait is to be dropped. */
void output_mute_wake(struct connection *c);
