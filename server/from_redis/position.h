/* A place in a Redis's stream of replication. It is kept as the engine's bookmark (effects.h), so
 * it is durable together with the data, and gone once anything else has written. */
#pragma once

#include "engine/core/state.h"

enum { REDIS_ID_SIZE = 40 };

/* All zeros is no place. */
struct redis_position {
    char id[REDIS_ID_SIZE + 1];
    uint64_t offset; /* the bytes of the stream so far, as Redis counts them */
    uint32_t db;     /* that the stream last selected */
};

/* Returns false, changing nothing, unless `id` is REDIS_ID_SIZE letters and digits. */
MUST_USE bool redis_position_set_id(struct redis_position *p, struct slice id);

/* Where the engine's data stands. */
struct redis_position redis_position_of(const struct engine *engine);
void redis_position_note(struct engine *engine, const struct redis_position *p);
