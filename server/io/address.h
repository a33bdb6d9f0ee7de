/* The address of either end of a connection. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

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
/* The address alone, without brackets. Empty unless it is an IP address. */
void address_format_host(const union address *a, char *to, size_t room);
/* Returns false unless `host` is an IP address. */
bool address_parse(const char *host, uint16_t port, union address *a);
/* Whether it is a loopback address or a Unix socket. */
bool address_is_local(const union address *a);
