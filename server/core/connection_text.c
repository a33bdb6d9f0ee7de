#include "server/core/connection_text.h"

#include <inttypes.h>

#include "engine/client/tracking.h"
#include "server/core/client_memory.h"

static void append_flags(const struct connection *c, struct buffer *out) {
    const struct tracker *tracker = c->client.tracker;
    const struct {
        bool set;
        char letter;
    } flags[] = {
        {!link_alone(&c->monitor), 'O'},
        {client_is_subscribed(&c->client), 'P'},
        {c->client.transaction.open, 'x'},
        {connection_is_blocked(c), 'b'},
        {tracker && tracker->is_on, 't'},
        {tracker && tracker->is_broken, 'R'},
        {tracker && tracker->options & TRACK_BROADCAST, 'B'},
        {c->client.transaction.dirty_watch, 'd'},
        {c->phase == PHASE_DRAINING, 'c'},
        {c->peer.any.sa_family == AF_UNIX, 'U'},
        {c->no_evict, 'e'},
        {c->client.no_touch, 'T'},
    };
    size_t size_before = out->size;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].set) buffer_append_u8(out, (uint8_t)flags[i].letter);
    if (out->size == size_before) buffer_append_u8(out, 'N');
}

struct address_text connection_own_text(const struct server *s, const struct connection *c) {
    union address own = s->transport->own_address(s->transport, c->source.fd);
    return address_format(&own, s->unix_path);
}

static const char *or_empty(const char *label) {
    return label ? label : "";
}

void connection_describe(const struct server *s, const struct connection *c, struct buffer *out) {
    const struct client *client = &c->client;
    const struct transaction *multi = &client->transaction;
    const size_t *subscriptions = client->subscription_counts;
    size_t watches = 0;
    for (const struct link *at = multi->watches.next; at != &multi->watches; at = at->next)
        watches++;

    buffer_printf(out, "id=%" PRIu64 " addr=%s laddr=%s fd=%d name=%s", client->id,
                  connection_peer_text(s, c).text, connection_own_text(s, c).text, c->source.fd,
                  or_empty(c->name));
    buffer_printf(out,
                  " age=%" PRId64 " idle=%" PRId64 " flags=", (s->now_ms - c->opened_ms) / 1000,
                  (s->now_ms - c->active_ms) / 1000);
    append_flags(c, out);
    buffer_printf(out, " db=%" PRIu32 " sub=%zu psub=%zu ssub=%zu multi=%" PRId64 " watch=%zu",
                  client->db_index, subscriptions[SUBSCRIBE_CHANNEL],
                  subscriptions[SUBSCRIBE_PATTERN], subscriptions[SUBSCRIBE_SHARD],
                  multi->open ? (int64_t)multi->count : -1, watches);
    /* There is no second copy of the arguments, and output is one buffer rather than a list. */
    buffer_printf(out, " qbuf=%zu qbuf-free=%zu argv-mem=0 multi-mem=%zu obl=%zu oll=0 omem=%zu",
                  c->unread.size, c->input.capacity - c->input.size, multi->queued.size,
                  connection_unsent_bytes(c), connection_unsent_bytes(c));
    buffer_printf(out, " tot-mem=%zu events=%s%s cmd=%s user=%s redir=%" PRId64 " resp=%d",
                  client_memory_of(c), c->input_ended ? "" : "r", c->sent < c->sendable ? "w" : "",
                  client->last_command ? client->last_command->full_name : "NULL",
                  client->user->name, tracking_redirect_id(client), client->reply.protocol);
    buffer_printf(out, " lib-name=%s lib-ver=%s", or_empty(c->library_name),
                  or_empty(c->library_version));
    buffer_printf(out, " tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64 " tot-cmds=%" PRIu64 "\n",
                  c->input_bytes, c->output_bytes, c->commands);
}
