#include "server/io/sockets.h"

#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "server/io/poller.h"
#include "server/io/tls.h"

enum {
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
    KEEPALIVE_PROBES = 3,
    MAX_KEEPALIVE_S = 32767, /* the kernel's */
};

struct sockets {
    struct transport transport;
    int epoll_fd;
    struct poller poller;
};

static struct sockets *sockets_of(struct transport *t) {
    return CONTAINER_OF(t, struct sockets, transport);
}

static union address own_address(struct transport *t, int fd) {
    (void)t;
    union address own = {0};
    getsockname(fd, &own.any, &(socklen_t){sizeof own});
    return own;
}

static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Returns 0 or an errno. */
static int listen_at(const struct addrinfo *place, int backlog, int *fd) {
    *fd = socket(place->ai_family, SOCKET_TYPE, 0);
    if (*fd < 0) return errno;
    set_option(*fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (place->ai_family == AF_INET6) set_option(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(*fd, place->ai_addr, place->ai_addrlen) == 0 && listen(*fd, backlog) == 0) return 0;
    int code = errno;
    close(*fd);
    return code;
}

static enum status listen_tcp(struct transport *t, const char *host, uint16_t port_number,
                              const struct server_settings *settings, int *fd, struct error *err) {
    (void)t;
    char port[8];
    snprintf(port, sizeof port, "%u", port_number);
    bool any = strcmp(host, "*") == 0 || strcmp(host, "::*") == 0;
    struct addrinfo *place, wanted = {.ai_family = strchr(host, ':') ? AF_INET6 : AF_INET,
                                      .ai_socktype = SOCK_STREAM,
                                      .ai_flags = AI_PASSIVE};
    int code = getaddrinfo(any ? NULL : host, port, &wanted, &place);
    if (code)
        return error_set(err, STATUS_NOT_FOUND, "cannot listen on %s: %s", host,
                         gai_strerror(code));
    code = listen_at(place, (int)settings->tcp_backlog, fd);
    freeaddrinfo(place);
    if (code == 0) return STATUS_OK;
    error_from_errno(err, code, "cannot listen on %s port %s", host, port);
    return code == EADDRNOTAVAIL || code == EAFNOSUPPORT ? STATUS_NOT_FOUND : STATUS_IO;
}

static bool is_abandoned_socket(const struct sockaddr_un *address) {
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) return false;
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    bool abandoned = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
                     errno == ECONNREFUSED;
    close(probe);
    return abandoned;
}

static enum status listen_unix(struct transport *t, const char *path,
                               const struct server_settings *settings, int *fd, struct error *err) {
    (void)t;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_set(err, STATUS_INVALID,
                         "cannot listen on %s: the path is over %zu bytes long", path,
                         sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path) + 1);
    const struct group *group =
        settings->unixsocketgroup[0] ? getgrnam(settings->unixsocketgroup) : NULL;
    if (settings->unixsocketgroup[0] && !group)
        return error_set(err, STATUS_INVALID, "unixsocketgroup: there is no group %s",
                         settings->unixsocketgroup);
    if (is_abandoned_socket(&address)) unlink(path);

    *fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (*fd >= 0 && bind(*fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        (!group || chown(path, (uid_t)-1, group->gr_gid) == 0) &&
        (!settings->unixsocketperm || chmod(path, (mode_t)settings->unixsocketperm) == 0) &&
        listen(*fd, (int)settings->tcp_backlog) == 0)
        return STATUS_OK;
    enum status st = error_from_errno(err, errno, "cannot listen on %s", path);
    if (*fd >= 0) close(*fd);
    return st;
}

