/* What cairn servers say to each other, once `PSYNC cairn` has turned a connection into a link. No
 * I/O here, and the decoder takes any bytes. docs/formats.md has the layouts.
 *
 *   replica                   primary
 *   FOLLOW  who it is    ->
 *                        <-   OFFER  its terms and LSN; or REFUSAL
 *   START   from where   ->
 *                        <-   LOG, COMMIT and PUBLISH; or CHECKPOINT and its CHUNKs
 *   ACK                  ->
 *
 * Members of a group also ask each other how they stand, with QUESTION and ANSWER. */
#pragma once

#include "aof/tail.h"
#include "server/replication/group.h"

#define LINK_VERSION "1"
enum { MESSAGE_HEADER_SIZE = 5, MESSAGE_SIZE_MAX = 64 * MIB };

enum message_kind {
    MESSAGE_FOLLOW = 1,
    MESSAGE_OFFER,
    MESSAGE_REFUSAL,
    MESSAGE_START,
    MESSAGE_LOG,
    MESSAGE_COMMIT, /* also the primary's heartbeat */
    MESSAGE_PUBLISH,
    MESSAGE_CHECKPOINT,
    MESSAGE_CHUNK,
    MESSAGE_ACK,       /* also the replica's heartbeat */
    MESSAGE_SYNC,      /* WAITAOF is waiting for the replica's disk. */
    MESSAGE_TAKE_OVER, /* FAILOVER has chosen the replica. */
    MESSAGE_PROMOTED,  /* The replica is a primary now. */
    MESSAGE_QUESTION,
    MESSAGE_ANSWER,
};

enum start_kind { START_FROM_LOG, START_FROM_CHECKPOINT, START_FROM_NEW_CHECKPOINT, START_KINDS };

/* A sender that is in a group. All zeros for one that is not. */
struct membership {
    uint64_t group_id; /* a hash of `replica-group` */
    uint64_t run_id;
    uint8_t member;
    struct report report;
};

struct acknowledgement {
    uint64_t lsn; /* as safe as the replica's `appendfsync` demands */
    uint64_t synced_lsn;
    bool may_lead; /* It could be promoted, so commits should wait for it. */
};

/* Each kind uses the fields that name it. Slices point into the bytes that were decoded. */
struct message {
    enum message_kind kind;
    uint64_t lsn;           /* OFFER, COMMIT; START: the last not wanted; PUBLISH: to wait for */
    uint64_t number;        /* CHECKPOINT: its size; QUESTION and ANSWER: the asker's clock */
    uint8_t flag;           /* START: an enum start_kind; PUBLISH: whether to a shard channel */
    struct slice bytes;     /* OFFER: terms; FOLLOW: an endpoint; REFUSAL, PUBLISH, CHUNK */
    struct slice channel;   /* PUBLISH */
    struct aof_piece piece; /* LOG */
    struct acknowledgement ack;   /* ACK */
    struct membership membership; /* FOLLOW, QUESTION, ANSWER */
};

void message_encode(const struct message *m, struct buffer *out);
/* Where `bytes` or the piece's bytes are left empty, more may be appended until this is called.
 * `start` is where the message begins in `out`. */
void message_extend(struct buffer *out, size_t start);
/* Sets `*size` to that of the first message. STATUS_NOT_FOUND if it is not whole yet. */
MUST_USE enum status message_decode(struct slice bytes, struct message *m, size_t *size);
