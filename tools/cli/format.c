#include "tools/cli/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>

#include "engine/base/integer.h"

static struct short_text short_printf(const char *format, ...) PRINTF_LIKE(1);
static struct short_text short_printf(const char *format, ...) {
    struct short_text out;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out.text, sizeof out.text, format, arguments);
    va_end(arguments);
    return out;
}

struct short_text format_size(uint64_t bytes) {
    if (bytes < 1000) return short_printf("%" PRIu64 " B", bytes);
    const char *prefix = "kMGTPE";
    double amount = (double)bytes / 1000;
    for (; amount >= 999.95; prefix++) amount /= 1000;
    return short_printf("%.1f %cB", amount, *prefix);
}

struct short_text format_count(uint64_t count) {
    uint8_t digits[INTEGER_TEXT_SIZE];
    size_t size = (size_t)(store_uint64(digits, count) - digits);
    struct short_text out = {0};
    char *to = out.text;
    for (size_t i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0) *to++ = ',';
        *to++ = (char)digits[i];
    }
    return out;
}

struct short_text format_duration(int64_t duration_us) {
    int64_t ms = duration_us / 1000, seconds = ms / 1000, minutes = seconds / 60;
    int64_t hours = minutes / 60;
    if (seconds < 1) return short_printf("%" PRId64 " ms", ms);
    if (minutes < 1) return short_printf("%" PRId64 ".%" PRId64 " s", seconds, ms % 1000 / 100);
    if (hours < 1) return short_printf("%" PRId64 " min %" PRId64 " s", minutes, seconds % 60);
    if (hours < 24) return short_printf("%" PRId64 " h %" PRId64 " min", hours, minutes % 60);
    return short_printf("%" PRId64 " d %" PRId64 " h", hours / 24, hours % 24);
}

struct short_text format_time(int64_t unix_ms) {
    time_t seconds = unix_ms / 1000;
    struct tm local;
    char stamp[32];
    tzset();
    if (unix_ms < 0 || !localtime_r(&seconds, &local) ||
        !strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", &local))
        return short_printf("%" PRId64 " ms since 1970", unix_ms);
    long minutes = labs(local.tm_gmtoff) / 60;
    return short_printf("%s.%03d%c%02ld:%02ld", stamp, (int)(unix_ms % 1000),
                        local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

struct short_text counted(uint64_t count, const char *noun) {
    return short_printf("%s %s%s", format_count(count).text, noun, count == 1 ? "" : "s");
}

struct short_text lsn_span(uint64_t first, uint64_t last) {
    if (first == last) return short_printf("LSN %" PRIu64, first);
    return short_printf("LSNs %" PRIu64 " to %" PRIu64, first, last);
}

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

bool format_is_utf8(struct slice bytes) {
    uint32_t code;
    for (size_t size; bytes.size; bytes = slice_after(bytes, size))
        if (!(size = utf8_decode(bytes, &code))) return false;
    return true;
}

size_t format_width(struct slice text) {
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

void format_word(struct buffer *out, struct slice bytes) {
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

void format_printable(struct buffer *out, struct slice text) {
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

void format_json_string(struct buffer *out, struct slice bytes) {
    buffer_append_u8(out, '"');
    while (bytes.size) {
        uint32_t code;
        size_t size = utf8_decode(bytes, &code);
        if (size == 0)
            buffer_printf(out, "\\udc%02x", bytes.data[0]);
        else if (is_control(code))
            buffer_printf(out, "\\u%04x", code);
        else if (code == '"' || code == '\\')
            buffer_printf(out, "\\%c", (char)code);
        else
            buffer_append(out, slice_prefix(bytes, size));
        bytes = slice_after(bytes, MAX(size, 1));
    }
    buffer_append_u8(out, '"');
}
