/* Replays a primary's frames on a replica's engine, while that serves clients. */
#pragma once

#include "engine/replay.h"

/* End it with replay_end, just before the engine. */
struct replay *replay_new_live(struct engine *engine);
/* As replay_payload, between atomic units. To readers, subscribers and blocked clients the frame
 * is one unit. Even after a failure, the engine's LSN is the frame's last. */
MUST_USE enum status replay_live(struct replay *r, struct engine *engine, struct slice payload,
                                 uint64_t first_lsn, uint32_t unit_count, struct error *err);
