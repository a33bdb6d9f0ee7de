/* The one check of whether a request may run, whoever asks. */
#pragma once

#include "engine/dispatch/request.h"

enum origin {
    ORIGIN_CLIENT,
    ORIGIN_TRANSACTION, /* queued, and now run by an EXEC that was admitted for all of them */
    ORIGIN_WOKEN,       /* blocked, and now run again */
    ORIGIN_SCRIPT,
    ORIGIN_LOG,
    ORIGIN_IMPORT, /* from Redis's AOF */
};

/* NULL if the request may run, or else the error, whose text may be in `scratch`; the log's and
 * imported requests do not need that. It may evict keys to make room. */
const char *admission_check(const struct request *request, enum origin origin,
                            struct buffer *scratch);
/* The same for ORIGIN_CLIENT, without the code for the others. */
const char *admission_check_client(const struct request *request, struct buffer *scratch);
/* Its last part: the error that refuses, for lack of disk or memory, a client's commands with these
 * flags that will log about `size` bytes; or NULL. Outside an atomic unit it evicts keys first. */
const char *admission_check_room(const struct client *client, unsigned flags, size_t size);
/* Another part: the error that refuses such commands on a replica, or NULL. */
const char *admission_check_role(const struct client *client, unsigned flags);
