/* SLOWLOG: the latest commands that ran for long. A wait for the disk or for a key is not counted.
 */
#pragma once

#include "engine/dispatch/dispatch.h"
#include "server/config/settings.h"

struct connection;
struct server;

struct slowlog {
    struct link entries; /* newest first */
    size_t count;
    uint64_t next_id;
    uint64_t lsn; /* No entry shows a later write. */
};

static inline bool slowlog_wants(const struct server_settings *settings, uint64_t elapsed_ns) {
    return elapsed_ns / 1000 >= (uint64_t)settings->slowlog_log_slower_than; /* -1 is never */
}

void slowlog_init(struct slowlog *log);
/* `c` is NULL for a command of a script. */
void slowlog_record(struct server *s, const struct request *request, const struct connection *c,
                    uint64_t elapsed_ns);
/* Frees all but the newest `count`. */
void slowlog_trim(struct slowlog *log, size_t count);
enum status slowlog_reply(const struct slowlog *log, size_t count, struct reply *reply);
