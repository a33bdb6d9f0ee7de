#include "server/core/connection_text.h"

#include <inttypes.h>

#include "engine/client/blocking.h"
#include "engine/client/tracking.h"
#include "engine/dispatch/request.h"
#include "server/core/client_memory.h"
#include "server/core/round.h"

static const struct user superuser = {.name = "(superuser)"};

bool connection_pose_as_primary(const struct server *s, struct connection *c) {
    struct primary_link link;
    if (!replication_primary_link(s->replication, &link)) return false;
    *c = (struct connection){
        .source.fd = link.fd,
        .phase = PHASE_LINKED,
        .client = {.id = link.client_id, .user = &superuser, .reply.protocol = 2},
        .peer = link.address,
        .opened_ms = MIN(link.opened_ms, s->now_ms),
        .active_ms = MIN(link.heard_ms, s->now_ms)};
    link_init(&c->monitor);
    link_init(&c->client.transaction.watches);
    return true;
}

bool connection_is_primary(const struct connection *c) {
    return c->client.user == &superuser;
}

static void append_flags(const struct connection *c, struct buffer *out) {
    const struct tracker *tracker = c->client.tracker;
    const struct {
        bool set;
        char letter;
    } flags[] = {
        {!link_alone(&c->monitor), 'O'},
        {c->replica != NULL, 'S'},
        {connection_is_primary(c), 'M'},
        {client_is_subscribed(&c->client), 'P'},
        {c->client.transaction.open, 'x'},
        {connection_is_blocked(c), 'b'},
        {tracker && tracker->is_on, 't'},
        {tracker && tracker->is_broken, 'R'},
        {tracker && tracker->options & TRACK_BROADCAST, 'B'},
        {c->client.transaction.dirty_watch, 'd'},
        {c->phase == PHASE_DRAINING, 'c'},
        {c->peer.any.sa_family == AF_UNIX, 'U'},
        {c->no_evict && !c->replica, 'e'},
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

static const char *command_name(const struct connection *c) {
    if (c->phase == PHASE_WAITING && c->wait.held_back) return c->wait.held_back->full_name;
    return c->client.last_command ? c->client.last_command->full_name : "NULL";
}

static size_t sum_of_sizes(const struct slice *argv, size_t argc) {
    size_t size = 0;
    for (size_t i = 0; i < argc; i++) size += argv[i].size;
    return size;
}

/* A request that is running is still in the input. Output is one buffer, with no list after it. */
static void append_buffers(const struct server *s, const struct connection *c, struct buffer *out) {
    size_t input_bytes = c->unread.size, argument_bytes = 0;
    if (c->client.blocked) {
        const struct wait *wait = blocking_wait(&c->client);
        argument_bytes = sum_of_sizes(wait->argv, wait->argc);
    } else if (c->round && (c == s->current || c == s->busy)) {
        const struct request *request = round_running_request(c->round);
        input_bytes += resp_request_size(request->argv, request->argc);
        argument_bytes = sum_of_sizes(request->argv, request->argc);
    }
    const struct reply *reply = &c->client.reply;
    size_t unsent = connection_unsent_bytes(c);
    buffer_printf(out, " qbuf=%zu qbuf-free=%zu argv-mem=%zu multi-mem=%zu rbs=%zu rbp=%zu",
                  input_bytes, c->input.capacity - c->input.size, argument_bytes,
                  c->client.transaction.queued.size, reply->bytes.capacity, reply->bytes.size);
    buffer_printf(out, " obl=%zu oll=0 omem=%zu omem-shared=%zu omem-unshared=%zu", unsent, unsent,
                  reply->borrowed_bytes, unsent - reply->borrowed_bytes);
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
    append_buffers(s, c, out);
    buffer_printf(out, " tot-mem=%zu events=%s%s cmd=%s user=%s redir=%" PRId64 " resp=%d",
                  client_memory_of(c), c->input_ended ? "" : "r", c->sent < c->sendable ? "w" : "",
                  command_name(c), client->user->name, tracking_redirect_id(client),
                  client->reply.protocol);
    buffer_printf(out, " lib-name=%s lib-ver=%s io-thread=0", or_empty(c->library_name),
                  or_empty(c->library_version));
    buffer_printf(out, " tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64 " tot-cmds=%" PRIu64,
                  c->input_bytes, c->output_bytes, c->commands);
    buffer_printf(out,
                  " read-events=%" PRIu64 " avg-pipeline-len-sum=%" PRIu64
                  " avg-pipeline-len-cnt=%" PRIu64 "\n",
                  c->reads, c->pipelined, c->pipelines);
}
