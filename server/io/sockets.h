/* The system's transport: the kernel's sockets and epoll. */
#pragma once

#include "server/io/transport.h"

MUST_USE enum status sockets_open(struct transport **out, struct error *err);
/* Only for what sockets_open gave. Accepts NULL. */
void sockets_close(struct transport *t);
