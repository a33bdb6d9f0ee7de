/* The writes that a server was sent since its folder was new, and what it may hold after a cut.
 *
 * A key has one write under way at most, and each write leaves it in a state that it never had
 * before. So what a key holds tells exactly which of its writes survived, and nothing is assumed
 * about the order of writes to different keys. */
#pragma once

#include <hiredis.h>

#include "base/buffer.h"
#include "base/random.h"
#include "tools/crashtest/power/findings.h"

enum key_type { KEY_STRING, KEY_COUNTER, KEY_LIST, KEY_HASH, KEY_SET, KEY_ZSET, KEY_TYPE_COUNT };

struct record;

struct record *record_new(unsigned key_count, uint64_t seed);
void record_free(struct record *r);
void record_forget(struct record *r);
/* Finds out which types the server has, and whether it has transactions. Appends the names of the
 * commands that it lacks. False if the connection failed. */
bool record_fit_to(struct record *r, redisContext *connection, struct buffer *left_out);

/* A command, or a transaction of several, whose replies are awaited. */
struct request {
    uint32_t write;
    unsigned replies_left;
    bool has_failed;
};

/* Appends a new write to the connection's output. False if it met no key that is free. */
bool record_send(struct record *r, redisContext *connection, struct request *request);
/* Returns the error that the reply holds, or NULL. A write that got one may or may not have
 * happened, so its keys rest until the next audit. */
const char *record_take_reply(struct record *r, struct request *request, const redisReply *reply);

/* Reads every key from a restarted server, and goes on from what it holds. False, with nothing
 * judged, if the connection failed. After more than a loss, forget the record. */
bool record_audit(struct record *r, redisContext *connection, struct findings *findings);
