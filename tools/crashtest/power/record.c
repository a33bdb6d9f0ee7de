#include "tools/crashtest/power/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/integer.h"

#define KEY_FORMAT "crashtest:%s:%u"
enum { MOST_KEYS_IN_WRITE = 4, TRIES_FOR_FREE_KEY = 8 };
/* Most collections stay small; some outgrow a server's compact encodings. */
enum { FEW_ITEMS = 8, MANY_ITEMS = 200 };

/* A collection gains an item, or loses its oldest. An item begins with the number of its write. */
static const struct type_row {
    const char *name, *add, *remove, *read, *read_arguments;
    bool is_paired; /* an item has that number as its field or score */
} types[KEY_TYPE_COUNT] = {
    [KEY_STRING] = {"string", "SET", NULL, "GET", "", false},
    [KEY_COUNTER] = {"counter", "INCRBY", NULL, "GET", "", false},
    [KEY_LIST] = {"list", "RPUSH", "LPOP", "LRANGE", " 0 -1", false},
    [KEY_HASH] = {"hash", "HSET", "HDEL", "HGETALL", "", true},
    [KEY_SET] = {"set", "SADD", "SREM", "SMEMBERS", "", false},
    [KEY_ZSET] = {"zset", "ZADD", "ZREM", "ZRANGE", " 0 -1 WITHSCORES", true},
};

/* A key after one more write. All zeros is the key before the first. */
struct state {
    uint64_t digest; /* the sum of its items' hashes, or the counter */
    uint32_t write;
    uint32_t size, oldest; /* of a collection; the index of the state that added its oldest item */
    bool has_added;
};

struct key {
    struct buffer states;
    bool is_taken;
};

struct write {
    int64_t acknowledged_us; /* or 0 */
    unsigned keys[MOST_KEYS_IN_WRITE];
    unsigned key_count;
    unsigned missing; /* the keys that lack it, during an audit */
    bool may_be_partial;
};

struct record {
    struct random random;
    uint64_t salt; /* of the items */
    bool lacks_type[KEY_TYPE_COUNT], lacks_transactions;
    struct buffer writes, item;
    unsigned key_count;
    struct key keys[];
};

static enum key_type type_of(unsigned key) {
    return (enum key_type)(key % KEY_TYPE_COUNT);
}

static struct write *write_at(const struct record *r, size_t index) {
    return &ARRAY_ITEMS(&r->writes, struct write)[index];
}

static size_t state_count(const struct key *key) {
    return ARRAY_COUNT(&key->states, struct state);
}

static struct state *state_at(const struct key *key, size_t index) {
    return &ARRAY_ITEMS(&key->states, struct state)[index];
}

void record_forget(struct record *r) {
    r->writes.size = 0;
    r->salt = random_next(&r->random);
    for (unsigned i = 0; i < r->key_count; i++) {
        r->keys[i].states.size = 0;
        r->keys[i].is_taken = false;
        *ARRAY_PUSH(&r->keys[i].states, struct state) = (struct state){0};
    }
}

struct record *record_new(unsigned key_count, uint64_t seed) {
    struct record *r = mem_zalloc(sizeof *r + key_count * sizeof(struct key));
    *r = (struct record){.random = {seed}, .key_count = key_count};
    record_forget(r);
    return r;
}

void record_free(struct record *r) {
    for (unsigned i = 0; i < r->key_count; i++) buffer_free(&r->keys[i].states);
    buffer_free(&r->writes);
    buffer_free(&r->item);
    mem_free(r);
}

static void append_read(redisContext *connection, unsigned key) {
    const struct type_row *type = &types[type_of(key)];
    char command[80];
    snprintf(command, sizeof command, "%s " KEY_FORMAT "%s", type->read, type->name, key,
             type->read_arguments);
    redisAppendCommand(connection, command);
}

/* Takes the next reply. */
static bool is_refused(redisContext *connection) {
    redisReply *reply = NULL;
    bool is_error =
        redisGetReply(connection, (void **)&reply) == REDIS_OK && reply->type == REDIS_REPLY_ERROR;
    freeReplyObject(reply);
    return is_error;
}

bool record_fit_to(struct record *r, redisContext *connection, struct buffer *left_out) {
    for (unsigned type = 0; type < KEY_TYPE_COUNT; type++) {
        if (type == KEY_COUNTER)
            redisAppendCommand(connection, "INCRBY crashtest:probe 0");
        else
            append_read(connection, type);
        r->lacks_type[type] = is_refused(connection);
        if (r->lacks_type[type]) buffer_printf(left_out, "%s ", types[type].add);
    }
    redisAppendCommand(connection, "MULTI");
    redisAppendCommand(connection, "EXEC");
    r->lacks_transactions = is_refused(connection) + is_refused(connection) > 0;
    if (r->lacks_transactions) buffer_printf(left_out, "MULTI ");
    if (left_out->size) left_out->size--;
    return !connection->err;
}

/* ---- Writing ---- */

