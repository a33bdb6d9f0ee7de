#include "engine/rdb/wire.h"

#include <lzf.h>

#include "engine/rdb/lzf_pack.h"
#include "engine/struct/element.h"
#include "engine/types/string_value.h"

enum {
    TAG_14_BITS = 0x40,
    TAG_32_BITS = 0x80,
    TAG_64_BITS = 0x81,
    TAG_INT8 = 0xc0,
    TAG_INT16,
    TAG_INT32,

    LZF_BEST_RATIO = 88, /* three bytes can stand for 264 */
    LZF_WORTH_FROM = 128,
    LZF_HEADER_MAX = 11,
};

void wire_fail(struct wire *w, const char *fault) {
    if (wire_ok(w)) w->fault = fault;
    cursor_fail(&w->in);
}

bool wire_require_limit(struct wire *w, bool condition, const char *fault) {
    w->beyond_limits |= wire_ok(w) && !condition;
    return wire_require(w, condition, fault);
}

static inline uint64_t number_after(struct wire *w, uint8_t tag) {
    if (tag < TAG_14_BITS) return tag;
    if (tag < TAG_32_BITS) return (uint64_t)(tag - TAG_14_BITS) << 8 | cursor_u8(&w->in);
    wire_require(w, tag <= TAG_64_BITS, "a length has an unknown encoding");
    return cursor_be(&w->in, tag == TAG_32_BITS ? 4 : 8);
}

uint64_t wire_number(struct wire *w) {
    return number_after(w, cursor_u8(&w->in));
}

static size_t bounded(struct wire *w, uint64_t size) {
    return wire_require(w, size <= w->in.left + w->unseen_bytes, "a length reaches past the end")
               ? size
               : 0;
}

size_t wire_count(struct wire *w) {
    return bounded(w, wire_number(w));
}

struct stored_string {
    uint8_t tag;
    struct slice bytes;
    uint64_t whole_size; /* with WIRE_TAG_LZF */
};

static inline struct stored_string take_string(struct wire *w) {
    struct stored_string s = {.tag = cursor_u8(&w->in)};
    size_t size;
    if (s.tag == WIRE_TAG_LZF) {
        size = wire_count(w);
        s.whole_size = wire_number(w);
    } else if (s.tag >= TAG_INT8 && s.tag <= TAG_INT32) {
        size = (size_t)1 << (s.tag - TAG_INT8);
    } else {
        size = bounded(w, number_after(w, s.tag));
    }
    s.bytes = cursor_take(&w->in, size);
    return s;
}

void wire_skip_string(struct wire *w) {
    take_string(w);
}

static bool fits_limit(struct wire *w, size_t size) {
    return wire_require_limit(w, size <= STRING_SIZE_MAX, "a string is longer than 1 GiB");
}

static void expand(struct wire *w, const struct stored_string *s, struct buffer *room) {
    static const char fault[] = "a compressed string is malformed";
    size_t size = s->whole_size;
    if (!wire_require(w, size > 0 && size <= s->bytes.size * LZF_BEST_RATIO, fault) ||
        !fits_limit(w, MAX(size, s->bytes.size)))
        return;
    uint8_t *to = buffer_extend(room, size);
    size_t got = lzf_decompress(s->bytes.data, (unsigned)s->bytes.size, to, (unsigned)size);
    if (!wire_require(w, got == size, fault)) room->size = 0;
}

struct slice wire_string(struct wire *w, struct buffer *room) {
    struct stored_string s = take_string(w);
    if (!wire_ok(w)) return (struct slice){0};
    if (s.tag < TAG_INT8) return fits_limit(w, s.bytes.size) ? s.bytes : (struct slice){0};
    room->size = 0;
    if (s.tag == WIRE_TAG_LZF) {
        expand(w, &s, room);
    } else {
        unsigned bits = 8U << (s.tag - TAG_INT8);
        int64_t integer = sign_extend(load_le(s.bytes.data, s.bytes.size), bits);
        buffer_commit(room, store_int64(buffer_reserve(room, INTEGER_TEXT_SIZE), integer));
    }
    return buffer_slice(room);
}

void wire_put_number(struct buffer *out, uint64_t number) {
    if (number < 1 << 6) {
        buffer_append_u8(out, (uint8_t)number);
    } else if (number < 1 << 14) {
        store_be(buffer_extend(out, 2), TAG_14_BITS << 8 | number, 2);
    } else {
        size_t size = number <= UINT32_MAX ? 4 : 8;
        buffer_append_u8(out, size == 4 ? TAG_32_BITS : TAG_64_BITS);
        store_be(buffer_extend(out, size), number, size);
    }
}

static bool put_integer(struct buffer *out, struct slice text) {
    struct element e = element_of(text);
    if (!element_is_integer(e) || e.integer != (int32_t)e.integer) return false;
    unsigned width = e.integer == (int8_t)e.integer ? 0 : e.integer == (int16_t)e.integer ? 1 : 2;
    buffer_append_u8(out, (uint8_t)(TAG_INT8 + width));
    buffer_append_le(out, (uint64_t)e.integer, (size_t)1 << width);
    return true;
}

/* Packs the text past the room for its header, whose size is not known yet, and then moves it. */
static bool put_compressed(struct buffer *out, struct slice text) {
    uint8_t *packed =
        buffer_reserve(out, LZF_HEADER_MAX + lzf_pack_room(text.size)) + LZF_HEADER_MAX;
    size_t size = (size_t)(lzf_pack(packed, text) - packed);
    if (size + LZF_HEADER_MAX > text.size) return false;
    buffer_append_u8(out, WIRE_TAG_LZF);
    wire_put_number(out, size);
    wire_put_number(out, text.size);
    memmove(buffer_extend(out, size), packed, size);
    return true;
}

void wire_put_uncompressed(struct buffer *out, struct slice text) {
    if (put_integer(out, text)) return;
    wire_put_number(out, text.size);
    buffer_append(out, text);
}

void wire_put_string(struct buffer *out, struct slice text) {
    if (text.size < LZF_WORTH_FROM || !put_compressed(out, text)) wire_put_uncompressed(out, text);
}

void wire_store_wide_number(uint8_t to[WIRE_WIDE_NUMBER_SIZE], uint32_t number) {
    to[0] = TAG_32_BITS;
    store_be(to + 1, number, 4);
}
