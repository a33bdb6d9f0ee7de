/* One element of a listpack or a quicklist: a string, kept as a number if it reads as one. Its
 * encoding is Redis's: a tag, the content, and then the size of those two, written so that it can
 * be read from its last byte. That is what lets a run of elements be walked in both directions.
 *
 *   0xxxxxxx              0 to 127             11110000 u32 bytes    a string of any size
 *   10xxxxxx bytes        up to 63 bytes       11110001 i16          11110011 i32
 *   110xxxxx xxxxxxxx     -4096 to 4095        11110010 i24          11110100 i64
 *   1110xxxx xxxxxxxx bytes   up to 4095 bytes
 *
 * The shortest form is always used, so equal elements have equal bytes. Only element_check may be
 * given untrusted bytes. */
#pragma once

#include "base/bytes.h"
#include "base/integer.h"
#include "base/slice.h"

enum {
    ELEMENT_TAG_STRING6 = 0x80,
    ELEMENT_TAG_INT13 = 0xc0,
    ELEMENT_TAG_STRING12 = 0xe0,
    ELEMENT_TAG_STRING32 = 0xf0,
    ELEMENT_TAG_INT16,
    ELEMENT_TAG_INT24,
    ELEMENT_TAG_INT32,
    ELEMENT_TAG_INT64,
};

/* Make one with element_of or element_of_integer. A string borrows its bytes. */
struct element {
    const uint8_t *data; /* NULL for an integer */
    union {
        size_t size;
        int64_t integer;
    };
};

static inline struct element element_of_integer(int64_t value) {
    return (struct element){.integer = value};
}

/* `text` is shorter than 4 GiB. */
static inline struct element element_of(struct slice text) {
    if (text.size == 0) return (struct element){.data = (const uint8_t *)""};
    int64_t value;
    if (text.size <= INTEGER_TEXT_SIZE && text.data[0] <= '9' && parse_int64(text, &value))
        return element_of_integer(value);
    return (struct element){.data = text.data, .size = text.size};
}

static inline bool element_is_integer(struct element e) {
    return !e.data;
}

/* An integer's digits are written to `room`. */
static inline struct slice element_text(struct element e, struct integer_text *room) {
    return e.data ? slice_make(e.data, e.size) : integer_text(room, e.integer);
}

static inline bool element_equal(struct element a, struct element b) {
    if (!a.data || !b.data) return a.data == b.data && a.integer == b.integer;
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

size_t element_encoded_size(struct element e);
uint8_t *element_write(uint8_t *to, struct element e); /* Returns the end of what it wrote. */

/* Whether `bytes` are whole elements as element_write writes them, and if so, how many. */
MUST_USE bool element_check(struct slice bytes, size_t *count);

/* Looks at the element at `from` and then at every `stride`th, where that is 1, 2 or 3. Returns one
 * that equals `wanted`, or NULL. Whole strides fill the run up to `end`, and the 6 bytes before
 * `from` must be readable. */
const uint8_t *element_find(const uint8_t *from, const uint8_t *end, struct element wanted,
                            size_t stride);

/* The bytes that follow a tag and content of `size` bytes. */
static inline size_t element_trailer_size(size_t size) {
    return LIKELY(size <= 127) ? 1 : varint_size(size);
}

static inline size_t element_integer_width(uint8_t tag) {
    return tag == ELEMENT_TAG_INT64 ? 8 : (size_t)tag - ELEMENT_TAG_INT16 + 2;
}

static ALWAYS_INLINE struct element element_read(const uint8_t *at) {
    uint8_t tag = at[0];
    if (tag < ELEMENT_TAG_STRING6) return element_of_integer(tag);
    if (tag < ELEMENT_TAG_INT13) return (struct element){.data = at + 1, .size = tag & 0x3f};
    if (tag < ELEMENT_TAG_STRING12) return element_of_integer(sign_extend(load_be(at, 2), 13));
    if (tag < ELEMENT_TAG_STRING32)
        return (struct element){.data = at + 2, .size = load_be(at, 2) & 0xfff};
    switch (tag) {
    case ELEMENT_TAG_STRING32: return (struct element){.data = at + 5, .size = load_le(at + 1, 4)};
    case ELEMENT_TAG_INT16: return element_of_integer((int16_t)load_le(at + 1, 2));
    case ELEMENT_TAG_INT24: return element_of_integer((int32_t)load_le(at, 4) >> 8);
    case ELEMENT_TAG_INT32: return element_of_integer((int32_t)load_le(at + 1, 4));
    default: return element_of_integer((int64_t)load_le(at + 1, 8));
    }
}

/* The encoded size of the element that starts at `at`. */
static inline size_t element_size_at(const uint8_t *at) {
    size_t tag = at[0];
    if (tag < ELEMENT_TAG_STRING6) return 2;
    if (LIKELY(tag < ELEMENT_TAG_INT13)) return tag - ELEMENT_TAG_STRING6 + 2;
    if (tag < ELEMENT_TAG_STRING12) return 3;
    if (tag > ELEMENT_TAG_STRING32) return element_integer_width(at[0]) + 2;
    size_t size =
        tag < ELEMENT_TAG_STRING32 ? 2 + (load_be(at, 2) & 0xfff) : 5 + load_le(at + 1, 4);
    return size + element_trailer_size(size);
}

/* The encoded size of the element that ends just before `end`. */
static inline size_t element_size_before(const uint8_t *end) {
    if (LIKELY(end[-1] < 0x80)) return end[-1] + (size_t)1;
    size_t size = end[-1] & 0x7f, trailer = 1;
    for (; *(end - trailer) & 0x80; trailer++)
        size |= (size_t)(*(end - trailer - 1) & 0x7f) << (7 * trailer);
    return size + trailer;
}
