/* The engine's durable state other than keys, as a checkpoint keeps it. It is small, so it is saved
 * and loaded whole. docs/formats.md has the bytes. */
#pragma once

#include "base/error.h"
#include "engine/core/state.h"

void sections_save(const struct engine *engine, struct buffer *out);
/* Into an engine that has none yet. `bytes` may be anything. */
MUST_USE enum status sections_load(struct engine *engine, struct slice bytes, struct error *err);
