/* Loads a checkpoint into an engine, on all cores. */
#pragma once

#include "recovery/checkpoint/reader.h"

/* The engine is empty and has the checkpoint's secret. After a failure it holds some of the keys.
 * STATUS_INVALID means that `databases` is too low. */
MUST_USE enum status checkpoint_load(const struct checkpoint *c, struct engine *engine,
                                     const struct parallel *parallel, struct error *err);
