/* What commands do to their keys, in the words of COMMAND INFO and COMMAND GETKEYSANDFLAGS. */
#pragma once

#include "engine/client/dispatch.h"

/* Each is a list of words, such as "RW access update". */
struct key_flags {
    const char *first; /* of the first key */
    const char *rest;
};

/* The most that the command may do. */
struct key_flags key_flags_of(const struct command *c);
/* What one request does. It has the right arity. */
struct key_flags key_flags_of_request(const struct request *request);

void reply_key_flags(struct reply *r, const char *words);
