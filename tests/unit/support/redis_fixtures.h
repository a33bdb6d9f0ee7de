/* The files that real servers wrote, in tests/integration/redis_files. */
#pragma once

#include "base/buffer.h"

/* Appends the one at that path within the folder. */
void redis_fixture_read(const char *path, struct buffer *out);
