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
