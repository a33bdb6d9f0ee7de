/* The end of a value's life. Data stops counting towards `maxmemory` when it leaves the keyspace,
 * though another thread may free it, or a snapshot keep it, for much longer. Its size is estimated
 * at that moment, and the count is made exact again once it has been freed. */
#pragma once

#include "engine/core/state.h"
#include "engine/types/value.h"

/* Also makes its account this thread's. */
struct disposal *disposal_new(void);
void disposal_free(struct disposal *d); /* Work that is still pending may finish later. */

/* What a thread that works on the engine gives to data_charge_to. */
int64_t *disposal_account(struct disposal *d);
/* The bytes of data that are in the keyspace. */
size_t disposal_live_bytes(const struct disposal *d);
bool disposal_is_pending(const struct disposal *d);
size_t disposal_pending_values(const struct disposal *d);

/* Frees the value, on another thread if it is big. */
void dispose_value(struct engine *engine, struct value value);

/* dispose_value in two steps, for a value that is kept for a while. `bytes` is what disown_value
 * returned, and the value must not change in between. */
size_t disown_value(struct engine *engine, const struct value *value);
void dispose_disowned_value(struct engine *engine, struct value value, size_t bytes);

/* A database that has been taken out of the engine always goes in two steps. */
void disown_db(struct engine *engine, struct db *db);
void dispose_db(struct engine *engine, struct db *db);