/* Good until the next call. Half of it is zeros, which gives compression something to do. */
static struct slice item_of(struct record *r, uint32_t write, unsigned key) {
    struct random random = {r->salt + ((uint64_t)write << 32 | key)};
    size_t size = 1 + random_below(&random, random_one_in(&random, 100) ? 8 * KIB : 50);
    r->item.size = 0;
    buffer_printf(&r->item, "%" PRIu32 ":", write);
    random_fill(&random, buffer_extend(&r->item, size), size);
    memset(buffer_extend(&r->item, size), 0, size);
    return buffer_slice(&r->item);
}

static uint64_t hash_of(struct slice item) {
    return hash_checksum(0, item);
}

static void send_addition(struct record *r, redisContext *connection, unsigned key,
                          struct state *state) {
    const struct type_row *type = &types[type_of(key)];
    struct slice item = item_of(r, state->write, key);
    if (type->is_paired)
        redisAppendCommand(connection, "%s " KEY_FORMAT " %u %b", type->add, type->name, key,
                           state->write, item.data, item.size);
    else
        redisAppendCommand(connection, "%s " KEY_FORMAT " %b", type->add, type->name, key,
                           item.data, item.size);
    state->digest = hash_of(item) + (type->remove ? state->digest : 0);
    state->size += type->remove != NULL;
    state->has_added = true;
}

static void send_removal(struct record *r, redisContext *connection, unsigned key,
                         struct state *state) {
    const struct type_row *type = &types[type_of(key)];
    while (!state_at(&r->keys[key], state->oldest)->has_added) state->oldest++;
    uint32_t write = state_at(&r->keys[key], state->oldest++)->write;
    struct slice item = item_of(r, write, key);
    if (type_of(key) == KEY_LIST)
        redisAppendCommand(connection, "%s " KEY_FORMAT, type->remove, type->name, key);
    else if (type_of(key) == KEY_HASH)
        redisAppendCommand(connection, "%s " KEY_FORMAT " %u", type->remove, type->name, key,
                           write);
    else
        redisAppendCommand(connection, "%s " KEY_FORMAT " %b", type->remove, type->name, key,
                           item.data, item.size);
    state->digest -= hash_of(item);
    state->size--;
}

static void send_command(struct record *r, redisContext *connection, unsigned key, uint32_t write) {
    struct state state = *state_at(&r->keys[key], state_count(&r->keys[key]) - 1);
    state.write = write;
    state.has_added = false;
    unsigned most_items = key % 5 == 0 ? MANY_ITEMS : FEW_ITEMS;
    if (type_of(key) == KEY_COUNTER) {
        unsigned step = 1 + (unsigned)random_below(&r->random, 1000000000);
        redisAppendCommand(connection, "INCRBY " KEY_FORMAT " %u", types[KEY_COUNTER].name, key,
                           step);
        state.digest += step;
    } else if (state.size >= most_items || (state.size > 1 && random_one_in(&r->random, 5))) {
        send_removal(r, connection, key, &state);
    } else {
        send_addition(r, connection, key, &state);
    }
    *ARRAY_PUSH(&r->keys[key].states, struct state) = state;
}

bool record_send(struct record *r, redisContext *connection, struct request *request) {
    bool wants_several = !r->lacks_transactions && random_one_in(&r->random, 3);
    unsigned wanted =
        wants_several ? 2 + (unsigned)random_below(&r->random, MOST_KEYS_IN_WRITE - 1) : 1;
    struct write write = {0};
    for (unsigned tries = 0; tries < TRIES_FOR_FREE_KEY && write.key_count < wanted; tries++) {
        unsigned key = (unsigned)random_below(&r->random, r->key_count);
        if (r->keys[key].is_taken || r->lacks_type[type_of(key)]) continue;
        r->keys[key].is_taken = true;
        write.keys[write.key_count++] = key;
    }
    if (write.key_count == 0) return false;

    bool is_transaction = write.key_count > 1;
    *request = (struct request){.write = (uint32_t)ARRAY_COUNT(&r->writes, struct write),
                                .replies_left = write.key_count + 2 * is_transaction};
    *ARRAY_PUSH(&r->writes, struct write) = write;
    if (is_transaction) redisAppendCommand(connection, "MULTI");
    for (unsigned i = 0; i < write.key_count; i++)
        send_command(r, connection, write.keys[i], request->write);
    if (is_transaction) redisAppendCommand(connection, "EXEC");
    return true;
}

static const char *error_in(const redisReply *reply) {
    for (size_t i = 0; reply->type == REDIS_REPLY_ARRAY && i < reply->elements; i++)
        if (reply->element[i]->type == REDIS_REPLY_ERROR) return reply->element[i]->str;
    return reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
}

