#include "tools/crashtest/real/failover/writers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"

#define KEY_FORMAT "crashtest:%u"
enum { MOST_PIPELINED = 16, MOST_REST_US = 20 * 1000, RETRY_US = 100 * 1000 };
enum { TIMEOUT_SECONDS = 1, WAIT_MS = 500 };

enum fate { FATE_UNKNOWN, FATE_ACKNOWLEDGED, FATE_REFUSED };

struct writer {
    const struct writers *all;
    unsigned machine;
    pthread_t thread;
    struct random random;
    redisContext *sentinel, *primary;

    pthread_mutex_t lock;
    struct buffer fates;   /* a byte for each write that has been sent */
    uint64_t acknowledged; /* since the last audit */
    size_t through;        /* the count of writes up to the last acknowledged one */
};

struct writers {
    struct cluster *cluster;
    unsigned awaited_replicas;
    atomic_bool is_stopping;
    struct writer writers[MOST_MACHINES];
};

/* ---- Writing ---- */

static redisContext *dial(const struct writer *w, int public_port) {
    int fd =
        network_dial(w->all->cluster->network, place_of(RESIDENT_CLIENT, w->machine), public_port);
    redisContext *connection = fd < 0 ? NULL : redisConnectFd(fd);
    if (connection) redisSetTimeout(connection, (struct timeval){.tv_sec = TIMEOUT_SECONDS});
    return connection;
}

static void hang_up(redisContext **connection) {
    redisFree(*connection);
    *connection = NULL;
}

