#include "server/core/connection.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "engine/client/blocking.h"
#include "engine/client/pubsub.h"
#include "engine/client/tracking.h"
#include "server/core/access.h"
#include "server/core/client_memory.h"
#include "server/core/listeners.h"
#include "server/core/monitor.h"
#include "server/core/output.h"
#include "server/io/tls.h"

enum {
    ACCEPTS_PER_TURN = 128,
    HANDSHAKE_PATIENCE_MS = 30 * 1000,
    IDLE_BUFFER_MS = 1000,
    UNAUTHENTICATED_BYTES = 1024 * 1024, /* of input, and of output */
};

static const char too_many_clients[] = "-ERR max number of clients reached\r\n";
static const char protected_mode[] =
    "-DENIED cairn is running in protected mode: it has no password, so it serves only clients on "
    "its own machine. Set a password with requirepass or, if the network is trusted, set "
    "protected-mode to no.\r\n";

struct address_text connection_peer_text(const struct server *s, const struct connection *c) {
    return address_format(&c->peer, s->unix_path);
}

struct connection *connection_find(struct server *s, uint64_t id) {
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        if (c->client.id == id) return c;
    }
    return NULL;
}

void connection_set_label(char **label, struct slice text) {
    mem_free(*label);
    *label = text.size ? mem_copy_string(text) : NULL;
}

static void refuse(struct server *s, int fd, const char *reply) {
    s->transport->send(s->transport, fd, slice_of(reply));
    s->transport->close(s->transport, fd);
    s->stats.rejected_connections++;
}

static void describe_author(const struct signature *signature, struct buffer *out) {
    const struct connection *c = CONTAINER_OF(signature, struct connection, client.signature);
    struct address_text peer = connection_peer_text(c->client.engine->listener.context, c);
    author_encode(out, &(struct author){.kind = signature->kind,
                                        .user = slice_of(c->client.user->name),
                                        .name = slice_of(c->name ? c->name : ""),
                                        .address = slice_of(peer.text)});
}

/* Returns NULL if it has had to refuse the client after all. */
static struct connection *admit(struct server *s, int fd, const union address *peer, bool is_tls) {
    struct connection *c = mem_alloc(sizeof *c);
    *c = (struct connection){
        .source = {SOURCE_CONNECTION, fd},
        .events = EPOLLIN | EPOLLRDHUP,
        .is_shaking_hands = is_tls,
        .peer = *peer,
        .opened_ms = s->now_ms,
        .active_ms = s->now_ms,
    };
    if (!server_watch(s, EPOLL_CTL_ADD, &c->source, c->events)) {
        mem_free(c);
        refuse(s, fd, too_many_clients);
        return NULL;
    }
    struct link *links[] = {&c->pending_write, &c->held, &c->ready, &c->waiting, &c->monitor};
    for (size_t i = 0; i < COUNT_OF(links); i++) link_init(links[i]);
    client_init(&c->client, s->engine);
    c->client.signature = (struct signature){.kind = AUTHOR_CLIENT, .describe = describe_author};
    c->client.may_block = true;
    c->client.reply.may_borrow = true;
    access_greet(s, c);
    link_before(&s->connections, &c->all);
    s->connection_count++;
    s->stats.connections++;
    if (s->settings->loglevel <= LEVEL_VERBOSE)
        logger_write(&s->log, LEVEL_VERBOSE, "Accepted %s", connection_peer_text(s, c).text);
    return c;
}

/* Over TLS, a refusal can be read only after the handshake. */
static void take_client(struct server *s, int fd, const union address *peer, bool is_tls) {
    bool is_barred = s->settings->protected_mode && access_is_open(s) && !address_is_local(peer);
    if (is_tls) tls_accept(s->transport->tls, fd);
    if (s->connection_count >= (size_t)s->settings->maxclients) {
        refuse(s, fd, too_many_clients);
    } else if (is_barred && !is_tls) {
        refuse(s, fd, protected_mode);
    } else {
        struct connection *c = admit(s, fd, peer, is_tls);
        if (!c || !is_barred) return;
        buffer_append(&c->client.reply.bytes, slice_of(protected_mode));
        s->stats.rejected_connections++;
        connection_finish(s, c);
    }
}

void connection_accept(struct server *s, const struct listener *listener) {
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union address peer = {0};
        int fd = s->transport->accept(s->transport, listener->source.fd, s->settings, &peer);
        if (fd < 0) {
            if (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM) return;
            logger_write(&s->log, LEVEL_WARNING, "Cannot accept a client: %s", strerror(errno));
            listeners_set_paused(s, true);
            return;
        }
        take_client(s, fd, &peer, listener->kind == LISTENER_TLS);
    }
}

/* Afterwards no message or wake-up adds to its output, and no element is popped for it. */
static void stop_waiting(struct server *s, struct connection *c) {
    blocking_cancel(&c->client);
    pubsub_unsubscribe_all(&c->client);
    tracking_forget(&c->client);
    monitor_remove(s, c);
    link_remove(&c->waiting);
    link_remove(&c->ready);
}

void connection_finish(struct server *s, struct connection *c) {
    if (c->phase >= PHASE_DRAINING) return;
    c->phase = PHASE_DRAINING;
    stop_waiting(s, c);
    connection_queue_write(s, c);
}

