/* The records of Redis's AOF, parsed from memory: commands as RESP arrays of strings, and between
 * them annotations, which are lines that start with '#'. */
#pragma once

#include "base/buffer.h"

enum redis_record_kind {
    REDIS_RECORD_COMMAND,
    REDIS_RECORD_ANNOTATION,
    REDIS_RECORD_INCOMPLETE, /* sound so far */
    REDIS_RECORD_MALFORMED,
};

struct redis_record {
    enum redis_record_kind kind;
    size_t size;       /* of an incomplete one, the least that it can be */
    int64_t time_ms;   /* of a "#TS:" annotation; otherwise 0 */
    const char *fault; /* of a malformed one */
};

/* Parses the first record of `bytes`. A command's words replace the contents of `argv`, an array of
 * struct slice. */
struct redis_record redis_record_parse(struct slice bytes, struct buffer *argv);