static void tune_tcp(int fd, int64_t keepalive_s) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (keepalive_s == 0) return;
    int idle_s = (int)MIN(keepalive_s, MAX_KEEPALIVE_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_s);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, MAX(idle_s / KEEPALIVE_PROBES, 1));
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static int accept_one(struct transport *t, int listener, const struct server_settings *settings,
                      union address *peer) {
    (void)t;
    int fd =
        accept4(listener, &peer->any, &(socklen_t){sizeof *peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && peer->any.sa_family != AF_UNIX) tune_tcp(fd, settings->tcp_keepalive);
    return fd;
}

static enum status resolve(const struct endpoint *name, unsigned attempt, union address *address,
                           struct error *err) {
    char port[8];
    snprintf(port, sizeof port, "%u", name->port);
    struct addrinfo *places, wanted = {.ai_socktype = SOCK_STREAM};
    int code = getaddrinfo(name->host, port, &wanted, &places);
    if (code) return error_set(err, STATUS_NOT_FOUND, "%s", gai_strerror(code));
    const struct addrinfo *place = places;
    unsigned count = 1;
    for (const struct addrinfo *at = places->ai_next; at; at = at->ai_next) count++;
    for (attempt %= count; attempt > 0 && place->ai_next; attempt--) place = place->ai_next;
    memcpy(address, place->ai_addr, MIN(sizeof *address, (size_t)place->ai_addrlen));
    freeaddrinfo(places);
    return STATUS_OK;
}

static bool bind_source(int fd, const char *host) {
    union address from;
    return !address_parse(host, 0, &from) || bind(fd, &from.any, sizeof from) == 0;
}

static int connect_one(struct transport *t, const union address *to, const char *host,
                       const struct server_settings *settings) {
    int fd = socket(to->any.sa_family, SOCKET_TYPE, 0);
    if (fd < 0) return fd;
    tune_tcp(fd, settings->tcp_keepalive);
    if (bind_source(fd, settings->replication.source_address.host) &&
        (connect(fd, &to->any, sizeof *to) == 0 || errno == EINPROGRESS)) {
        if (settings->tls.for_replication) tls_connect(t->tls, fd, host);
        return fd;
    }
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

static ssize_t receive(struct transport *t, int fd, void *to, size_t room) {
    struct tls_session *session = tls_find(t->tls, fd);
    return session ? tls_recv(session, to, room) : recv(fd, to, room, 0);
}

static ssize_t transmit(struct transport *t, int fd, struct slice bytes) {
    struct tls_session *session = tls_find(t->tls, fd);
    if (session) return tls_writev(session, &(struct iovec){(void *)bytes.data, bytes.size}, 1);
    return send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
}

static ssize_t transmit_pieces(struct transport *t, int fd, const struct iovec *pieces,
                               size_t count) {
    struct tls_session *session = tls_find(t->tls, fd);
    if (session) return tls_writev(session, pieces, count);
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return sendmsg(fd, &message, MSG_NOSIGNAL);
}

static void close_one(struct transport *t, int fd) {
    struct tls_session *session = tls_find(t->tls, fd);
    if (session)
        tls_close(session);
    else
        close(fd);
}

static int watch(struct transport *t, int operation, int fd, struct epoll_event event) {
    struct tls_session *session = tls_find(t->tls, fd);
    if (session) return tls_watch(session, operation, event);
    return epoll_ctl(sockets_of(t)->epoll_fd, operation, fd, &event);
}

static int wait_for_events(struct transport *t, struct transport_wait request) {
    int room = request.event_room;
    if (tls_holds_input(t->tls)) {
        request.wait_ms = 0;
        request.event_room -= room / 2; /* Under load, epoll would fill it all every time. */
    }
    int count = poller_wait(&sockets_of(t)->poller, sockets_of(t)->epoll_fd, request);
    return count < 0 ? count : tls_amend_events(t->tls, request.events, count, room);
}

enum status sockets_open(struct transport **out, struct error *err) {
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0) return error_from_errno(err, errno, "cannot set up epoll");
    struct sockets *sockets = mem_alloc(sizeof *sockets);
    *sockets = (struct sockets){
        .transport = {.tls = tls_new(epoll_fd),
                      .listen_tcp = listen_tcp,
                      .listen_unix = listen_unix,
                      .accept = accept_one,
                      .own_address = own_address,
                      .resolve = resolve,
                      .connect = connect_one,
                      .recv = receive,
                      .send = transmit,
                      .writev = transmit_pieces,
                      .close = close_one,
                      .watch = watch,
                      .wait = wait_for_events},
        .epoll_fd = epoll_fd,
    };
    *out = &sockets->transport;
    return STATUS_OK;
}

void sockets_close(struct transport *t) {
    if (!t) return;
    tls_free(t->tls);
    close(sockets_of(t)->epoll_fd);
    mem_free(sockets_of(t));
}
