#include "server/io/info_line.h"

#include <inttypes.h>

void info_text(struct buffer *out, const char *name, const char *text) {
    buffer_printf(out, "%s:", name);
    for (; *text; text++) buffer_append_u8(out, (uint8_t)*text < ' ' ? ' ' : (uint8_t)*text);
    buffer_append(out, SLICE("\r\n"));
}

void info_count(struct buffer *out, const char *name, uint64_t count) {
    buffer_printf(out, "%s:%" PRIu64 "\r\n", name, count);
}

void info_integer(struct buffer *out, const char *name, int64_t value) {
    buffer_printf(out, "%s:%" PRId64 "\r\n", name, value);
}
