/* The arguments of the hash commands that have a "FIELDS numfields ..." clause. Each parser fills a
 * zeroed request, or fails the call in the words that Redis has for that command. */
#pragma once

#include "engine/commands/argument.h"

enum field_condition {
    FIELD_NX = 1 << 0, /* on a field's deadline, as for EXPIRE */
    FIELD_XX = 1 << 1,
    FIELD_GT = 1 << 2,
    FIELD_LT = 1 << 3,
    FIELD_NONE_EXIST = 1 << 4, /* FNX */
    FIELD_ALL_EXIST = 1 << 5,  /* FXX */
};

struct field_request {
    const struct slice *fields; /* names; for HSETEX each is followed by its value */
    size_t count;
    unsigned condition; /* one enum field_condition, or 0 */
    /* KEEP_DEADLINE or NO_DEADLINE, if it is not a time. A time may be past, or 0. */
    int64_t deadline_ms;
};

/* "key FIELDS numfields field..." */
MUST_USE bool parse_bare_fields(struct call *call, struct field_request *request);
/* HEXPIRE, and those that differ from it only in the form of their time. */
MUST_USE bool parse_hexpire(struct call *call, enum time_form form, struct field_request *request);
MUST_USE bool parse_hgetex(struct call *call, struct field_request *request);
MUST_USE bool parse_hsetex(struct call *call, struct field_request *request);
