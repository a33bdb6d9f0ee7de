/* MEMORY DOCTOR. */
#pragma once

#include "engine/core/state.h"

/* Appends a paragraph on each thing that is unusual, or says that nothing is. */
void memory_diagnose(const struct engine *engine, struct buffer *out);
