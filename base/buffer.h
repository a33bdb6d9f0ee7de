/* A growing run of owned bytes, also used as an array of structs. All zeros is an empty buffer.
 * Growing moves the bytes, so what is appended must not point into the same buffer. */
#pragma once

#include <stdarg.h>

#include "base/bytes.h"
#include "base/slice.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *b, size_t extra);
void buffer_free(struct buffer *b); /* Leaves it empty and usable. */
/* Empties it, and frees its memory if that is more than `keep_bytes`. */
void buffer_reset(struct buffer *b, size_t keep_bytes);
void buffer_drop_front(struct buffer *b, size_t size);

void buffer_printf(struct buffer *b, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *b, const char *format, va_list arguments);
/* Appends `bytes` in double quotes, with all but printable ASCII escaped as redis-cli does. */
void buffer_append_quoted(struct buffer *b, struct slice bytes);
void buffer_append_upper(struct buffer *b, struct slice text);
/* The contents with a NUL after them, good until the next change. */
const char *buffer_string(struct buffer *b);

static inline struct slice buffer_slice(const struct buffer *b) {
    return slice_make(b->data, b->size);
}

/* Makes room for `extra` more bytes and returns where they go. Follow with buffer_commit. */
static inline uint8_t *buffer_reserve(struct buffer *b, size_t extra) {
    if (UNLIKELY(extra >= b->capacity - b->size)) buffer_grow(b, extra);
    return b->data + b->size;
}

static inline void buffer_commit(struct buffer *b, const uint8_t *end) {
    b->size = (size_t)(end - b->data);
}

/* Adds `size` unset bytes and returns them. */
static inline void *buffer_extend(struct buffer *b, size_t size) {
    uint8_t *added = buffer_reserve(b, size);
    b->size += size;
    return added;
}

static inline void buffer_append(struct buffer *b, struct slice bytes) {
    slice_copy(buffer_extend(b, bytes.size), bytes);
}

static inline void buffer_append_u8(struct buffer *b, uint8_t byte) {
    *(uint8_t *)buffer_extend(b, 1) = byte;
}

static inline void buffer_append_le(struct buffer *b, uint64_t value, size_t size) {
    store_le(buffer_extend(b, size), value, size);
}

static inline void buffer_append_varint(struct buffer *b, uint64_t value) {
    buffer_commit(b, store_varint(buffer_reserve(b, VARINT_MAX_SIZE), value));
}

/* A varint size and the bytes. */
static inline void buffer_append_sized(struct buffer *b, struct slice bytes) {
    uint8_t *to = buffer_reserve(b, VARINT_MAX_SIZE + bytes.size);
    buffer_commit(b, store_sized(to, bytes));
}

/* A buffer as an array of `type`: *ARRAY_PUSH(&b, int) = 1; ARRAY_ITEMS(&b, int)[0]. */
#define ARRAY_PUSH(b, type) ((type *)buffer_extend(b, sizeof(type)))
#define ARRAY_ITEMS(b, type) ((type *)(b)->data)
#define ARRAY_COUNT(b, type) ((b)->size / sizeof(type))
