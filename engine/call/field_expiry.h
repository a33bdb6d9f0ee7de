/* Removes the fields of a hash whose deadlines have passed, and logs that. */
#pragma once

#include "engine/call/call.h"

/* Up to about `limit` fields, from a key that is open for editing. Unless it met the limit, none is
 * due afterwards. */
void field_expiry_remove_due(struct call *call, struct key *key, size_t limit);
/* Those of the `count` named fields that are due at the engine's time. */
void field_expiry_remove_named(struct engine *engine, struct key *key, const struct slice *names,
                               size_t count);
