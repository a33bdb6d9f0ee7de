#include "engine/client/pubsub.h"

#include "engine/base/alloc.h"
#include "engine/base/glob.h"
#include "engine/client/roster.h"

enum { UNASKED_OUTPUT_BYTES = 64 * 1024 };

struct pubsub {
    struct roster *by_kind;
    struct reply message; /* in RESP3; RESP2 differs in the first byte */
};

struct pubsub *pubsub_new(const struct engine *engine) {
    struct pubsub *p = mem_alloc(sizeof *p);
    *p = (struct pubsub){.by_kind = rosters_new(SUBSCRIPTION_KINDS, &engine->secret),
                         .message = {.protocol = 3, .limit = SIZE_MAX}};
    return p;
}

void pubsub_free(struct pubsub *p) {
    rosters_free(p->by_kind, SUBSCRIPTION_KINDS);
    buffer_free(&p->message.bytes);
    mem_free(p);
}

void pubsub_subscribe(struct client *client, enum subscription_kind kind, struct slice name) {
    struct roster *roster = &client->engine->pubsub->by_kind[kind];
    client->subscription_counts[kind] +=
        roster_join(roster, name, client, &client->subscriptions[kind]);
}

void pubsub_unsubscribe(struct client *client, enum subscription_kind kind, struct slice name) {
    struct roster *roster = &client->engine->pubsub->by_kind[kind];
    client->subscription_counts[kind] -=
        roster_leave(roster, name, client, &client->subscriptions[kind]);
}

struct slice pubsub_first_name(const struct client *client, enum subscription_kind kind) {
    return topic_name(MEMBER_OF_CLIENT(client->subscriptions[kind].next)->topic);
}

void pubsub_unsubscribe_all(struct client *client) {
    for (size_t kind = 0; kind < SUBSCRIPTION_KINDS; kind++) {
        roster_leave_all(&client->subscriptions[kind]);
        client->subscription_counts[kind] = 0;
    }
}

void pubsub_move(struct client *client, struct pubsub *to) {
    for (size_t kind = 0; kind < SUBSCRIPTION_KINDS; kind++) {
        struct link *memberships = &client->subscriptions[kind];
        for (size_t left = client->subscription_counts[kind]; left; left--) {
            struct topic *oldest = MEMBER_OF_CLIENT(memberships->next)->topic;
            roster_join(&to->by_kind[kind], topic_name(oldest), client, memberships);
            roster_leave(oldest->roster, topic_name(oldest), client, memberships);
        }
    }
}

static bool has_room(struct client *client, const struct buffer *output) {
    const struct engine_listener *listener = &client->engine->listener;
    if (UNLIKELY(output->size > UNASKED_OUTPUT_BYTES) && listener->has_room && !client->lost_output)
        client->lost_output = !listener->has_room(listener->context, client);
    return !client->lost_output;
}

static size_t deliver(struct engine *engine, const struct topic *topic, const struct slice *parts,
                      size_t part_count) {
    struct reply *message = &engine->pubsub->message;
    reply_header(message, REPLY_PUSH, part_count);
    for (size_t i = 0; i < part_count; i++) reply_bulk(message, parts[i]);
    for (struct link *link = topic->members.next; link != &topic->members; link = link->next) {
        struct client *client = MEMBER_OF_TOPIC(link)->client;
        bool mid_reply = client == engine->running;
        message->bytes.data[0] = client->reply.protocol == 3 ? REPLY_PUSH : REPLY_ARRAY;
        struct buffer *output = mid_reply ? &client->held_pushes : &client->reply.bytes;
        if (has_room(client, output)) buffer_append(output, buffer_slice(&message->bytes));
        if (!mid_reply) client_wake(client);
    }
    buffer_reset(&message->bytes, 64 * KIB);
    return topic->member_count;
}

size_t pubsub_publish(struct engine *engine, struct slice channel, struct slice message,
                      bool to_shard) {
    const struct roster *by_kind = engine->pubsub->by_kind;
    const struct topic *topic =
        roster_find(&by_kind[to_shard ? SUBSCRIBE_SHARD : SUBSCRIBE_CHANNEL], channel);
    const struct slice plain[] = {to_shard ? SLICE("smessage") : SLICE("message"), channel,
                                  message};
    size_t count = topic ? deliver(engine, topic, plain, COUNT_OF(plain)) : 0;

    struct table_iterator it = {0};
    while (!to_shard && (topic = table_next(&by_kind[SUBSCRIBE_PATTERN].topics, &it))) {
        const struct slice matched[] = {SLICE("pmessage"), topic_name(topic), channel, message};
        if (glob_match(topic_name(topic), channel))
            count += deliver(engine, topic, matched, COUNT_OF(matched));
    }
    return count;
}

size_t pubsub_name_count(const struct pubsub *p, enum subscription_kind kind) {
    return p->by_kind[kind].topics.count;
}

size_t pubsub_subscriber_count(const struct pubsub *p, enum subscription_kind kind,
                               struct slice name) {
    const struct topic *topic = roster_find(&p->by_kind[kind], name);
    return topic ? topic->member_count : 0;
}

void pubsub_list_names(const struct pubsub *p, enum subscription_kind kind, struct buffer *names) {
    struct table_iterator it = {0};
    for (const struct topic *topic; (topic = table_next(&p->by_kind[kind].topics, &it));)
        *ARRAY_PUSH(names, struct slice) = topic_name(topic);
}
