/* The end of an atomic unit: it gets its LSN, and each client that it gave output learns which
 * commit that output must wait for. */
#pragma once

#include "engine/client/client.h"

/* Returns what the unit shows. */
struct commit_point unit_end(struct engine *engine);
/* For a client that the unit under way has sent a message. It is woken when the unit ends. */
void unit_add_listener(struct client *client);
/* For a script that is interrupted: wakes those clients now, to wait for all that it has done. */
void unit_wake_listeners_early(struct engine *engine);
/* The last write that anything could reveal, that of an unfinished unit included. */
struct commit_point unit_latest_write(struct engine *engine);
