#include "engine/client/push.h"

#include "engine/client/unit.h"

enum { UNASKED_OUTPUT_BYTES = 64 * 1024 };

static bool has_room(struct client *client, const struct buffer *output) {
    const struct engine_listener *listener = &client->engine->listener;
    if (UNLIKELY(output->size > UNASKED_OUTPUT_BYTES) && listener->has_room && !client->lost_output)
        client->lost_output = !listener->has_room(listener->context, client);
    return !client->lost_output;
}

void push_send(struct client *client, struct slice bytes) {
    bool mid_reply = client == client->engine->running;
    struct buffer *output =
        mid_reply || client->is_muted ? &client->held_pushes : &client->reply.bytes;
    if (has_room(client, output)) buffer_append(output, bytes);
    if (!mid_reply) unit_add_listener(client);
}
