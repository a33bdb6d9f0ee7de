/* ACL LOG: the latest refusals, with like ones counted together. */
#pragma once

#include "base/link.h"
#include "engine/dispatch/permission.h"

struct denials {
    struct link entries; /* newest first */
    size_t count;
    int64_t next_id;
    uint64_t totals[DENIAL_REASONS]; /* As in Redis, nothing resets these. */
};

/* All is borrowed. */
struct denial_report {
    enum denial_reason reason;
    const char *context; /* "toplevel", "multi" or "lua" */
    struct slice object, username, client_info;
    int64_t unix_ms;
};

void denials_init(struct denials *log);
void denials_add(struct denials *log, const struct denial_report *report);
/* Drops the oldest beyond `count`. */
void denials_trim(struct denials *log, size_t count);
enum status denials_reply(const struct denials *log, size_t count, int64_t unix_ms,
                          struct reply *reply);