/* Returns the socket. */
static int retire(struct server *s, struct connection *c) {
    c->phase = PHASE_CLOSED;
    if (c->replica) replication_forget(c->replica);
    c->replica = NULL;
    stop_waiting(s, c);
    link_remove(&c->pending_write);
    output_set_held(s, c, false);
    link_remove(&c->all);
    link_before(&s->closed, &c->all);
    s->connection_count--;
    client_memory_forget(s, c);
    return c->source.fd;
}

void connection_close(struct server *s, struct connection *c, const char *reason) {
    if (c->phase == PHASE_CLOSED) return;
    if (s->settings->loglevel <= LEVEL_VERBOSE)
        logger_write(&s->log, LEVEL_VERBOSE, "Closed %s: %s", connection_peer_text(s, c).text,
                     reason);
    s->transport->close(s->transport, retire(s, c));
}

void connection_free_closed(struct server *s) {
    FOR_EACH_CONNECTION(c, &s->closed, all) {
        link_remove(&c->all);
        client_destroy(&c->client);
        buffer_free(&c->input);
        mem_free(c->greeting);
        mem_free(c->name);
        mem_free(c->library_name);
        mem_free(c->library_version);
        mem_free(c);
    }
}

void connection_free_all(struct server *s, struct buffer *sockets) {
    FOR_EACH_CONNECTION(c, &s->connections, all) * ARRAY_PUSH(sockets, int) = retire(s, c);
    connection_free_closed(s);
}

void connection_log_excess(const struct server *s, const struct connection *c, const char *setting,
                           size_t bytes) {
    logger_write(&s->log, LEVEL_WARNING,
                 "Closing client id=%" PRIu64 " addr=%s name=%s: %zu bytes is over its %s",
                 c->client.id, connection_peer_text(s, c).text, c->name ? c->name : "", bytes,
                 setting);
}

void connection_check_input_limit(struct server *s, struct connection *c) {
    size_t bytes = c->unread.size + c->client.transaction.queued.size;
    size_t limit = c->client.needs_auth ? UNAUTHENTICATED_BYTES
                                        : (size_t)s->settings->client_query_buffer_limit;
    if (LIKELY(bytes <= limit) || c->phase >= PHASE_DRAINING) return;
    connection_log_excess(s, c, "client-query-buffer-limit", bytes);
    s->stats.query_limit_closes++;
    /* After requests that have not run, an error would pass for the reply to the first of them. */
    if (c->paused) {
        connection_close(s, c, "too much input");
        return;
    }
    client_reply_error(&c->client, SLICE("ERR Protocol error: client-query-buffer-limit reached"));
    connection_finish(s, c);
}

static struct output_limit output_limit_of(const struct server *s, const struct connection *c) {
    const struct output_limit *limits = s->settings->output_limits;
    if (c->client.needs_auth) return (struct output_limit){.hard_bytes = UNAUTHENTICATED_BYTES};
    if (!link_alone(&c->monitor)) return limits[CLASS_REPLICA];
    return limits[client_is_subscribed(&c->client) ? CLASS_PUBSUB : CLASS_NORMAL];
}

bool connection_has_room(const struct server *s, const struct connection *c) {
    size_t limit = (size_t)output_limit_of(s, c).hard_bytes;
    return !limit || connection_unsent_bytes(c) + c->client.held_pushes.size < limit;
}

bool connection_check_output_limit(struct server *s, struct connection *c) {
    struct output_limit limit = output_limit_of(s, c);
    int64_t bytes = (int64_t)connection_unsent_bytes(c);
    if (!limit.soft_bytes || bytes < limit.soft_bytes)
        c->over_soft_limit_ms = 0;
    else if (!c->over_soft_limit_ms)
        c->over_soft_limit_ms = s->now_ms;

    bool over_hard = c->client.lost_output || (limit.hard_bytes && bytes >= limit.hard_bytes);
    double over_s = c->over_soft_limit_ms ? (double)(s->now_ms - c->over_soft_limit_ms) / 1e3 : 0;
    bool over_soft = over_s > (double)limit.soft_seconds;
    if (!over_hard && !over_soft) return true;
    connection_log_excess(s, c, "client-output-buffer-limit", (size_t)bytes);
    s->stats.output_limit_closes++;
    connection_close(s, c, "too much output");
    return false;
}

static bool may_time_out(const struct connection *c) {
    return !c->client.blocked && c->phase != PHASE_WAITING && !c->replica &&
           !client_is_subscribed(&c->client) && link_alone(&c->monitor) && link_alone(&c->held) &&
           link_alone(&c->ready);
}

void connection_sweep(struct server *s) {
    int64_t timeout_ms = 1000 * s->settings->timeout;
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        int64_t idle_ms = s->now_ms - c->active_ms;
        if (timeout_ms && idle_ms > timeout_ms && may_time_out(c))
            connection_close(s, c, "idle for too long");
        else if (c->is_shaking_hands && idle_ms > HANDSHAKE_PATIENCE_MS)
            connection_close(s, c, "its TLS handshake takes too long");
        else if (c->client.reply.bytes.size)
            connection_check_output_limit(s, c);
        else if (idle_ms >= IDLE_BUFFER_MS)
            client_memory_free_output(s, c);
    }
}
