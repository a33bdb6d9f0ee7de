/* Parses a client's requests, in place: arrays of strings (resp_array.h) and inline commands
 * (words.h). */
#pragma once

#include "base/resp_array.h"

/* The arguments of several requests. They point into the input, or for inline ones into `text`. */
struct resp_arguments {
    struct buffer slices;
    size_t text_size;
    uint8_t text[2 * RESP_MAX_LINE];
};

/* Parses the request that `input` starts with. Only RESP_REQUEST adds to `arguments`, which must
 * not be full. After RESP_INCOMPLETE call it again with the same `progress` and a longer input. */
struct resp_result resp_parse(struct slice input, const struct resp_limits *limits,
                              struct resp_progress *progress, struct resp_arguments *arguments);
/* Appends the error reply's message for a fault in `input`. */
void resp_describe_fault(struct resp_result fault, struct slice input, struct buffer *out);

/* The size of a request in the usual form. */
size_t resp_request_size(const struct slice *argv, size_t argc);

static inline bool resp_arguments_full(const struct resp_arguments *a) {
    return a->text_size > RESP_MAX_LINE;
}

/* The start of another server's error, short of any arguments that it repeats. A Redis that has
 * AUTH under another name repeats the password. */
struct slice resp_without_echo(struct slice error);
