/* A borrowed run of bytes. It owns nothing and need not end in NUL; an empty one may be NULL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

struct slice {
    const uint8_t *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){(const uint8_t *)"" literal, sizeof(literal) - 1})

/* The two arguments of a "%.*s". */
#define SLICE_ARGS(s) (int)(s).size, (s).size ? (const char *)(s).data : ""

static inline struct slice slice_make(const void *data, size_t size) {
    return (struct slice){.data = data, .size = size};
}

static inline struct slice slice_of(const char *text) {
    return slice_make(text, strlen(text));
}

/* At most the first `size` bytes. */
static inline struct slice slice_prefix(struct slice s, size_t size) {
    return slice_make(s.data, MIN(s.size, size));
}

/* All but the first `size` bytes, which must exist. */
static inline struct slice slice_after(struct slice s, size_t size) {
    return size ? slice_make(s.data + size, s.size - size) : s;
}

static inline bool slice_equal(struct slice a, struct slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Orders by bytes, a prefix first. */
static inline int slice_compare(struct slice a, struct slice b) {
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* `s` is not empty. */
static inline bool slice_is_all_zero(struct slice s) {
    return s.data[0] == 0 && memcmp(s.data, s.data + 1, s.size - 1) == 0;
}

static inline uint8_t ascii_lower(uint8_t c) {
    return c >= 'A' && c <= 'Z' ? (uint8_t)(c | 0x20) : c;
}

static inline uint8_t ascii_upper(uint8_t c) {
    return c >= 'a' && c <= 'z' ? (uint8_t)(c & ~0x20) : c;
}

/* Whether `s` is `lowercase_word` in any letter case. */
static inline bool slice_is(struct slice s, const char *lowercase_word) {
    if (s.size != strlen(lowercase_word)) return false;
    for (size_t i = 0; i < s.size; i++)
        if (ascii_lower(s.data[i]) != (uint8_t)lowercase_word[i]) return false;
    return true;
}

/* Copies `s` to `to`, which it must not overlap, and returns the end of the copy. Keys and values
 * are mostly short, and for those two overlapping moves beat a call to memcpy. */
static inline uint8_t *slice_copy(uint8_t *to, struct slice s) {
    if (s.size > 32) {
        memcpy(to, s.data, s.size);
    } else if (s.size >= 16) {
        memcpy(to, s.data, 16);
        memcpy(to + s.size - 16, s.data + s.size - 16, 16);
    } else if (s.size >= 8) {
        memcpy(to, s.data, 8);
        memcpy(to + s.size - 8, s.data + s.size - 8, 8);
    } else if (s.size >= 4) {
        memcpy(to, s.data, 4);
        memcpy(to + s.size - 4, s.data + s.size - 4, 4);
    } else if (s.size > 0) {
        to[0] = s.data[0];
        to[s.size / 2] = s.data[s.size / 2];
        to[s.size - 1] = s.data[s.size - 1];
    }
    return to + s.size;
}
