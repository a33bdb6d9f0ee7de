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

/* Discards the copy under way, if there is one. */
void sliced_copy_cancel(struct engine *engine);
/* Discards the copy if `owner` began it. */
void sliced_copy_release(struct engine *engine, const struct client *owner);
/* Discards the copy if its owner has stopped asking for it. */
void sliced_copy_tick(struct engine *engine);
/* Discards the copy if its source is `value`, which is about to change or be freed. */
void sliced_copy_cancel_if_of(struct engine *engine, const struct value *value);

static inline void sliced_copy_note_change(struct engine *engine, const struct value *value) {
    if (UNLIKELY(engine->copy)) sliced_copy_cancel_if_of(engine, value);
}
