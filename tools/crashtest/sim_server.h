/* One life of the real server, event loop and all, on the world's disk and with simulated clients.
 *
 * Call sim_server_new, _open, _serve, perhaps _shut_down, and _close; then, once the disk has
 * restarted, _judge and _free. */
#pragma once

#include "server/config/config.h"
#include "tools/crashtest/world.h"

struct sim_server;

/* Borrows both, and draws the settings that only a server has into `config`. */
struct sim_server *sim_server_new(struct world *w, struct config *config);
void sim_server_free(struct sim_server *s); /* Accepts NULL. */

/* Sets the world's store if it succeeds, and may be tried again if not. */
MUST_USE enum status sim_server_open(struct sim_server *s, const struct platform *platform,
                                     struct error *err);
/* Takes turns for a while, or until the server dies. */
MUST_USE enum status sim_server_serve(struct sim_server *s, struct error *err);
/* As on SIGTERM. Returns whether the server ended cleanly. */
MUST_USE bool sim_server_shut_down(struct sim_server *s, enum store_final_checkpoint checkpoint);
void sim_server_close(struct sim_server *s);

/* Checks what the clients received against what the disk now holds. */
MUST_USE enum status sim_server_judge(struct sim_server *s, bool cache_was_lost, struct error *err);
