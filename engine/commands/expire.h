/* Keys' deadlines, for the commands of other files that change them too. */
#pragma once

#include "engine/commands/argument.h"

extern const struct command expire_commands[];

/* Both are a whole change to a key that exists: made, logged and announced. */
void delete_and_log(struct call *call, struct key *key);
/* NO_DEADLINE removes the deadline, and one that has come deletes the key. Returns false if there
 * was none to remove. */
bool retime_and_log(struct call *call, struct key *key, int64_t deadline_ms);
