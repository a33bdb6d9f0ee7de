/* Frees what is big on another thread, through the host, and knows whether that is still going on.
 */
#pragma once

#include "engine/engine.h"

struct disposal *disposal_new(void);
void disposal_free(struct disposal *d); /* Work that is still pending may finish later. */

void dispose_value(struct engine *engine, struct value value);
void dispose_db(struct engine *engine, struct db *db);

bool disposal_is_pending(const struct disposal *d);
/* Running totals, by estimate. The second moves whenever something has been freed whole. */
uint64_t disposal_handed_bytes(const struct disposal *d);
uint64_t disposal_freed_bytes(const struct disposal *d);
