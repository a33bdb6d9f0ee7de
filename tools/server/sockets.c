#include "tools/server/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
    KEEPALIVE_PROBES = 3,
    MAX_KEEPALIVE_S = 32767, /* the kernel's */
};

struct address_text address_format(const union address *a, const char *unix_path) {
    struct address_text out;
    char host[INET6_ADDRSTRLEN];
    if (a->any.sa_family == AF_INET)
        snprintf(out.text, sizeof out.text, "%s:%d",
                 inet_ntop(AF_INET, &a->v4.sin_addr, host, sizeof host), ntohs(a->v4.sin_port));
    else if (a->any.sa_family == AF_INET6)
        snprintf(out.text, sizeof out.text, "[%s]:%d",
                 inet_ntop(AF_INET6, &a->v6.sin6_addr, host, sizeof host), ntohs(a->v6.sin6_port));
    else
        snprintf(out.text, sizeof out.text, "%s:0", unix_path);
    return out;
}

bool address_is_local(const union address *a) {
    if (a->any.sa_family == AF_INET) return ntohl(a->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    if (a->any.sa_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&a->v6.sin6_addr);
    return a->any.sa_family == AF_UNIX;
}

union address socket_own_address(int fd) {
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

enum status socket_listen_tcp(const char *host, const struct server_settings *settings, int *fd,
                              struct error *err) {
    char port[8];
    snprintf(port, sizeof port, "%d", (uint16_t)settings->port);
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

enum status socket_listen_unix(const char *path, const struct server_settings *settings, int *fd,
                               struct error *err) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_set(err, STATUS_INVALID,
                         "cannot listen on %s: the path is over %zu bytes long", path,
                         sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (is_abandoned_socket(&address)) unlink(path);

    *fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (*fd >= 0 && bind(*fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        (!settings->unixsocketperm || chmod(path, (mode_t)settings->unixsocketperm) == 0) &&
        listen(*fd, (int)settings->tcp_backlog) == 0)
        return STATUS_OK;
    enum status st = error_from_errno(err, errno, "cannot listen on %s", path);
    if (*fd >= 0) close(*fd);
    return st;
}

void socket_tune(int fd, int64_t keepalive_s) {
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (keepalive_s == 0) return;
    int idle_s = (int)MIN(keepalive_s, MAX_KEEPALIVE_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_s);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, MAX(idle_s / KEEPALIVE_PROBES, 1));
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}
