/* Parses a command in RESP, which is an array of strings, in place:
 *
 *   *2\r\n $3\r\nGET\r\n $3\r\nkey\r\n
 *
 * The verdict never depends on how the bytes were split between reads. A request that arrives in
 * pieces is checked once as they come and parsed once when it is whole. No memory is allocated for
 * a length that is only announced. */
#pragma once

#include "base/buffer.h"

enum { RESP_MAX_LINE = 64 * 1024 };

struct resp_limits {
    size_t max_arguments, max_bulk_size;
    bool unauthenticated; /* then a request may be no bigger than AUTH and HELLO need */
};

/* How much of an unfinished request is known to be good. All zeros before a new one. */
struct resp_progress {
    size_t checked_size;
    size_t arguments_left;
};

enum resp_verdict {
    RESP_REQUEST, /* It may have no arguments, and is then to be ignored. */
    RESP_INCOMPLETE,
    RESP_LINE_TOO_LONG,
    RESP_UNBALANCED_QUOTES,
    RESP_COUNT_TOO_LONG,
    RESP_BAD_COUNT,
    RESP_COUNT_NEEDS_AUTH,
    RESP_NOT_BULK,
    RESP_LENGTH_TOO_LONG,
    RESP_BAD_LENGTH,
    RESP_LENGTH_NEEDS_AUTH,
    /* Only in a file: */
    RESP_BULK_TOO_BIG,
    RESP_BAD_BULK_END,
};

struct resp_result {
    enum resp_verdict verdict;
    size_t size; /* of the request, or of what comes before the line that is at fault */
};

/* Parses the array that a client's `input` starts with, whose first byte is '*'. Only RESP_REQUEST
 * appends to `slices`. After RESP_INCOMPLETE call it again with the same `progress` and a longer
 * input. As in Redis, the bytes that end a line or a string are skipped without a check. */
struct resp_result resp_parse_array(struct slice input, const struct resp_limits *limits,
                                    struct resp_progress *progress, struct buffer *slices);
/* After RESP_INCOMPLETE: how many more bytes the argument that `input` ends in claims, or 0. */
size_t resp_missing_size(struct slice input, const struct resp_progress *progress);

/* Parses the array that `input`, a part of a file that is not empty, starts with. Every byte is
 * checked, so that damage cannot pass for a torn tail. With RESP_INCOMPLETE, the result's size is
 * the least input that is worth another try. Any verdict may append to `slices`. */
struct resp_result resp_parse_stored_array(struct slice input, size_t max_bulk_size,
                                           struct buffer *slices);
