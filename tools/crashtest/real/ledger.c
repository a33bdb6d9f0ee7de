#include "tools/crashtest/real/ledger.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

#define KEY_FORMAT "crashtest:%" PRIx64 ":%u:%u"
enum { KEYS_PER_WRITER = 256, MAX_PIPELINE = 64, MIN_LOAD_MS = 20, MAX_LOAD_MS = 250 };

struct versions {
    uint64_t sent, acknowledged; /* 0 is a key that does not exist */
};

struct writer {
    redisContext *connection;
    unsigned index;
    unsigned oldest_key, in_flight; /* requests are for consecutive keys */
    struct versions keys[KEYS_PER_WRITER];
};

struct ledger {
    uint64_t tag;
    struct random random;
    struct ledger_totals totals;
    struct buffer value;
    unsigned writer_count;
    struct writer writers[];
};

struct ledger *ledger_new(unsigned connections, uint64_t tag, uint64_t seed) {
    struct ledger *l = mem_zalloc(sizeof *l + connections * sizeof(struct writer));
    *l = (struct ledger){.tag = tag, .random = {seed}, .writer_count = connections};
    for (unsigned i = 0; i < connections; i++) l->writers[i].index = i;
    return l;
}

void ledger_free(struct ledger *l) {
    buffer_free(&l->value);
    mem_free(l);
}

struct ledger_totals ledger_totals(const struct ledger *l) {
    return l->totals;
}

/* The version in decimal, then bytes that depend on it and on the key. */
static struct slice value_of(struct ledger *l, const struct writer *w, unsigned key,
                             uint64_t version) {
    struct random r = {version << 32 | (w->index * KEYS_PER_WRITER + key)};
    size_t size = random_below(&r, random_one_in(&r, 100) ? 16 * KIB : 200);
    l->value.size = 0;
    buffer_printf(&l->value, "%" PRIu64 ":", version);
    random_fill(&r, buffer_extend(&l->value, size), size);
    return buffer_slice(&l->value);
}

static enum status hung_up(const redisContext *connection, struct error *err) {
    return error_set(err, STATUS_IO, "the server failed by itself: %s", connection->errstr);
}

static enum status flush(redisContext *connection, struct error *err) {
    for (int done = 0; !done;)
        if (redisBufferWrite(connection, &done) != REDIS_OK) return hung_up(connection, err);
    return STATUS_OK;
}

static enum status send_batch(struct ledger *l, struct writer *w, struct error *err) {
    w->in_flight = 1 + (unsigned)random_below(&l->random, MAX_PIPELINE);
    for (unsigned i = 0; i < w->in_flight; i++) {
        unsigned key = (w->oldest_key + i) % KEYS_PER_WRITER;
        struct slice value = value_of(l, w, key, ++w->keys[key].sent);
        redisAppendCommand(w->connection, "SET " KEY_FORMAT " %b", l->tag, w->index, key,
                           value.data, value.size);
    }
    return flush(w->connection, err);
}

/* Replies that were on their way when the server was killed count as well. */
static enum status take_replies(struct ledger *l, struct writer *w, bool is_killed,
                                struct error *err) {
    for (; w->in_flight > 0; w->in_flight--) {
        redisReply *reply;
        if (redisGetReply(w->connection, (void **)&reply) != REDIS_OK)
            return is_killed ? STATUS_OK : hung_up(w->connection, err);
        bool is_ok = reply->type == REDIS_REPLY_STATUS;
        if (!is_ok)
            error_set(err, STATUS_IO, "the server answers SET with %s",
                      reply->str ? reply->str : "something other than OK");
        freeReplyObject(reply);
        if (!is_ok) return STATUS_IO;
        w->keys[w->oldest_key].acknowledged = w->keys[w->oldest_key].sent;
        w->oldest_key = (w->oldest_key + 1) % KEYS_PER_WRITER;
        l->totals.acknowledged++;
    }
    return STATUS_OK;
}

/* So that some kills fall inside a checkpoint or rewrite. Any answer will do. */
static void ask_for_rewrite(redisContext *connection) {
    freeReplyObject(redisCommand(connection, "BGREWRITEAOF"));
}

static enum status keep_busy(struct ledger *l, struct error *err) {
    int64_t now_ms = clock_steady_ms(&system_clock);
    int64_t end_ms = now_ms + MIN_LOAD_MS + (int64_t)random_below(&l->random, MAX_LOAD_MS);
    int64_t rewrite_ms = INT64_MAX;
    if (random_one_in(&l->random, 3)) rewrite_ms = end_ms - (int64_t)random_below(&l->random, 20);
    enum status st = STATUS_OK;
    for (unsigned turn = 0; st == STATUS_OK && (now_ms < end_ms || turn < 2 * l->writer_count);
         turn++) {
        struct writer *w = &l->writers[turn % l->writer_count];
        st = take_replies(l, w, false, err);
        if (st == STATUS_OK && now_ms >= rewrite_ms) {
            ask_for_rewrite(w->connection);
            rewrite_ms = INT64_MAX;
        }
        if (st == STATUS_OK) st = send_batch(l, w, err);
        now_ms = clock_steady_ms(&system_clock);
    }
    return st;
}

enum status ledger_load_and_kill(struct ledger *l, struct victim *v, struct error *err) {
    enum status st = STATUS_OK;
    for (unsigned i = 0; i < l->writer_count && st == STATUS_OK; i++)
        st = victim_connect(v, &l->writers[i].connection, err);
    if (st == STATUS_OK) st = keep_busy(l, err);
    if (random_one_in(&l->random, 2)) usleep((useconds_t)random_below(&l->random, 500));
    victim_kill(v);
    for (unsigned i = 0; i < l->writer_count; i++) {
        struct writer *w = &l->writers[i];
        if (st == STATUS_OK) st = take_replies(l, w, true, err);
        redisFree(w->connection);
        w->connection = NULL;
        w->in_flight = 0;
    }
    return st;
}

static void audit_key(struct ledger *l, struct writer *w, unsigned key, const redisReply *reply) {
    struct versions *versions = &w->keys[key];
    uint64_t found = reply->type == REDIS_REPLY_STRING ? strtoull(reply->str, NULL, 10) : 0;
    if (reply->type != REDIS_REPLY_NIL &&
        (found == 0 || found > versions->sent ||
         !slice_equal(slice_make(reply->str, reply->len), value_of(l, w, key, found)))) {
        l->totals.wrong++;
        return;
    }
    l->totals.lost += versions->acknowledged - MIN(found, versions->acknowledged);
    *versions = (struct versions){.sent = found, .acknowledged = found};
}

enum status ledger_audit(struct ledger *l, const struct victim *v, struct error *err) {
    redisContext *connection;
    enum status st = victim_connect(v, &connection, err);
    for (unsigned i = 0; i < l->writer_count && st == STATUS_OK; i++) {
        for (unsigned key = 0; key < KEYS_PER_WRITER; key++)
            redisAppendCommand(connection, "GET " KEY_FORMAT, l->tag, i, key);
        for (unsigned key = 0; key < KEYS_PER_WRITER && st == STATUS_OK; key++) {
            redisReply *reply = NULL;
            if (redisGetReply(connection, (void **)&reply) == REDIS_OK)
                audit_key(l, &l->writers[i], key, reply);
            else
                st = hung_up(connection, err);
            freeReplyObject(reply);
        }
    }
    redisFree(connection);
    return st;
}
