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

enum status listeners_open_tcp(struct server *s, struct error *err) {
    enum status st = open_port(s, s->settings->port, LISTENER_PLAIN, err);
    if (st == STATUS_OK) st = open_port(s, s->settings->tls.port, LISTENER_TLS, err);
    if (st != STATUS_OK) return st;
    if (s->listener_count || s->settings->unixsocket[0])
        return open_port(s, s->settings->metrics_port, LISTENER_METRICS, err);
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
enum status listeners_reopen_tcp(struct server *s, struct error *err) {
    int unix_fd = -1;
    for (size_t i = 0; i < s->listener_count; i++) {
        struct source *listener = &s->listeners[i].source;
        server_watch(s, EPOLL_CTL_DEL, listener, 0);
        if (s->transport->own_address(s->transport, listener->fd).any.sa_family == AF_UNIX)
            unix_fd = listener->fd;
        else
            s->transport->close(s->transport, listener->fd);
        listener->fd = -1; /* This turn may still have an event for it. */
    }
    s->listener_count = 0;
    s->accepting = s->accepting_paused = false;
    enum status st = listeners_open_tcp(s, err);
    if (unix_fd >= 0) add_listener(s, unix_fd, LISTENER_PLAIN);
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
