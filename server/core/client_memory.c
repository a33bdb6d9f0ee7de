#include "server/core/client_memory.h"

#include <assert.h>
#include <stdlib.h>

enum {
    KEPT_BUDGET_BYTES = 16 * 1024 * 1024,
    ALWAYS_KEPT_BYTES = 1024,            /* about what the connection takes anyway */
    MIN_LIMIT_BYTES = 128 * 1024,        /* so that a mistaken limit leaves room to correct it */
    MIN_AUTO_BYTES = 1024 * 1024 * 1024, /* two of the longest strings */
};

size_t client_memory_of(const struct connection *c) {
    return sizeof *c + c->input.capacity + reply_memory(&c->client.reply) +
           c->client.transaction.queued.capacity + c->client.membership_bytes;
}

static size_t limit_bytes(const struct server *s) {
    struct clients_limit limit = s->settings->maxmemory_clients;
    size_t maxmemory = (size_t)s->engine->settings.maxmemory, amount = (size_t)limit.amount;
    if (limit.unit == LIMIT_AUTO)
        return MAX(maxmemory ? maxmemory : s->client_memory.machine_bytes / 2,
                   (size_t)MIN_AUTO_BYTES);
    if (amount == 0 || (limit.unit == LIMIT_PERCENT && !maxmemory)) return SIZE_MAX;
    return MAX(limit.unit == LIMIT_PERCENT ? maxmemory / 100 * amount : amount,
               (size_t)MIN_LIMIT_BYTES);
}

static int largest_first(const void *left, const void *right) {
    const struct connection *a = *(struct connection *const *)left,
                            *b = *(struct connection *const *)right;
    if (a->counted_bytes != b->counted_bytes) return a->counted_bytes > b->counted_bytes ? -1 : 1;
    return a->client.id > b->client.id ? -1 : 1;
}

/* A client whose script is running cannot be closed, and the others are not to pay for it. */
static void evict_down_to(struct server *s, size_t limit) {
    if (s->busy) limit += s->busy->counted_bytes;
    struct buffer list = {0};
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        if (c->counted_bytes && c != s->busy) *ARRAY_PUSH(&list, struct connection *) = c;
    }
    struct connection **victims = ARRAY_ITEMS(&list, struct connection *);
    size_t count = ARRAY_COUNT(&list, struct connection *);
    if (count) qsort(victims, count, sizeof *victims, largest_first);
    for (size_t i = 0; i < count && s->client_memory.counted_bytes > limit; i++) {
        connection_log_excess(s, victims[i], "share of maxmemory-clients",
                              victims[i]->counted_bytes);
        s->stats.evicted_clients++;
        connection_close(s, victims[i], "evicted");
    }
    assert(s->client_memory.counted_bytes <= limit);
    buffer_free(&list);
}

void client_memory_enforce(struct server *s) {
    FOR_EACH_CONNECTION(c, &s->pending_write, pending_write) client_memory_count(s, c);
    if (LIKELY(s->client_memory.counted_bytes <= MIN_LIMIT_BYTES)) return;
    size_t limit = limit_bytes(s);
    if (s->client_memory.counted_bytes > limit) evict_down_to(s, limit);
}

static void set_kept(struct server *s, struct connection *c, size_t bytes) {
    s->client_memory.kept_bytes += bytes - c->kept_bytes;
    c->kept_bytes = bytes;
}

void client_memory_reset_output(struct server *s, struct connection *c) {
    struct buffer *output = &c->client.reply.bytes;
    size_t room = KEPT_BUDGET_BYTES - (s->client_memory.kept_bytes - c->kept_bytes);
    buffer_reset(output, MAX(room, (size_t)ALWAYS_KEPT_BYTES));
    set_kept(s, c, output->capacity > ALWAYS_KEPT_BYTES ? output->capacity : 0);
}

void client_memory_free_output(struct server *s, struct connection *c) {
    reply_free(&c->client.reply);
    set_kept(s, c, 0);
}

void client_memory_forget(struct server *s, struct connection *c) {
    set_kept(s, c, 0);
    s->client_memory.counted_bytes -= c->counted_bytes;
    c->counted_bytes = 0;
}
