#include "engine/struct/element.h"

#include "base/cursor.h"

enum { MAX_TAG_SIZE = 9, MAX_TRAILER_SIZE = 5 };

static bool fits(int64_t value, unsigned bits) {
    return sign_extend((uint64_t)value, bits) == value;
}

/* The size of all that precedes a string's bytes, or an integer's trailer. */
static size_t tag_size(struct element e) {
    if (e.data) return e.size < 64 ? 1 : e.size < 4096 ? 2 : 5;
    if ((uint64_t)e.integer < 128) return 1;
    if (fits(e.integer, 13)) return 2;
    if (fits(e.integer, 16)) return 3;
    if (fits(e.integer, 24)) return 4;
    return fits(e.integer, 32) ? 5 : 9;
}

static inline uint8_t *write_tag(uint8_t *to, struct element e) {
    size_t size = tag_size(e);
    uint64_t value = e.size; /* or the integer's bits */
    switch (size) {
    case 1: to[0] = (uint8_t)(e.data ? ELEMENT_TAG_STRING6 | value : value); break;
    case 2:
        store_be(to, (e.data ? ELEMENT_TAG_STRING12 : ELEMENT_TAG_INT13) << 8 | (value & 0x1fff),
                 2);
        break;
    case 3: store_le(to, value << 8 | ELEMENT_TAG_INT16, 3); break;
    case 4: store_le(to, value << 8 | ELEMENT_TAG_INT24, 4); break;
    case 5:
        store_le(to, value << 8 | (e.data ? ELEMENT_TAG_STRING32 : ELEMENT_TAG_INT32), 5);
        break;
    default: to[0] = ELEMENT_TAG_INT64; store_le(to + 1, value, 8);
    }
    return to + size;
}

/* Seven bits a byte, highest first. A set top bit means that another byte comes before. */
static inline uint8_t *write_trailer(uint8_t *to, size_t size) {
    size_t bytes = element_trailer_size(size);
    for (size_t i = bytes - 1; i > 0; i--, size >>= 7) to[i] = (uint8_t)(size | 0x80);
    to[0] = (uint8_t)size;
    return to + bytes;
}

size_t element_encoded_size(struct element e) {
    size_t size = tag_size(e) + (e.data ? e.size : 0);
    return size + element_trailer_size(size);
}

uint8_t *element_write(uint8_t *to, struct element e) {
    uint8_t *end = write_tag(to, e);
    if (e.data) end = slice_copy(end, slice_make(e.data, e.size));
    return write_trailer(end, (size_t)(end - to));
}

static bool take_expected(struct cursor *c, const uint8_t *expected, const uint8_t *end) {
    size_t size = (size_t)(end - expected);
    return slice_equal(cursor_take(c, size), slice_make(expected, size));
}

/* The size of the element that `bytes` start with, or 0 if it is bad. Decodes the tag from a padded
 * copy, and requires the bytes that encoding the result gives. */
static size_t check_any(struct slice bytes) {
    uint8_t padded[MAX_TAG_SIZE] = {0}, tag[MAX_TAG_SIZE], trailer[MAX_TRAILER_SIZE];
    slice_copy(padded, slice_prefix(bytes, sizeof padded));
    struct element e = element_read(padded);

    struct cursor c = cursor_over(bytes);
    if (!take_expected(&c, tag, write_tag(tag, e))) return 0;
    if (e.data && element_is_integer(element_of(cursor_take(&c, e.size)))) return 0;
    if (!take_expected(&c, trailer, write_trailer(trailer, bytes.size - c.left))) return 0;
    return bytes.size - c.left;
}

/* The same for a short string, which is most of what a restart has to check. */
static size_t check_string6(struct slice bytes) {
    size_t size = bytes.data[0] & 0x3f;
    if (size + 2 > bytes.size || bytes.data[size + 1] != size + 1) return 0;
    return element_is_integer(element_of(slice_make(bytes.data + 1, size))) ? 0 : size + 2;
}

bool element_check(struct slice bytes, size_t *count) {
    size_t found = 0;
    for (; bytes.size > 0; found++) {
        bool is_string6 = (bytes.data[0] & 0xc0) == ELEMENT_TAG_STRING6;
        size_t size = is_string6 ? check_string6(bytes) : check_any(bytes);
        if (size == 0) return false;
        bytes = slice_after(bytes, size);
    }
    *count = found;
    return true;
}

/* The end of a string, in the top bytes of a word whose other bytes are zero. */
static inline uint64_t last_bytes(const uint8_t *data, size_t size) {
    if (size >= 8) return load_le(data + size - 8, 8);
    if (size >= 4) return load_le(data + size - 4, 4) << 32 | load_le(data, 4) << (64 - 8 * size);
    uint64_t word = 0;
    for (size_t i = 0; i < size; i++) word = word >> 8 | (uint64_t)data[i] << 56;
    return word;
}

/* Some of the last 8 bytes of an encoded element: its size and the end of its content, which is
 * where similar names differ. One comparison of these dismisses nearly every other element. */
struct signature {
    uint64_t word, mask;
};

static inline struct signature signature_of(struct element e) {
    size_t content = e.data ? e.size : tag_size(e) - 1;
    size_t size = e.data ? tag_size(e) + content : content + 1;
    size_t trailer_bits = 8 * element_trailer_size(size);
    uint64_t word = 0, mask = 0;
    if (content > 0) {
        word = e.data ? last_bytes(e.data, content) : (uint64_t)e.integer << (64 - 8 * content);
        mask = UINT64_MAX << (64 - 8 * MIN(content, 8));
    } else if (!e.data) {
        word = (uint64_t)e.integer << 56;
        mask = UINT64_MAX << 56;
    }
    return (struct signature){.word = word >> trailer_bits | (uint64_t)(size & 0x7f) << 56,
                              .mask = mask >> trailer_bits | (uint64_t)0x7f << 56};
}

static inline bool has_signature(const uint8_t *element_end, struct signature signature) {
    return UNLIKELY((load_le(element_end - 8, 8) & signature.mask) == signature.word);
}

/* Each step of a walk waits for the load before it, so two that meet take half as long as one. */
static ALWAYS_INLINE const uint8_t *find_from_both_ends(const uint8_t *front, const uint8_t *back,
                                                        struct element wanted, size_t stride) {
    struct signature signature = signature_of(wanted);
    while (front < back) {
        const uint8_t *next = front + element_size_at(front);
        if (has_signature(next, signature) && element_equal(element_read(front), wanted))
            return front;
#pragma GCC unroll 2
        for (size_t i = 1; i < stride; i++) {
            next += element_size_at(next);
            back -= element_size_before(back);
        }
        const uint8_t *previous = back - element_size_before(back);
        if (has_signature(back, signature) && element_equal(element_read(previous), wanted))
            return previous;
        front = next;
        back = previous;
    }
    return NULL;
}

const uint8_t *element_find(const uint8_t *from, const uint8_t *end, struct element wanted,
                            size_t stride) {
    switch (stride) { /* A loop compiled for each. */
    case 1: return find_from_both_ends(from, end, wanted, 1);
    case 2: return find_from_both_ends(from, end, wanted, 2);
    default: return find_from_both_ends(from, end, wanted, 3);
    }
}
