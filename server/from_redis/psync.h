/* A replica's side of Redis's PSYNC, from the request to the first byte of the stream, with no I/O:
 *
 *   PSYNC id offset+1   ->   +CONTINUE [id]                                        the stream
 *   or PSYNC ? -1       ->   +FULLRESYNC id offset   $size RDB                     the stream
 *                                                    or $EOF:mark RDB mark         after an ACK
 *
 * Bare line feeds may come before either line. */
#pragma once

#include "base/error.h"
#include "server/from_redis/position.h"

enum { PSYNC_MARK_SIZE = 40 };

enum psync_phase { PSYNC_ASKED, PSYNC_AWAITING_RDB, PSYNC_RECEIVING_RDB, PSYNC_DONE };

struct psync {
    enum psync_phase phase;
    bool is_full;
    struct redis_position position; /* where the stream begins; a full sync's RDB has the `db` */
    bool has_mark;
    uint8_t mark[PSYNC_MARK_SIZE];
    uint64_t rdb_bytes, received_bytes; /* The first is 0 with a mark. */
};

/* `from` is where the replica's data stands, or all zeros. Appends the request to `out`. */
void psync_begin(struct psync *p, const struct redis_position *from, struct buffer *out);
/* Takes what it can off the front of `input`, which may be anything, and sets `rdb` to the part of
 * that which is the RDB's. What is left in PSYNC_DONE is the stream's.
 *   STATUS_BUSY     the primary has answered with an error
 *   STATUS_INVALID  it has broken the protocol */
MUST_USE enum status psync_read(struct psync *p, struct slice *input, struct slice *rdb,
                                struct error *err);

/* Appends a REPLCONF ACK. Without `synced_offset`, which may be NULL, the replica has no log. */
void psync_append_ack(struct buffer *out, uint64_t offset, const uint64_t *synced_offset);
