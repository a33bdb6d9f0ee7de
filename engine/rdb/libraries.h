/* Function libraries in Redis's serialized form. An RDB file has a record for each: an opcode, and
 * its code as a string. FUNCTION DUMP gives such records, and the ending of a DUMP payload. */
#pragma once

#include "base/buffer.h"

enum { RDB_OP_LIBRARY = 245 };

void rdb_put_library(struct buffer *out, struct slice code);

/* Appends the code of each library in `payload`, which may be anything, to `codes` as sized bytes.
 * Returns Redis's error, or NULL. */
const char *rdb_read_libraries(struct slice payload, struct buffer *codes);
