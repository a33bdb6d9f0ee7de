/* The records of Redis's AOF, parsed from memory: commands as RESP arrays of strings, and between
 * them annotations, which are lines that start with '#'. */
#pragma once

#include "engine/base/buffer.h"

enum aof_record_kind {
    AOF_RECORD_COMMAND,
    AOF_RECORD_ANNOTATION,
    AOF_RECORD_INCOMPLETE, /* sound so far */
    AOF_RECORD_MALFORMED,
};

struct aof_record {
    enum aof_record_kind kind;
    size_t size;       /* of an incomplete one, the least that it can be */
    int64_t time_ms;   /* of a "#TS:" annotation; otherwise 0 */
    const char *fault; /* of a malformed one */
};

/* Parses the first record of `bytes`. A command's words replace the contents of `argv`, an array of
 * struct slice. */
struct aof_record aof_record_parse(struct slice bytes, struct buffer *argv);
