/* The in-memory database: keys, commands and clients, with no files, sockets, threads or clock.
 *
 * A host drives it from one thread at a time. It sets the time, runs clients' requests
 * (dispatch/dispatch.h), calls engine_tick, and takes the effects (core/effects.h) to its log. */
#pragma once

#include "engine/core/state.h"

/* Copies `settings` and `secret`. `seed` decides every random choice. */
struct engine *engine_new(const struct engine_settings *settings, const struct hash_secret *secret,
                          uint64_t seed, struct engine_host host);
/* Its clients and any snapshot must be gone. Accepts NULL. */
void engine_free(struct engine *engine);

/* Between these calls the role is ROLE_LOADING. Loading is not counted in the statistics. */
void engine_begin_loading(struct engine *engine);
void engine_end_loading(struct engine *engine);

/* Does under a millisecond of what is due: timeouts of blocked clients, expiry, eviction and
 * compaction. Returns the Unix time in ms at which to call again, the present if more is due, or
 * NO_DEADLINE. Commands can bring that forward, so call it on each turn of the event loop; it costs
 * little when idle. */
int64_t engine_tick(struct engine *engine);

/* A fingerprint of every database's keys, deadlines and values, whatever their encodings, the
 * secret and the time. Keys that are due but not yet removed count, so two engines at the same LSN
 * agree. It is 0 when there are no keys. */
uint64_t engine_keys_digest(const struct engine *engine);
/* The same with the function libraries. */
uint64_t engine_digest(const struct engine *engine);
