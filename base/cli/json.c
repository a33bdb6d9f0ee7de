#include "base/cli/json.h"

#include <inttypes.h>
#include <resolv.h>

#include "base/text.h"

static struct buffer *begin_value(struct json *j, const char *name) {
    if (j->needs_comma) buffer_append_u8(&j->text, ',');
    if (name) buffer_printf(&j->text, "\"%s\":", name);
    j->needs_comma = true;
    return &j->text;
}

static void open_with(struct json *j, const char *name, uint8_t bracket) {
    buffer_append_u8(begin_value(j, name), bracket);
    j->needs_comma = false;
}

static void close_with(struct json *j, uint8_t bracket) {
    buffer_append_u8(&j->text, bracket);
    j->needs_comma = true;
}

void json_begin_object(struct json *j, const char *name) {
    open_with(j, name, '{');
}

void json_end_object(struct json *j) {
    close_with(j, '}');
}

void json_begin_array(struct json *j, const char *name) {
    open_with(j, name, '[');
}

void json_end_array(struct json *j) {
    close_with(j, ']');
}

static void append_base64(struct buffer *out, struct slice bytes) {
    size_t size = (bytes.size + 2) / 3 * 4;
    b64_ntop(bytes.data, bytes.size, (char *)buffer_reserve(out, size + 1), size + 1);
    out->size += size;
}

void json_bytes(struct json *j, const char *name, struct slice value) {
    struct buffer *out = begin_value(j, name);
    if (text_is_utf8(value)) {
        text_append_json(out, value);
        return;
    }
    buffer_append(out, SLICE("{\"base64\":\""));
    append_base64(out, value);
    buffer_append(out, SLICE("\"}"));
}

void json_text(struct json *j, const char *name, const char *value) {
    if (value)
        json_bytes(j, name, slice_of(value));
    else
        buffer_append(begin_value(j, name), SLICE("null"));
}

void json_count(struct json *j, const char *name, uint64_t value) {
    buffer_printf(begin_value(j, name), "%" PRIu64, value);
}

void json_integer(struct json *j, const char *name, int64_t value) {
    buffer_printf(begin_value(j, name), "%" PRId64, value);
}

void json_boolean(struct json *j, const char *name, bool value) {
    buffer_append(begin_value(j, name), value ? SLICE("true") : SLICE("false"));
}
