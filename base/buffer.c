#include "base/buffer.h"

#include <assert.h>
#include <stdio.h>

#include "base/alloc.h"

enum { FIRST_CAPACITY = 64 };

void buffer_grow(struct buffer *b, size_t extra) {
    size_t wanted = MAX(b->size + extra + 1, MAX(2 * b->size, (size_t)FIRST_CAPACITY));
    b->capacity = mem_good_size(wanted);
    b->data = mem_realloc(b->data, b->capacity);
}

void buffer_free(struct buffer *b) {
    mem_free(b->data);
    *b = (struct buffer){0};
}

void buffer_reset(struct buffer *b, size_t keep_bytes) {
    if (b->capacity > keep_bytes) buffer_free(b);
    b->size = 0;
}

void buffer_drop_front(struct buffer *b, size_t size) {
    assert(size <= b->size);
    b->size -= size;
    if (size && b->size) memmove(b->data, b->data + size, b->size);
}

void buffer_vprintf(struct buffer *b, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char *to = (char *)buffer_reserve(b, strlen(format));
    size_t room = b->capacity - b->size;
    size_t size = (size_t)vsnprintf(to, room, format, arguments);
    if (size >= room) vsnprintf((char *)buffer_reserve(b, size + 1), size + 1, format, again);
    b->size += size;
    va_end(again);
}

void buffer_printf(struct buffer *b, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(b, format, arguments);
    va_end(arguments);
}

void buffer_append_quoted(struct buffer *b, struct slice bytes) {
    static const char special[] = "\\\"\n\r\t\a\b", escapes[] = "\\\"nrtab";
    buffer_append_u8(b, '"');
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t c = bytes.data[i];
        const char *found = memchr(special, c, sizeof special - 1);
        if (found)
            buffer_printf(b, "\\%c", escapes[found - special]);
        else if (c < ' ' || c > '~')
            buffer_printf(b, "\\x%02x", c);
        else
            buffer_append_u8(b, c);
    }
    buffer_append_u8(b, '"');
}

void buffer_append_upper(struct buffer *b, struct slice text) {
    for (size_t i = 0; i < text.size; i++) buffer_append_u8(b, ascii_upper(text.data[i]));
}

const char *buffer_string(struct buffer *b) {
    *buffer_reserve(b, 1) = 0;
    return (const char *)b->data;
}
