/* A replica's link to a primary that speaks only Redis's protocol. upstream.c hands the link over
 * once the dialer has found that out. The parts that it drives are in server/from_redis. */
#pragma once

#include "server/from_redis/psync.h"

struct replication;

/* How far in the stream the log has come, as its LSNs are committed or synced. */
struct watermark {
    uint64_t offset;
    uint64_t next_lsn, next_offset; /* the step that it waits for */
};

/* All zeros is one that has met no Redis. */
struct redis_upstream {
    bool has_met; /* The primary was a Redis when it last answered. */
    bool
        was_stuck; /* Its stream has a command that cannot be applied, so only a full sync helps. */

    enum redis_stage {
        REDIS_IDLE,
        REDIS_GREETING,
        REDIS_SYNCING,
        REDIS_CONVERTING,
        REDIS_INSTALLING, /* The link stays open while the store is reopened. */
        REDIS_STREAMING,
    } stage;
    unsigned replies_due;
    struct psync psync;
    struct intake *intake;
    struct redis_stream *stream;

    struct watermark committed, synced;
    uint64_t acked_offset, acked_synced_offset;
    int64_t acked_ms;
};

void redis_upstream_begin(struct replication *r);
/* Takes in what the peer has received. Returns false while it cannot take more. */
bool redis_upstream_hear(struct replication *r);
/* Adds what is to be sent. Returns `wait_ms`, or less if it needs a turn. */
int redis_upstream_speak(struct replication *r, int wait_ms);
/* The store has been reopened with the data of a full sync. */
void redis_upstream_note_installed(struct replication *r);
void redis_upstream_end(struct replication *r);
