/* Parses requests, in place: RESP arrays of strings, and inline commands (words.h).
 *
 * The verdict never depends on how the bytes were split between reads. A request that arrives in
 * pieces is checked once as they come and parsed once when it is whole, and no memory is taken on
 * the word of a length. */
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

/* The arguments of several requests. They point into the input, or for inline ones into `text`. */
struct resp_arguments {
    struct buffer slices;
    size_t text_size;
    uint8_t text[2 * RESP_MAX_LINE];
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
};

struct resp_result {
    enum resp_verdict verdict;
    size_t size; /* of the request, or of what comes before the line that is at fault */
};

/* Parses the request that `input` starts with. Only RESP_REQUEST adds to `arguments`, which must
 * not be full. After RESP_INCOMPLETE call it again with the same `progress` and a longer input. */
struct resp_result resp_parse(struct slice input, const struct resp_limits *limits,
                              struct resp_progress *progress, struct resp_arguments *arguments);
/* After RESP_INCOMPLETE: how many more bytes the argument that `input` ends in claims, or 0. */
size_t resp_missing_size(struct slice input, const struct resp_progress *progress);
/* Appends the error reply's message for a fault in `input`. */
void resp_describe_fault(struct resp_result fault, struct slice input, struct buffer *out);

static inline bool resp_arguments_full(const struct resp_arguments *a) {
    return a->text_size > RESP_MAX_LINE;
}
