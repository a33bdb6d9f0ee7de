/* Where a server listens, as an operator names it. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* All zeros is none. */
struct endpoint {
    char host[256];
    uint16_t port;
};

/* Refuses a host with bytes that no name or address has, so it is safe in INFO or a config file. */
MUST_USE bool endpoint_make(struct slice host, int64_t port, struct endpoint *e);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

void endpoint_encode(const struct endpoint *e, struct buffer *out);
void endpoint_decode(struct cursor *in, struct endpoint *e); /* Takes any bytes. */
