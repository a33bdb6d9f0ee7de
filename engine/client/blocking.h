/* Clients that wait for keys: see call_block. */
#pragma once

#include "engine/client/client.h"

struct blocking *blocking_new(const struct engine *engine);
void blocking_free(struct blocking *b);
size_t blocking_key_count(const struct blocking *b);

/* Notes that a key, or any key of a database, has changed. */
void blocking_signal(struct blocking *b, uint32_t db, struct slice key);
void blocking_signal_db(struct blocking *b, uint32_t db);
/* Between atomic units: runs again the commands of those who wait for the keys that were noted. */
void blocking_serve(struct engine *engine);
/* Times out those who are due, and returns the Unix time at which to call again. */
int64_t blocking_tick(struct engine *engine);

/* Ends a client's wait as a timeout would or, unless it is NULL, with the reply `error`. */
void blocking_interrupt(struct client *client, const char *error);
/* Ends it, if there is one, with no reply. */
void blocking_cancel(struct client *client);
