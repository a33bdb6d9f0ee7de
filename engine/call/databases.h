/* The changes to a whole database at once. The caller logs them. */
#pragma once

#include "engine/core/state.h"

void db_flush(struct engine *engine, uint32_t index);
void db_swap(struct engine *engine, uint32_t a, uint32_t b);
