/* COPY of a big value, made a slice at a time before the command runs, while others are served.
 *
 * Clients that would change the source wait meanwhile. If it changes all the same, as by expiry or
 * a script's undeclared key, the copy is thrown away. An engine makes one copy at a time. */
#pragma once

#include "engine/core/state.h"
#include "engine/types/value.h"

/* Does a slice for `owner`, and returns whether no more is worth doing. `begun` counts how often it
 * has started afresh, and is 0 at first. */
bool sliced_copy_work(struct engine *engine, const struct client *owner, struct value source,
                      unsigned *begun);
/* A copy of `source`: the one that is ready, or else one made now. */
struct value sliced_copy_finish(struct engine *engine, const struct value *source);
/* Whether `client` should wait before it changes this value. */
bool sliced_copy_holds(const struct engine *engine, const struct client *client,
                       struct value value);

/* Each throws away the copy: if there is one; if it is `owner`'s; if its owner has stopped asking
 * for it; and if its source is `value`, which is about to change or go. */
void sliced_copy_cancel(struct engine *engine);
void sliced_copy_release(struct engine *engine, const struct client *owner);
void sliced_copy_tick(struct engine *engine);
void sliced_copy_cancel_if_of(struct engine *engine, const struct value *value);

static inline void sliced_copy_note_change(struct engine *engine, const struct value *value) {
    if (UNLIKELY(engine->copy)) sliced_copy_cancel_if_of(engine, value);
}
