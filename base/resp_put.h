/* Writes a command in RESP, as resp_array.h reads it. */
#pragma once

#include "base/buffer.h"
#include "base/integer.h"

enum { RESP_HEAD_ROOM = 1 + INTEGER_TEXT_SIZE + 2 };

static inline uint8_t *resp_store_head(uint8_t *to, uint8_t kind, size_t number) {
    *to = kind;
    return slice_copy(store_uint64(to + 1, number), SLICE("\r\n"));
}

/* Exactly `count` words must follow. */
static inline void resp_put_count(struct buffer *out, size_t count) {
    buffer_commit(out, resp_store_head(buffer_reserve(out, RESP_HEAD_ROOM), '*', count));
}

static inline void resp_put_words(struct buffer *out, const struct slice *words, size_t count) {
    for (const struct slice *word = words; word < words + count; word++) {
        uint8_t *to = buffer_reserve(out, RESP_HEAD_ROOM + word->size + 2);
        to = slice_copy(resp_store_head(to, '$', word->size), *word);
        buffer_commit(out, slice_copy(to, SLICE("\r\n")));
    }
}

static inline void resp_put_command(struct buffer *out, const struct slice *argv, size_t argc) {
    resp_put_count(out, argc);
    resp_put_words(out, argv, argc);
}

#define RESP_PUT_COMMAND(out, ...)                                                                 \
    resp_put_command(out, (const struct slice[]){__VA_ARGS__},                                     \
                     sizeof((const struct slice[]){__VA_ARGS__}) / sizeof(struct slice))
