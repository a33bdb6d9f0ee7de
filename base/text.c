#include "base/text.h"

#include <assert.h>
#include <wchar.h>

/* The size of the character that `text` starts with, or 0 if that is not valid UTF-8. */
static size_t utf8_decode(struct slice text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text.data[0];
    if (*code < 0x80) return 1;
    size_t size = *code >= 0xf8 ? 0 : *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : *code >= 0xc0 ? 2 : 0;
    if (size == 0 || size > text.size) return 0;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (text.data[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[size] || *code > 0x10ffff || surrogate ? 0 : size;
}

/* Whether it could drive a terminal, reorder the text around it, or hide in it. */
static bool is_control(uint32_t code) {
    static const struct {
        uint32_t first, last;
    } ranges[] = {{0x7f, 0x9f},     {0xad, 0xad},     {0x61c, 0x61c},   {0x200b, 0x200f},
                  {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xfff9, 0xfffb}};
    for (size_t i = 0; i < COUNT_OF(ranges) && code >= ranges[i].first; i++)
        if (code <= ranges[i].last) return true;
    return code < 0x20;
}

bool text_is_utf8(struct slice bytes) {
    uint32_t code;
    for (size_t size; bytes.size; bytes = slice_after(bytes, size))
        if (!(size = utf8_decode(bytes, &code))) return false;
    return true;
}

size_t text_width(struct slice text) {
    size_t width = 0;
    while (text.size) {
        uint32_t code;
        size_t size = utf8_decode(text, &code);
        int columns = wcwidth((wchar_t)code);
        width += columns < 0 ? 1 : (size_t)columns;
        text = slice_after(text, MAX(size, 1));
    }
    return width;
}

/* How much of the start of `text` can stand for itself, in a word with or without quotes. */
static size_t plain_size(struct slice text, bool quoted) {
    size_t done = 0;
    for (size_t size; done < text.size; done += size) {
        uint32_t code;
        size = utf8_decode(slice_after(text, done), &code);
        if (size == 0 || is_control(code) || code == '"' || code == '\\') break;
        if (!quoted && (code == ' ' || code == '\'')) break;
    }
    return done;
}

void text_append_word(struct buffer *out, struct slice bytes) {
    static const char special[] = "\\\"\n\r\t", letters[] = "\\\"nrt", hex[] = "0123456789abcdef";
    if (bytes.size && plain_size(bytes, false) == bytes.size) {
        buffer_append(out, bytes);
        return;
    }
    buffer_append_u8(out, '"');
    for (;;) {
        size_t plain = plain_size(bytes, true);
        buffer_append(out, slice_prefix(bytes, plain));
        if (plain == bytes.size) break;
        uint8_t byte = bytes.data[plain];
        const char *found = memchr(special, byte, sizeof special - 1);
        char escape[] = {'\\', 'x', hex[byte >> 4], hex[byte & 15]};
        if (found) escape[1] = letters[found - special];
        buffer_append(out, slice_make(escape, found ? 2 : 4));
        bytes = slice_after(bytes, plain + 1);
    }
    buffer_append_u8(out, '"');
}

void text_append_brief(struct buffer *out, struct slice bytes) {
    text_append_word(out, slice_prefix(bytes, TEXT_BRIEF_BYTES));
    if (bytes.size > TEXT_BRIEF_BYTES) buffer_append(out, SLICE("..."));
}

void text_append_shell_word(struct buffer *out, const char *word) {
    static const char safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@%:,";
    size_t size = strlen(word);
    if (size && strspn(word, safe) == size) {
        buffer_append(out, slice_of(word));
    } else if (plain_size(slice_of(word), true) == size && !strchr(word, '\'')) {
        buffer_printf(out, "'%s'", word);
    } else {
        buffer_printf(out, "$'");
        for (const char *at = word; *at; at++)
            buffer_printf(out, strchr(safe, *at) ? "%c" : "\\%03o", (uint8_t)*at);
        buffer_printf(out, "'");
    }
}

void text_append_shell_path(struct buffer *out, const char *path) {
    if (path[0] == '-') buffer_append(out, SLICE("./")); /* or it would be taken for an option */
    text_append_shell_word(out, path);
}

void text_append_printable(struct buffer *out, struct slice text) {
    while (text.size) {
        uint32_t code;
        size_t size = utf8_decode(text, &code);
        if (size && (code == '\n' || !is_control(code))) {
            buffer_append(out, slice_prefix(text, size));
        } else {
            buffer_printf(out, "\\x%02x", text.data[0]);
            size = 1;
        }
        text = slice_after(text, size);
    }
}

void text_append_message(struct buffer *out, const char *format, va_list arguments) {
    struct buffer raw = {0};
    buffer_vprintf(&raw, format, arguments);
    text_append_printable(out, buffer_slice(&raw));
    buffer_free(&raw);
}

void text_append_json(struct buffer *out, struct slice text) {
    buffer_append_u8(out, '"');
    while (text.size) {
        uint32_t code;
        size_t size = utf8_decode(text, &code);
        assert(size > 0);
        if (is_control(code))
            buffer_printf(out, "\\u%04x", code);
        else if (code == '"' || code == '\\')
            buffer_printf(out, "\\%c", (char)code);
        else
            buffer_append(out, slice_prefix(text, size));
        text = slice_after(text, size);
    }
    buffer_append_u8(out, '"');
}
