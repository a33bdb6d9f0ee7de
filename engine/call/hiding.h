/* A replica removes nothing that is due, but waits for its primary to. Meanwhile its readers get a
 * view without what is due: no key at all, or a copy of a hash with only the fields that live. */
#pragma once

#include "engine/call/call.h"

/* For a key that has something due. A copy is good until the command ends. */
void hiding_apply(struct call *call, struct key *key);
/* Frees the copies. Not while a command runs. */
void hiding_release(struct engine *engine);
