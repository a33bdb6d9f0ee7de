#include "base/endpoint.h"

static bool fits_host(uint8_t c) {
    c = ascii_lower(c);
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c && strchr(".-_:%", c));
}

bool endpoint_make(struct slice host, int64_t port, struct endpoint *e) {
    if (host.size == 0 || host.size >= sizeof e->host || port < 0 || port > UINT16_MAX)
        return false;
    for (size_t i = 0; i < host.size; i++)
        if (!fits_host(host.data[i])) return false;
    *e = (struct endpoint){.port = (uint16_t)port};
    memcpy(e->host, host.data, host.size);
    return true;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b) {
    size_t i = 0;
    for (; a->host[i]; i++)
        if (ascii_lower((uint8_t)a->host[i]) != ascii_lower((uint8_t)b->host[i])) return false;
    return !b->host[i] && a->port == b->port;
}

void endpoint_encode(const struct endpoint *e, struct buffer *out) {
    buffer_append_sized(out, slice_of(e->host));
    buffer_append_le(out, e->port, 2);
}

void endpoint_decode(struct cursor *in, struct endpoint *e) {
    struct slice host = cursor_sized(in);
    *e = (struct endpoint){.port = (uint16_t)cursor_le(in, 2)};
    if (host.size && !endpoint_make(host, e->port, e)) cursor_fail(in);
}
