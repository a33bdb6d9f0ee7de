/* Numbers and sized strings at unaligned addresses. The caller has checked the room; untrusted
 * bytes are read through a cursor instead. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/slice.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "cairn runs on little-endian 64-bit machines");

enum { VARINT_MAX_SIZE = 10 };

/* A little-endian integer of `size` bytes, up to 8. */
static inline uint64_t load_le(const void *from, size_t size) {
    uint64_t value = 0;
    memcpy(&value, from, size);
    return value;
}

static inline void store_le(void *to, uint64_t value, size_t size) {
    memcpy(to, &value, size);
}

/* A big-endian integer of 1 to 8 bytes. */
static inline uint64_t load_be(const void *from, size_t size) {
    return __builtin_bswap64(load_le(from, size)) >> (64 - 8 * size);
}

static inline void store_be(void *to, uint64_t value, size_t size) {
    store_le(to, __builtin_bswap64(value << (64 - 8 * size)), size);
}

/* A varint has seven bits a byte, lowest first; a set top bit means that more follow. */
static inline size_t varint_size(uint64_t value) {
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Returns the end of what it wrote. */
static inline uint8_t *store_varint(uint8_t *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

/* Returns the end of what it read. */
static inline const uint8_t *load_varint(const uint8_t *from, uint64_t *value) {
    *value = *from & 0x7f;
    for (unsigned shift = 7; *from++ & 0x80; shift += 7)
        *value |= (uint64_t)(*from & 0x7f) << shift;
    return from;
}

/* A sized string is a varint size and that many bytes. Returns the end of what it wrote. */
static inline uint8_t *store_sized(uint8_t *to, struct slice bytes) {
    return slice_copy(store_varint(to, bytes.size), bytes);
}

static inline struct slice load_sized(const void *from) {
    uint64_t size;
    const uint8_t *bytes = load_varint(from, &size);
    return slice_make(bytes, size);
}

/* The low `bits` of `value`, 1 to 64 of them, as a signed integer. */
static inline int64_t sign_extend(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline uint64_t double_to_bits(double value) {
    return load_le(&value, sizeof value);
}

static inline double double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* An integer with the same order as `value`, which is not NaN. */
static inline uint64_t double_to_ordered(double value) {
    uint64_t bits = double_to_bits(value + 0.0); /* The sum turns -0 into 0. */
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | (uint64_t)1 << 63);
}
