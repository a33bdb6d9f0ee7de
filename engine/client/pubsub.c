#include "engine/client/pubsub.h"

#include "base/alloc.h"
#include "base/glob.h"
#include "engine/client/push.h"
#include "engine/client/waiters.h"

struct pubsub {
    struct waiter_index *by_kind;
    struct reply message; /* in RESP3; RESP2 differs in the first byte */
};

struct pubsub *pubsub_new(const struct engine *engine) {
    struct pubsub *p = mem_alloc(sizeof *p);
    *p = (struct pubsub){.by_kind = waiter_indexes_new(SUBSCRIPTION_KINDS, &engine->secret),
                         .message = {.protocol = 3, .limit = SIZE_MAX}};
    return p;
}

void pubsub_free(struct pubsub *p) {
    waiter_indexes_free(p->by_kind, SUBSCRIPTION_KINDS);
    buffer_free(&p->message.bytes);
    mem_free(p);
}

void pubsub_subscribe(struct client *client, enum subscription_kind kind, struct slice name) {
    struct waiter_index *waiter_index = &client->engine->pubsub->by_kind[kind];
    client->subscription_counts[kind] +=
        waiters_join(waiter_index, name, client, &client->subscriptions[kind]);
}

void pubsub_unsubscribe(struct client *client, enum subscription_kind kind, struct slice name) {
    struct waiter_index *waiter_index = &client->engine->pubsub->by_kind[kind];
    client->subscription_counts[kind] -=
        waiters_leave(waiter_index, name, client, &client->subscriptions[kind]);
}

struct slice pubsub_first_name(const struct client *client, enum subscription_kind kind) {
    return waiters_name(MEMBER_OF_CLIENT(client->subscriptions[kind].next)->waiters);
}

void pubsub_unsubscribe_all(struct client *client) {
    for (size_t kind = 0; kind < SUBSCRIPTION_KINDS; kind++) {
        waiters_leave_all(&client->subscriptions[kind]);
        client->subscription_counts[kind] = 0;
    }
}

void pubsub_move(struct client *client, struct pubsub *to) {
    for (size_t kind = 0; kind < SUBSCRIPTION_KINDS; kind++) {
        struct link *memberships = &client->subscriptions[kind];
        for (size_t left = client->subscription_counts[kind]; left; left--) {
            struct waiters *oldest = MEMBER_OF_CLIENT(memberships->next)->waiters;
            waiters_join(&to->by_kind[kind], waiters_name(oldest), client, memberships);
            waiters_leave(oldest->waiter_index, waiters_name(oldest), client, memberships);
        }
    }
}

static size_t deliver(struct engine *engine, const struct waiters *waiters,
                      const struct slice *parts, size_t part_count) {
    struct reply *message = &engine->pubsub->message;
    reply_header(message, REPLY_PUSH, part_count);
    for (size_t i = 0; i < part_count; i++) reply_bulk(message, parts[i]);
    for (struct link *link = waiters->members.next; link != &waiters->members; link = link->next) {
        struct client *client = MEMBER_OF_WAITERS(link)->client;
        message->bytes.data[0] = client->reply.protocol == 3 ? REPLY_PUSH : REPLY_ARRAY;
        push_send(client, buffer_slice(&message->bytes));
    }
    buffer_reset(&message->bytes, 64 * KIB);
    return waiters->member_count;
}

size_t pubsub_publish(struct engine *engine, struct slice channel, struct slice message,
                      bool to_shard) {
    const struct waiter_index *by_kind = engine->pubsub->by_kind;
    const struct waiters *waiters =
        waiters_find(&by_kind[to_shard ? SUBSCRIBE_SHARD : SUBSCRIBE_CHANNEL], channel);
    const struct slice plain[] = {to_shard ? SLICE("smessage") : SLICE("message"), channel,
                                  message};
    size_t count = waiters ? deliver(engine, waiters, plain, COUNT_OF(plain)) : 0;

    struct table_iterator it = {0};
    while (!to_shard && (waiters = table_next(&by_kind[SUBSCRIBE_PATTERN].names, &it))) {
        const struct slice matched[] = {SLICE("pmessage"), waiters_name(waiters), channel, message};
        if (glob_match(waiters_name(waiters), channel))
            count += deliver(engine, waiters, matched, COUNT_OF(matched));
    }
    return count;
}

size_t pubsub_name_count(const struct pubsub *p, enum subscription_kind kind) {
    return p->by_kind[kind].names.count;
}

size_t pubsub_subscriber_count(const struct pubsub *p, enum subscription_kind kind,
                               struct slice name) {
    const struct waiters *waiters = waiters_find(&p->by_kind[kind], name);
    return waiters ? waiters->member_count : 0;
}

void pubsub_list_names(const struct pubsub *p, enum subscription_kind kind, struct buffer *names) {
    struct table_iterator it = {0};
    for (const struct waiters *waiters; (waiters = table_next(&p->by_kind[kind].names, &it));)
        *ARRAY_PUSH(names, struct slice) = waiters_name(waiters);
}
