/* Listening sockets and addresses. Every socket is non-blocking. */
#pragma once

#include <netinet/in.h>

#include "tools/server/settings.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[128];
};

/* "127.0.0.1:6379", "[::1]:6379", or for a Unix socket "path:0". */
struct address_text address_format(const union address *a, const char *unix_path);
/* Whether it is a loopback address or a Unix socket. */
bool address_is_local(const union address *a);
union address socket_own_address(int fd);

/* `host` is one word of `bind`. STATUS_NOT_FOUND: the machine has no such address. */
MUST_USE enum status socket_listen_tcp(const char *host, const struct server_settings *settings,
                                       int *fd, struct error *err);
/* Replaces a socket at `path` that nothing listens on, but no other file. */
MUST_USE enum status socket_listen_unix(const char *path, const struct server_settings *settings,
                                        int *fd, struct error *err);
/* For an accepted TCP connection. */
void socket_tune(int fd, int64_t keepalive_s);
