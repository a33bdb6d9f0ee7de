/* Reads untrusted bytes. Failure sticks and later reads give zeros, so a decoder reads its fields
 * and checks `failed` once before it uses any; a loop checks each turn. */
#pragma once

#include "base/bytes.h"
#include "base/slice.h"

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(struct slice bytes) {
    return (struct cursor){.next = bytes.data, .left = bytes.size};
}

static inline void cursor_fail(struct cursor *c) {
    c->failed = true;
    c->left = 0;
}

/* Whether everything was read, and nothing more. */
static inline bool cursor_finished(const struct cursor *c) {
    return !c->failed && c->left == 0;
}

static inline struct slice cursor_take(struct cursor *c, size_t size) {
    if (UNLIKELY(size > c->left)) { /* No addition, so nothing can wrap. */
        cursor_fail(c);
        return (struct slice){0};
    }
    struct slice taken = slice_make(c->next, size);
    if (size) c->next += size;
    c->left -= size;
    return taken;
}

/* A little-endian integer of 1 to 8 bytes. */
static inline uint64_t cursor_le(struct cursor *c, size_t size) {
    struct slice bytes = cursor_take(c, size);
    return bytes.size ? load_le(bytes.data, size) : 0;
}

static inline uint64_t cursor_be(struct cursor *c, size_t size) {
    struct slice bytes = cursor_take(c, size);
    return bytes.size ? load_be(bytes.data, size) : 0;
}

static inline uint8_t cursor_u8(struct cursor *c) {
    return (uint8_t)cursor_le(c, 1);
}

static inline uint32_t cursor_u32(struct cursor *c) {
    return (uint32_t)cursor_le(c, 4);
}

static inline uint64_t cursor_u64(struct cursor *c) {
    return cursor_le(c, 8);
}

static inline uint64_t cursor_varint(struct cursor *c) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(c);
        if (shift == 63 && byte > 1) break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (LIKELY(byte < 0x80)) return c->failed ? 0 : value;
    }
    cursor_fail(c);
    return 0;
}

/* A varint size and that many bytes, as buffer_append_sized writes them. */
static inline struct slice cursor_sized(struct cursor *c) {
    return cursor_take(c, cursor_varint(c));
}
