#include "server/io/address.h"

#include <arpa/inet.h>
#include <stdio.h>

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

void address_format_host(const union address *a, char *to, size_t room) {
    const void *host =
        a->any.sa_family == AF_INET ? (const void *)&a->v4.sin_addr : &a->v6.sin6_addr;
    if (!inet_ntop(a->any.sa_family, host, to, (socklen_t)room)) to[0] = '\0';
}

bool address_parse(const char *host, uint16_t port, union address *a) {
    union address v4 = {.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    union address v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET, host, &v4.v4.sin_addr) == 1)
        *a = v4;
    else if (inet_pton(AF_INET6, host, &v6.v6.sin6_addr) == 1)
        *a = v6;
    else
        return false;
    return true;
}
