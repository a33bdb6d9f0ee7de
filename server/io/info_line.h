/* The lines of INFO's reply, each "name:value". */
#pragma once

#include "base/buffer.h"

/* A control character in `text` becomes a space, so that no value can forge a line. */
void info_text(struct buffer *out, const char *name, const char *text);
void info_count(struct buffer *out, const char *name, uint64_t count);
void info_integer(struct buffer *out, const char *name, int64_t value);
