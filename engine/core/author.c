#include "engine/core/author.h"

void author_encode(struct buffer *out, const struct author *author) {
    buffer_append_u8(out, (uint8_t)author->kind);
    buffer_append_sized(out, slice_prefix(author->user, AUTHOR_TEXT_MAX));
    buffer_append_sized(out, slice_prefix(author->name, AUTHOR_TEXT_MAX));
    buffer_append_sized(out, slice_prefix(author->address, AUTHOR_TEXT_MAX));
}

static struct slice decode_text(struct cursor *in) {
    struct slice text = cursor_sized(in);
    if (text.size > AUTHOR_TEXT_MAX) cursor_fail(in);
    return text;
}

struct author author_decode(struct cursor *in) {
    uint8_t kind = cursor_u8(in);
    struct author author = {.kind = kind};
    author.user = decode_text(in);
    author.name = decode_text(in);
    author.address = decode_text(in);
    if (kind == AUTHOR_UNKNOWN || kind >= AUTHOR_KINDS) cursor_fail(in);
    return in->failed ? (struct author){0} : author;
}

const char *author_kind_name(enum author_kind kind) {
    static const char *const names[AUTHOR_KINDS] = {
        [AUTHOR_UNKNOWN] = "unknown",   [AUTHOR_CLIENT] = "client",   [AUTHOR_EXPIRY] = "expiry",
        [AUTHOR_EVICTION] = "eviction", [AUTHOR_PRIMARY] = "primary", [AUTHOR_HOST] = "host"};
    return names[kind];
}
