/* Who made a record of the log. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* These numbers are on disk. */
enum author_kind {
    AUTHOR_UNKNOWN = 0, /* The log does not say: it is Redis's, of version 1, or damaged. */
    AUTHOR_CLIENT = 1,  /* a connection */
    AUTHOR_EXPIRY = 2,
    AUTHOR_EVICTION = 3,
    AUTHOR_PRIMARY = 4, /* a server whose commands this one follows */
    AUTHOR_HOST = 5,    /* the program that holds the data: one that uses libcairn, or the server */
    AUTHOR_KINDS
};

enum { AUTHOR_TEXT_MAX = 255 }; /* Longer texts are cut. */

/* The texts borrow, and each may be empty. All zeros is an unknown author. */
struct author {
    enum author_kind kind;
    struct slice user, name, address;
};

void author_encode(struct buffer *out, const struct author *author);
/* The texts point into what `in` reads. */
struct author author_decode(struct cursor *in);

/* "client", "expiry" and so on. */
const char *author_kind_name(enum author_kind kind);
