/* A checkpoint's value as lines for people. */
#pragma once

#include "engine/engine.h"
#include "engine/types/value.h"

/* Appends a line that sums the value up, then its elements, each line after `indent` spaces. It
 * frees `value`, which was made for `engine`; that is empty before and after. */
void value_append_text(struct buffer *out, struct engine *engine, struct value value, int indent,
                       bool shortened);
