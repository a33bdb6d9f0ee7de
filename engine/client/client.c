#include "engine/client/client.h"

#include <assert.h>

#include "engine/client/blocking.h"
#include "engine/client/pubsub.h"
#include "engine/client/tracking.h"
#include "engine/client/watch.h"
#include "engine/keyspace/sliced_copy.h"

enum { KEPT_QUEUE_SIZE = 4096 };

static const struct user unrestricted_user = {.name = "default"};

void client_init(struct client *c, struct engine *engine) {
    *c = (struct client){
        .engine = engine,
        .id = ++engine->last_client_id,
        .signature = {.kind = AUTHOR_HOST},
        .user = &unrestricted_user,
        .reply = {.protocol = 2, .limit = (size_t)engine->settings.max_reply_size},
    };
    link_init(&c->transaction.watches);
    link_init(&c->listening);
    for (size_t kind = 0; kind < SUBSCRIPTION_KINDS; kind++) link_init(&c->subscriptions[kind]);
}

void client_discard_transaction(struct client *client) {
    struct transaction *t = &client->transaction;
    t->open = t->dirty_exec = false;
    t->flags = 0;
    t->count = 0;
    buffer_reset(&t->queued, KEPT_QUEUE_SIZE);
    watches_clear(client);
}

void client_reset(struct client *c) {
    sliced_copy_release(c->engine, c);
    client_discard_transaction(c);
    blocking_cancel(c);
    pubsub_unsubscribe_all(c);
    tracking_stop(c);
    c->db_index = 0;
    c->no_touch = c->is_muted = false;
    c->reply.protocol = 2;
}

void client_destroy(struct client *c) {
    client_reset(c);
    tracking_forget(c);
    link_remove(&c->listening);
    buffer_free(&c->transaction.queued);
    buffer_free(&c->held_pushes);
    reply_free(&c->reply);
}

void client_move(struct client *c, struct engine *to) {
    assert(!c->blocked && c != c->engine->running);
    pubsub_move(c, to->pubsub);
    watches_move(c, to->watches);
    tracking_move(c, to);
    c->engine = to;
    signature_renew(&c->signature);
}

void client_reply_error(struct client *c, struct slice message) {
    reply_error(&c->reply, message);
    stats_count_error(&c->engine->stats, message);
}

void client_wake(struct client *c) {
    const struct engine_listener *listener = &c->engine->listener;
    if (listener->wake) listener->wake(listener->context, c);
}
