/* Reads replies back from their RESP2 or RESP3 bytes, an item at a time, for scripts and the C API.
 * It takes any bytes, and allocates nothing. */
#pragma once

#include "base/cursor.h"

enum reply_kind {
    REPLY_KIND_NULL, /* of RESP3, or RESP2's null string or array */
    REPLY_KIND_INTEGER,
    REPLY_KIND_BOOLEAN,
    REPLY_KIND_DOUBLE,
    REPLY_KIND_BULK,
    REPLY_KIND_VERBATIM,
    REPLY_KIND_BIG_NUMBER,
    REPLY_KIND_STATUS,
    REPLY_KIND_ERROR,
    REPLY_KIND_ARRAY,
    REPLY_KIND_SET,
    REPLY_KIND_PUSH,
    REPLY_KIND_MAP,
};

struct reply_item {
    enum reply_kind kind;
    int64_t integer; /* also a boolean's 0 or 1 */
    double real;
    /* Of a string, status, error, double or big number; borrowed, and followed by CR LF. */
    struct slice text;
    struct slice format; /* of a verbatim string, such as "txt" */
    /* How many replies follow as its items: for a map, twice its pairs. Never more than the bytes
     * that are left could hold. */
    size_t count;
};

/* Reads a plain reply or an aggregate's header. False, with `in` failed, if there is neither. */
MUST_USE bool reply_read(struct cursor *in, struct reply_item *item);
