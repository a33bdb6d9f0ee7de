/* Output that a client has not asked for: messages and invalidations. */
#pragma once

#include "engine/client/client.h"

/* Adds one whole push to the client's output, never in the middle of a reply. It leaves once what
 * the unit under way has done is committed. */
void push_send(struct client *client, struct slice bytes);

/* Between replies: lets out the pushes that were held back. */
static inline void push_release(struct client *client) {
    if (LIKELY(!client->held_pushes.size)) return;
    buffer_append(&client->reply.bytes, buffer_slice(&client->held_pushes));
    buffer_free(&client->held_pushes);
}
