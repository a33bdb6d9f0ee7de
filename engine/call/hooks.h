/* Where the rest of the engine hears that a key was looked up or changed. Anything that has to
 * follow keys belongs in these, and nowhere in the commands. Only key.c and databases.c call them.
 */
#pragma once

#include "engine/call/call.h"

/* After each lookup, found or not, and before the command sees the result, which may change. */
void hook_key_read(struct call *call, struct key *key);
/* After each change. One that `is_quiet` neither breaks a WATCH nor wakes a blocked client. */
void hook_key_changed(struct call *call, const struct key *key, bool is_quiet);
/* Before all the keys of `db` leave or enter database `index`. */
void hook_db_changed(struct engine *engine, uint32_t index, const struct db *db);