const char *record_take_reply(struct record *r, struct request *request, const redisReply *reply) {
    struct write *write = write_at(r, request->write);
    const char *error = error_in(reply);
    bool answers_multi = request->replies_left == write->key_count + 2;
    request->has_failed |= error != NULL;
    request->replies_left--;
    /* Commands run alone if MULTI is refused, and one that fails inside EXEC undoes no other. */
    if (answers_multi ? error != NULL : request->has_failed && reply->type == REDIS_REPLY_ARRAY)
        write->may_be_partial = true;
    if (request->replies_left > 0 || request->has_failed) return error;
    write->acknowledged_us = clock_steady_us(&system_clock);
    for (unsigned i = 0; i < write->key_count; i++) r->keys[write->keys[i]].is_taken = false;
    return NULL;
}

/* ---- Reading back ---- */

static struct slice text_of(const redisReply *reply) {
    return reply->type == REDIS_REPLY_STRING ? slice_make(reply->str, reply->len) : SLICE("");
}

static uint64_t number_in(const redisReply *reply) {
    return reply->type == REDIS_REPLY_STRING ? strtoull(reply->str, NULL, 10) : UINT64_MAX;
}

/* False if no state can look like this. */
static bool digest_of(const redisReply *reply, enum key_type type, uint64_t *digest) {
    *digest = 0;
    if (reply->type == REDIS_REPLY_NIL) return true;
    if (type == KEY_COUNTER) return parse_uint64(text_of(reply), digest) && *digest > 0;
    if (type == KEY_STRING) *digest = hash_of(text_of(reply));
    if (reply->type != (type == KEY_STRING ? REDIS_REPLY_STRING : REDIS_REPLY_ARRAY)) return false;

    size_t stride = types[type].is_paired ? 2 : 1;
    for (size_t i = 0; i + stride <= reply->elements; i += stride) {
        redisReply *const *at = reply->element + i;
        if (stride == 2 && number_in(at[0]) != number_in(at[1])) return false;
        if (type == KEY_LIST && i > 0 && number_in(at[-1]) >= number_in(at[0])) return false;
        *digest += hash_of(text_of(at[type == KEY_HASH]));
    }
    return true;
}

/* Takes the key back to the state that it is found in. */
static void audit_key(struct record *r, unsigned index, const redisReply *reply,
                      struct findings *findings) {
    struct key *key = &r->keys[index];
    const char *name = types[type_of(index)].name;
    uint64_t digest;
    size_t kept = digest_of(reply, type_of(index), &digest) ? state_count(key) : 0;
    while (kept > 0 && state_at(key, kept - 1)->digest != digest) kept--;
    if (reply->type == REDIS_REPLY_ERROR) {
        findings_add(findings, VERDICT_WRONG, "reading " KEY_FORMAT " gives %s", name, index,
                     reply->str);
    } else if (kept == 0) {
        findings_add(findings, VERDICT_WRONG, KEY_FORMAT " holds what it never held before", name,
                     index);
    } else {
        for (size_t i = kept; i < state_count(key); i++)
            write_at(r, state_at(key, i)->write)->missing++;
        key->states.size = kept * sizeof(struct state);
    }
    key->is_taken = false;
}

static void audit_write(const struct write *write, size_t index, struct findings *findings) {
    struct buffer text = {0};
    buffer_printf(&text, "%s %zu, to", write->key_count > 1 ? "transaction" : "write", index);
    for (unsigned i = 0; i < write->key_count; i++)
        buffer_printf(&text, " " KEY_FORMAT, types[type_of(write->keys[i])].name, write->keys[i]);
    /* A key that is wrong may only seem to have its part. */
    if (write->missing < write->key_count && !write->may_be_partial &&
        !findings->counts[VERDICT_WRONG])
        findings_add(findings, VERDICT_HALF, "%s, is missing from %u of them", buffer_string(&text),
                     write->missing);
    else if (write->acknowledged_us)
        findings_add_loss(findings, write->acknowledged_us, buffer_string(&text));
    buffer_free(&text);
}

static void audit_writes(struct record *r, struct findings *findings) {
    int64_t now_us = clock_steady_us(&system_clock);
    for (size_t i = 0; i < ARRAY_COUNT(&r->writes, struct write); i++) {
        struct write *write = write_at(r, i);
        if (write->missing) audit_write(write, i, findings);
        write->missing = 0;
        /* Now that the server has shown it, it must keep it. */
        if (!write->acknowledged_us) write->acknowledged_us = now_us;
    }
}

bool record_audit(struct record *r, redisContext *connection, struct findings *findings) {
    redisReply **replies = mem_zalloc(r->key_count * sizeof *replies);
    for (unsigned key = 0; key < r->key_count; key++)
        if (!r->lacks_type[type_of(key)]) append_read(connection, key);
    bool is_read = true;
    for (unsigned key = 0; is_read && key < r->key_count; key++)
        if (!r->lacks_type[type_of(key)])
            is_read = redisGetReply(connection, (void **)&replies[key]) == REDIS_OK;
    for (unsigned key = 0; key < r->key_count; key++) {
        if (is_read && replies[key]) audit_key(r, key, replies[key], findings);
        freeReplyObject(replies[key]);
    }
    if (is_read) audit_writes(r, findings);
    mem_free(replies);
    return is_read;
}
