#include "server/core/listeners.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/words.h"

const char *const listener_port_settings[LISTENER_KINDS] = {
    [LISTENER_PLAIN] = "port", [LISTENER_TLS] = "tls-port", [LISTENER_METRICS] = "metrics-port"};

static void add_listener(struct server *s, int fd, enum listener_kind kind) {
    s->listeners[s->listener_count++] = (struct listener){{SOURCE_LISTENER, fd}, kind};
}

static enum status open_port(struct server *s, int64_t port, enum listener_kind kind,
                             struct error *err) {
    struct slice hosts = slice_of(port ? s->settings->bind : "");
    size_t count = 0;
    for (struct slice word; (word = words_take_plain(&hosts)).size;) {
        if (++count > MAX_BIND_ADDRESSES)
            return error_set(err, STATUS_INVALID, "bind has over %d addresses", MAX_BIND_ADDRESSES);
        bool optional = word.data[0] == '-';
        char *host = mem_copy_string(slice_after(word, optional));
        int fd;
        enum status st =
            s->transport->listen_tcp(s->transport, host, (uint16_t)port, s->settings, &fd, err);
        mem_free(host);
        if (st == STATUS_OK)
            add_listener(s, fd, kind);
        else if (st != STATUS_NOT_FOUND || !optional)
            return st;
    }
    return STATUS_OK;
}

static bool clients_can_connect(const struct server *s) {
    for (size_t i = 0; i < s->listener_count; i++)
        if (s->listeners[i].kind != LISTENER_METRICS) return true;
    return s->settings->unixsocket[0];
}

enum status listeners_open_tcp(struct server *s, unsigned kinds, struct error *err) {
    const int64_t ports[LISTENER_KINDS] = {[LISTENER_PLAIN] = s->settings->port,
                                           [LISTENER_TLS] = s->settings->tls.port,
                                           [LISTENER_METRICS] = s->settings->metrics_port};
    enum status st = STATUS_OK;
    for (enum listener_kind kind = 0; kind < LISTENER_KINDS && st == STATUS_OK; kind++)
        if (kinds & 1U << kind) st = open_port(s, ports[kind], kind, err);
    if (st != STATUS_OK || clients_can_connect(s)) return st;
    return error_set(err, STATUS_INVALID,
                     "there is nothing to listen on: set bind and port or tls-port, or unixsocket");
}

enum status listeners_open_unix(struct server *s, struct error *err) {
    if (!s->settings->unixsocket[0] || s->unix_path) return STATUS_OK;
    char *path = config_resolve_path(s->config, s->settings->unixsocket);
    int fd;
    enum status st = s->transport->listen_unix(s->transport, path, s->settings, &fd, err);
    if (st != STATUS_OK) {
        mem_free(path);
        return st;
    }
    s->unix_path = path;
    add_listener(s, fd, LISTENER_PLAIN);
    return STATUS_OK;
}

enum status listeners_start(struct server *s, struct error *err) {
    for (size_t i = 0; !s->accepting && i < s->listener_count; i++)
        if (!server_watch(s, EPOLL_CTL_ADD, &s->listeners[i].source, EPOLLIN))
            return error_from_errno(err, errno, "cannot watch for connections");
    s->accepting = true;
    return STATUS_OK;
}

/* The old ones go first, since the new may need their port. */
enum status listeners_reopen_tcp(struct server *s, unsigned kinds, struct error *err) {
    size_t count = s->listener_count;
    s->listener_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct listener old = s->listeners[i];
        server_watch(s, EPOLL_CTL_DEL, &old.source, 0);
        s->listeners[i].source.fd = -1; /* This turn may still have an event for it. */
        if (kinds & 1U << old.kind &&
            s->transport->own_address(s->transport, old.source.fd).any.sa_family != AF_UNIX)
            s->transport->close(s->transport, old.source.fd);
        else
            add_listener(s, old.source.fd, old.kind);
    }
    s->accepting = s->accepting_paused = false;
    enum status st = listeners_open_tcp(s, kinds, err);
    return st == STATUS_OK ? listeners_start(s, err) : st;
}

void listeners_set_paused(struct server *s, bool paused) {
    s->accepting_paused = paused;
    for (size_t i = 0; i < s->listener_count; i++)
        server_watch(s, EPOLL_CTL_MOD, &s->listeners[i].source, paused ? 0 : EPOLLIN);
}

void listeners_describe(const struct server *s, struct buffer *out) {
    for (size_t i = 0; i < s->listener_count; i++) {
        union address own = s->transport->own_address(s->transport, s->listeners[i].source.fd);
        buffer_printf(out, "%s%s", i ? ", " : "",
                      own.any.sa_family == AF_UNIX ? s->unix_path : address_format(&own, "").text);
        if (s->listeners[i].kind == LISTENER_TLS) buffer_append(out, SLICE(" (TLS)"));
        if (s->listeners[i].kind == LISTENER_METRICS) buffer_append(out, SLICE(" (metrics)"));
    }
}

void listeners_close(struct server *s) {
    for (size_t i = 0; i < s->listener_count; i++)
        s->transport->close(s->transport, s->listeners[i].source.fd);
    if (s->unix_path && s->process.is_ours) unlink(s->unix_path);
    mem_free(s->unix_path);
}