static void find_primary(struct writer *w) {
    if (!w->sentinel) w->sentinel = dial(w, w->all->cluster->sentinels[w->machine].public_port);
    if (!w->sentinel) return;
    redisReply *reply = redisCommand(w->sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME " CLUSTER_NAME);
    if (!reply) hang_up(&w->sentinel);
    if (reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 && reply->element[1]->str)
        w->primary = dial(w, (int)strtol(reply->element[1]->str, NULL, 10));
    freeReplyObject(reply);
}

/* An integer of at least `least` is a success. */
static enum fate read_fate(redisContext *connection, unsigned least) {
    redisReply *reply = NULL;
    if (redisGetReply(connection, (void **)&reply) != REDIS_OK) return FATE_UNKNOWN;
    enum fate fate = reply->type == REDIS_REPLY_ERROR ? FATE_REFUSED : FATE_UNKNOWN;
    if (reply->type == REDIS_REPLY_INTEGER && reply->integer >= least) fate = FATE_ACKNOWLEDGED;
    freeReplyObject(reply);
    return fate;
}

/* Returns whether the server has taken them all. */
static bool write_batch(struct writer *w) {
    size_t count = 1 + random_below(&w->random, MOST_PIPELINED), first = w->fates.size;
    unsigned awaited = w->all->awaited_replicas;
    pthread_mutex_lock(&w->lock);
    memset(buffer_extend(&w->fates, count), FATE_UNKNOWN, count);
    pthread_mutex_unlock(&w->lock);

    enum fate fates[MOST_PIPELINED];
    for (size_t i = 0; i < count; i++)
        redisAppendCommand(w->primary, "SETBIT " KEY_FORMAT " %llu 1", w->machine,
                           (unsigned long long)first + i);
    if (awaited) redisAppendCommand(w->primary, "WAIT %u %d", awaited, WAIT_MS);
    for (size_t i = 0; i < count; i++) fates[i] = read_fate(w->primary, 0);
    bool is_confirmed = !awaited || read_fate(w->primary, awaited) == FATE_ACKNOWLEDGED;

    pthread_mutex_lock(&w->lock);
    for (size_t i = 0; i < count; i++) {
        if (fates[i] == FATE_ACKNOWLEDGED && !is_confirmed) continue;
        w->fates.data[first + i] = (uint8_t)fates[i];
        if (fates[i] != FATE_ACKNOWLEDGED) continue;
        w->acknowledged++;
        w->through = first + i + 1;
    }
    pthread_mutex_unlock(&w->lock);
    return fates[count - 1] == FATE_ACKNOWLEDGED && !w->primary->err;
}

static void *write_until_stopped(void *context) {
    struct writer *w = context;
    while (!w->all->is_stopping) {
        if (!w->primary) find_primary(w);
        if (w->primary && !write_batch(w)) hang_up(&w->primary);
        usleep(w->primary ? (useconds_t)random_below(&w->random, MOST_REST_US) : RETRY_US);
    }
    hang_up(&w->primary);
    hang_up(&w->sentinel);
    return NULL;
}

struct writers *writers_start(struct cluster *c, unsigned awaited_replicas, uint64_t seed) {
    struct writers *all = mem_zalloc(sizeof *all);
    all->cluster = c;
    all->awaited_replicas = awaited_replicas;
    for (unsigned i = 0; i < c->options->size; i++) {
        struct writer *w = &all->writers[i];
        *w = (struct writer){
            .all = all, .machine = i, .random = {seed + i}, .lock = PTHREAD_MUTEX_INITIALIZER};
        if (pthread_create(&w->thread, NULL, write_until_stopped, w))
            mem_fail("cannot start a thread");
    }
    return all;
}

void writers_stop(struct writers *all) {
    all->is_stopping = true;
    for (unsigned i = 0; i < all->cluster->options->size; i++) {
        pthread_join(all->writers[i].thread, NULL);
        buffer_free(&all->writers[i].fates);
    }
    mem_free(all);
}

/* ---- The audit ---- */

struct inquiry {
    struct writer *writer;
    size_t count;     /* of the writes that it is about */
    redisReply *bits; /* as the first server has them */
};

static bool has_bit(const redisReply *bits, size_t index) {
    return index / 8 < (size_t)bits->len && (uint8_t)bits->str[index / 8] >> (7 - index % 8) & 1;
}

/* Since a client has one batch in flight, the fates of all earlier writes are then noted. */
static enum status gets_through(struct cluster *c, void *context, struct error *err) {
    (void)c;
    struct inquiry *q = context;
    pthread_mutex_lock(&q->writer->lock);
    size_t through = q->writer->through;
    pthread_mutex_unlock(&q->writer->lock);
    if (through > q->count) return STATUS_OK;
    return error_set(err, STATUS_BUSY, "the client on machine %u gets no write through",
                     q->writer->machine + 1);
}

static enum status read_bits(struct process *server, unsigned machine, redisReply **bits,
                             struct error *err) {
    freeReplyObject(*bits);
    *bits = process_ask(server, "GET " KEY_FORMAT, machine);
    if (*bits && ((*bits)->type == REDIS_REPLY_STRING || (*bits)->type == REDIS_REPLY_NIL))
        return STATUS_OK;
    return error_set(err, STATUS_BUSY, "%s answers GET with %s", server->name,
                     *bits && (*bits)->str ? (*bits)->str : "no string");
}

static enum status servers_are_equal(struct cluster *c, void *context, struct error *err) {
    struct inquiry *q = context;
    redisReply *other = NULL;
    enum status st = read_bits(&c->servers[0], q->writer->machine, &q->bits, err);
    for (unsigned i = 1; i < c->options->size && st == STATUS_OK; i++) {
        st = read_bits(&c->servers[i], q->writer->machine, &other, err);
        for (size_t bit = 0; bit < q->count && st == STATUS_OK; bit++)
            if (has_bit(q->bits, bit) != has_bit(other, bit))
                st = error_set(err, STATUS_BUSY, "%s and %s differ in bit %zu of " KEY_FORMAT,
                               c->servers[0].name, c->servers[i].name, bit, q->writer->machine);
    }
    freeReplyObject(other);
    return st;
}

/* A write that is counted as lost or wrong is not counted again. */
static void judge(const struct inquiry *q, struct audit *found) {
    struct writer *w = q->writer;
    pthread_mutex_lock(&w->lock);
    for (size_t i = 0; i < q->count; i++) {
        bool is_lost = w->fates.data[i] == FATE_ACKNOWLEDGED && !has_bit(q->bits, i);
        bool is_wrong = w->fates.data[i] == FATE_REFUSED && has_bit(q->bits, i);
        found->lost += is_lost;
        found->wrong += is_wrong;
        if (is_lost || is_wrong) w->fates.data[i] = FATE_UNKNOWN;
    }
    for (size_t i = w->fates.size; i < (size_t)q->bits->len * 8; i++)
        found->wrong += has_bit(q->bits, i);
    found->acknowledged += w->acknowledged;
    w->acknowledged = 0;
    pthread_mutex_unlock(&w->lock);
}

enum status writers_audit(struct writers *all, struct audit *found, struct error *err) {
    struct cluster *c = all->cluster;
    enum status st = STATUS_OK;
    for (unsigned i = 0; i < c->options->size && st == STATUS_OK; i++) {
        struct inquiry q = {.writer = &all->writers[i]};
        pthread_mutex_lock(&q.writer->lock);
        q.count = q.writer->fates.size;
        pthread_mutex_unlock(&q.writer->lock);
        st = cluster_await(c, gets_through, &q, err);
        if (st == STATUS_OK) st = cluster_await(c, servers_are_equal, &q, err);
        if (st == STATUS_OK) judge(&q, found);
        freeReplyObject(q.bits);
    }
    return st;
}
