/* Channels and patterns. Messages go straight to the subscribers' output. */
#pragma once

#include "engine/client/client.h"

struct pubsub *pubsub_new(const struct engine *engine);
void pubsub_free(struct pubsub *p);

/* Both are harmless to repeat. */
void pubsub_subscribe(struct client *client, enum subscription_kind kind, struct slice name);
void pubsub_unsubscribe(struct client *client, enum subscription_kind kind, struct slice name);
/* The name of the client's oldest subscription of a kind that it has; good while that lasts. */
struct slice pubsub_first_name(const struct client *client, enum subscription_kind kind);
void pubsub_unsubscribe_all(struct client *client);
void pubsub_move(struct client *client, struct pubsub *to); /* for client_move */

/* Returns how many deliveries there were. */
size_t pubsub_publish(struct engine *engine, struct slice channel, struct slice message,
                      bool to_shard);

/* Names that have a subscriber. */
size_t pubsub_name_count(const struct pubsub *p, enum subscription_kind kind);
size_t pubsub_subscriber_count(const struct pubsub *p, enum subscription_kind kind,
                               struct slice name);
/* Appends them to `names` as slices, good until the next change. */
void pubsub_list_names(const struct pubsub *p, enum subscription_kind kind, struct buffer *names);
