#include "engine/rdb/lzf_pack.h"

#include "base/bytes.h"

enum {
    LITERAL_MAX = 32,
    MATCH_MIN = 4, /* The format allows 3, which saves nothing. */
    SHORT_MATCH_MAX = 8,
    MATCH_MAX = 264,
    DISTANCE_MAX = 8192,
    PIECE_SIZE = 65536, /* so that a position fits 16 bits */
    TABLE_BITS_MAX = 12,
    MISSES_PER_STRIDE = 16, /* The longer nothing matches, the more bytes are passed over. */
};

static inline uint8_t *put_literals(uint8_t *to, const uint8_t *from, const uint8_t *until,
                                    const uint8_t *end) {
    while (from < until) {
        size_t size = MIN((size_t)(until - from), (size_t)LITERAL_MAX);
        *to++ = (uint8_t)(size - 1);
        if (LIKELY(end - from >= LITERAL_MAX))
            memcpy(to, from, LITERAL_MAX); /* A fixed size is quicker than the exact one. */
        else
            memcpy(to, from, size);
        to += size;
        from += size;
    }
    return to;
}

static inline uint8_t *put_match(uint8_t *to, size_t distance, size_t size) {
    size_t code = distance - 1;
    while (size > 0) {
        size_t part = LIKELY(size <= MATCH_MAX) ? size : MIN(size - MATCH_MIN, (size_t)MATCH_MAX);
        bool is_long = part > SHORT_MATCH_MAX;
        to[0] = (uint8_t)((is_long ? 7 : part - 2) << 5 | code >> 8);
        to[1] = (uint8_t)(part - SHORT_MATCH_MAX - 1);
        to[1 + is_long] = (uint8_t)code;
        to += 2 + is_long;
        size -= part;
    }
    return to;
}

static inline size_t common_size(const uint8_t *earlier, const uint8_t *at, const uint8_t *end) {
    size_t size = 0, most = (size_t)(end - at);
    for (; size + 8 <= most; size += 8) {
        uint64_t difference = load_le(earlier + size, 8) ^ load_le(at + size, 8);
        if (difference) return size + (size_t)__builtin_ctzll(difference) / 8;
    }
    while (size < most && earlier[size] == at[size]) size++;
    return size;
}

static uint8_t *pack_piece(uint8_t *to, struct slice text) {
    uint16_t last_seen[1 << TABLE_BITS_MAX]; /* positions, by the hash of the 5 bytes there */
    unsigned bits = MIN(64U - (unsigned)__builtin_clzll(text.size), (unsigned)TABLE_BITS_MAX);
    memset(last_seen, 0, sizeof *last_seen << bits);
    const uint8_t *start = text.data, *end = start + text.size, *unwritten = start;
    for (size_t at = 1, misses = 0; at + 8 <= text.size;) {
        uint64_t word = load_le(start + at, 8);
        uint16_t *slot = &last_seen[(word << 24) * 0x9e3779b97f4a7c15 >> (64 - bits)];
        size_t distance = at - *slot;
        *slot = (uint16_t)at;
        const uint8_t *here = start + at, *earlier = here - distance;
        if (load_le(earlier, MATCH_MIN) != (uint32_t)word || distance > DISTANCE_MAX) {
            at += 1 + misses++ / MISSES_PER_STRIDE;
            continue;
        }
        size_t size = MATCH_MIN + common_size(earlier + MATCH_MIN, here + MATCH_MIN, end);
        to = put_match(put_literals(to, unwritten, here, end), distance, size);
        unwritten = here + size;
        at += size;
        misses = 0;
    }
    return put_literals(to, unwritten, end, end);
}

uint8_t *lzf_pack(uint8_t *to, struct slice text) {
    while (text.size) {
        struct slice piece = slice_prefix(text, PIECE_SIZE);
        to = pack_piece(to, piece);
        text = slice_after(text, piece.size);
    }
    return to;
}
