#include "engine/client/reply_reader.h"

#include <math.h>

#include "base/integer.h"
#include "base/real.h"

enum { SHORTEST_REPLY_SIZE = 3 };

static bool take_line_end(struct cursor *in) {
    return slice_equal(cursor_take(in, 2), SLICE("\r\n"));
}

static bool read_string(struct cursor *in, struct reply_item *item, enum reply_kind kind) {
    int64_t size;
    if (!parse_int64(item->text, &size) || size < -1) return false;
    item->kind = size < 0 ? REPLY_KIND_NULL : kind;
    item->text = cursor_take(in, (size_t)MAX(size, 0));
    return size < 0 || take_line_end(in);
}

static bool read_verbatim(struct cursor *in, struct reply_item *item) {
    if (!read_string(in, item, REPLY_KIND_VERBATIM) || item->text.size < 4) return false;
    item->format = slice_prefix(item->text, 3);
    item->text = slice_after(item->text, 4);
    return true;
}

static bool read_header(const struct cursor *in, struct reply_item *item, enum reply_kind kind) {
    size_t width = kind == REPLY_KIND_MAP ? 2 : 1;
    int64_t count;
    if (!parse_int64(item->text, &count) || count < -1) return false;
    if (count < 0) return kind == REPLY_KIND_ARRAY;
    item->kind = kind;
    item->count = (size_t)count * width;
    return item->count <= in->left / SHORTEST_REPLY_SIZE;
}

/* `item->text` is the rest of the first line. */
static bool read_body(struct cursor *in, uint8_t marker, struct reply_item *item) {
    switch (marker) {
    case '_': return item->text.size == 0;
    case '+': item->kind = REPLY_KIND_STATUS; return true;
    case '-': item->kind = REPLY_KIND_ERROR; return true;
    case '(': item->kind = REPLY_KIND_BIG_NUMBER; return true;
    case ':': item->kind = REPLY_KIND_INTEGER; return parse_int64(item->text, &item->integer);
    case '#':
        item->kind = REPLY_KIND_BOOLEAN;
        item->integer = slice_equal(item->text, SLICE("t"));
        return item->integer || slice_equal(item->text, SLICE("f"));
    case ',':
        item->kind = REPLY_KIND_DOUBLE;
        item->real = NAN;
        /* Loosely, as INCREX can give a number beyond the range of a double. */
        return slice_is(item->text, "nan") || parse_double_loosely(item->text, &item->real);
    case '$': return read_string(in, item, REPLY_KIND_BULK);
    case '=': return read_verbatim(in, item);
    case '*': return read_header(in, item, REPLY_KIND_ARRAY);
    case '~': return read_header(in, item, REPLY_KIND_SET);
    case '>': return read_header(in, item, REPLY_KIND_PUSH);
    case '%': return read_header(in, item, REPLY_KIND_MAP);
    default: return false;
    }
}

bool reply_read(struct cursor *in, struct reply_item *item) {
    uint8_t marker = cursor_u8(in);
    size_t size = 0;
    while (size < in->left && in->next[size] != '\r') size++;
    *item = (struct reply_item){.kind = REPLY_KIND_NULL, .text = cursor_take(in, size)};
    if (!take_line_end(in) || !read_body(in, marker, item)) cursor_fail(in);
    return !in->failed;
}
