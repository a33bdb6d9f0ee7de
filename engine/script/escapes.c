/* In Lua 5.1 a backslash before a character that has no escape means that character, so scripts
 * have "\." and "\-" in their patterns. LuaJIT refuses those, and has more escapes of its own. */
#include "engine/script/interpreter.h"

static bool is_one_of(uint8_t c, const char *characters) {
    return c && strchr(characters, c);
}

/* The size of the "[==[ ... ]==]" that starts `text`, or 0 if none does. */
static size_t long_bracket_size(struct slice text) {
    size_t opening = 1;
    if (text.size == 0 || text.data[0] != '[') return 0;
    while (opening < text.size && text.data[opening] == '=') opening++;
    if (opening == text.size || text.data[opening] != '[') return 0;
    size_t closing = 0; /* how much of a closing bracket has gone by */
    for (size_t at = opening + 1; at < text.size; at++) {
        if (text.data[at] == ']' && closing == opening) return at + 1;
        closing = text.data[at] == ']' ? 1 : closing && text.data[at] == '=' ? closing + 1 : 0;
    }
    return text.size;
}

/* The size of the comment, long string or other single character that starts `text`. */
static size_t unescaped_size(struct slice text) {
    bool is_comment = slice_equal(slice_prefix(text, 2), SLICE("--"));
    size_t size = is_comment ? 2 : 0, bracketed = long_bracket_size(slice_after(text, size));
    if (bracketed) return size + bracketed;
    while (is_comment && size < text.size && !is_one_of(text.data[size], "\r\n")) size++;
    return MAX(size, 1);
}

/* Copies the quoted string that starts `text`, and returns its size there. */
static size_t copy_quoted(struct slice text, struct buffer *out) {
    buffer_append_u8(out, text.data[0]);
    for (size_t at = 1; at < text.size; at++) {
        bool escaped = text.data[at] == '\\' && at + 1 < text.size;
        if (escaped && is_one_of(text.data[++at], "abfnrtv0123456789\\\"'\r\n"))
            buffer_append_u8(out, '\\');
        buffer_append_u8(out, text.data[at]);
        if (!escaped && text.data[at] == text.data[0]) return at + 1;
    }
    return text.size;
}

struct slice drop_unknown_escapes(struct slice source, struct buffer *scratch) {
    if (source.size == 0 || !memchr(source.data, '\\', source.size)) return source;
    scratch->size = 0;
    for (size_t size; source.size; source = slice_after(source, size)) {
        if (is_one_of(source.data[0], "\"'")) {
            size = copy_quoted(source, scratch);
        } else {
            size = unescaped_size(source);
            buffer_append(scratch, slice_prefix(source, size));
        }
    }
    return buffer_slice(scratch);
}
