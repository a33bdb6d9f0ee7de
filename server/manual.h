/* The reference, in Markdown, from the tables that the server itself runs on. */
#pragma once

#include "base/buffer.h"

void manual_write_commands(struct buffer *out);
void manual_write_settings(struct buffer *out);
