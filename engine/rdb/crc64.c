#include "engine/rdb/crc64.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/bytes.h"

/* Polynomials are reflected: the top bit stands for 1, and the lowest for x^63. */
#define POLYNOMIAL UINT64_C(0x95ac9329ac4bc9b5)
#define X_TO_THE(n) (UINT64_C(1) << (63 - (n)))

/* A CRC is linear, so the entries for a byte's 8 bits, given highest first, make all 256. */
#define SUMS_1(x, a) (x), (x) ^ (a)
#define SUMS_2(x, a, ...) SUMS_1(x, __VA_ARGS__), SUMS_1((x) ^ (a), __VA_ARGS__)
#define SUMS_3(x, a, ...) SUMS_2(x, __VA_ARGS__), SUMS_2((x) ^ (a), __VA_ARGS__)
#define SUMS_4(x, a, ...) SUMS_3(x, __VA_ARGS__), SUMS_3((x) ^ (a), __VA_ARGS__)
#define SUMS_5(x, a, ...) SUMS_4(x, __VA_ARGS__), SUMS_4((x) ^ (a), __VA_ARGS__)
#define SUMS_6(x, a, ...) SUMS_5(x, __VA_ARGS__), SUMS_5((x) ^ (a), __VA_ARGS__)
#define SUMS_7(x, a, ...) SUMS_6(x, __VA_ARGS__), SUMS_6((x) ^ (a), __VA_ARGS__)
#define SUMS_8(x, a, ...) SUMS_7(x, __VA_ARGS__), SUMS_7((x) ^ (a), __VA_ARGS__)

/* tables[n][byte] is the CRC of that byte followed by n zero bytes. */
static const uint64_t tables[8][256] = {
    {SUMS_8(0, 0x95ac9329ac4bc9b5, 0xdf7adabd7a6e2d6f, 0xfa11fe77117cdf02, 0x7d08ff3b88be6f81,
            0xab28ecb46814fe75, 0xc038e5739841b68f, 0xf5b0e190606b12f2, 0x7ad870c830358979)},
    {SUMS_8(0, 0xa8c0ab4db4510d09, 0xc1ccc68f76634f31, 0xf54af06e177a6e2d, 0xef09eb1ea7f6fea3,
            0xe22866a6ffb0b6e4, 0x711433537fd85b72, 0x388a19a9bfec2db9, 0x89e99ffd73bddf69)},
    {SUMS_8(0, 0xd1585cd715952601, 0xfd00bd4226815ab5, 0xeb2ccd88bf0b64ef, 0xe03af5edf3ce7bc2,
            0x701d7af6f9e73de1, 0xada22e52d0b85745, 0xc37d8400c417e217, 0xf4125129ce4038be)},
    {SUMS_8(0, 0x7a092894e7201c5f, 0xa8a80763dfdbc79a, 0x545403b1efede3cd, 0xbf8692f15bbd3853,
            0xca6fda510195559c, 0x6537ed2880caaace, 0x329bf69440655567, 0x8ce168638c796306)},
    {SUMS_8(0, 0x4670b431c63cb183, 0xb694c9314f559174, 0x5b4a6498a7aac8ba, 0x2da5324c53d5645d,
            0x837e0a0f85a17b9b, 0xd413962e6e9b7478, 0x6a09cb17374dba3c, 0x3504e58b9ba6dd1e)},
    {SUMS_8(0, 0x1a8272c5cdd36e8f, 0x98edaa4b4aa27ef2, 0x4c76d525a5513f79, 0xb397f9bb7ee35609,
            0xcc676ff4133a62b1, 0xf39f24d3a5d6f8ed, 0xec6301407ea0b5c3, 0xe39d1389931b9354)},
    {SUMS_8(0, 0x71ce89c4c98dc9aa, 0x38e744e264c6e4d5, 0x89df31589e28bbdf, 0xd1430b85e35f945a,
            0x68a185c2f1afca2d, 0xa1fc51c8d49c2ca3, 0xc552bbcdc605dfe4, 0x62a95de6e302eff2)},
    {SUMS_8(0, 0x3154aef3718177f9, 0x8d06c450148b7249, 0xd32ff101a60e7091, 0xfc3b6ba97f4cf1fd,
            0xebb126fd13edb14b, 0xe074005725bd1110, 0x703a002b92de8888, 0x381d0015c96f4444)},
};

static uint64_t update_by_table(uint64_t crc, struct slice bytes) {
    size_t at = 0;
    for (; bytes.size - at >= 8; at += 8) {
        uint64_t word = crc ^ load_le(bytes.data + at, 8);
        crc = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++) crc ^= tables[7 - i][(uint8_t)(word >> 8 * i)];
    }
    for (; at < bytes.size; at++) crc = tables[0][(uint8_t)crc ^ bytes.data[at]] ^ crc >> 8;
    return crc;
}

#ifdef __x86_64__
#define CARRYLESS __attribute__((target("pclmul")))
enum { LANES = 4, LANE_SIZE = 16, FOLD_SIZE = LANES * LANE_SIZE };

/* Multiplies by the power of x that `factors` stand for, which leaves the remainder as it would be
 * after that many more bits, and adds `next`. */
CARRYLESS static inline __m128i fold(__m128i lane, __m128i factors, __m128i next) {
    return _mm_clmulepi64_si128(lane, factors, 0x00) ^ _mm_clmulepi64_si128(lane, factors, 0x11) ^
           next;
}

static inline __m128i load_lane(const void *from) {
    return _mm_loadu_si128(from);
}

/* Folds the bytes into 16 that have the same remainder. */
CARRYLESS static uint64_t update_by_folding(uint64_t crc, struct slice bytes) {
    /* The remainders of x^(n + 63) and x^(n - 1), for n of 512 bits and of 128. */
    static const uint64_t by_all[] = {0xaf86efb16d9ab4fb, 0xf49784a634f014e4};
    static const uint64_t by_one[] = {0xd9d7be7d505da32c, 0x381d0015c96f4444};
    __m128i lanes[LANES];
    memcpy(lanes, bytes.data, FOLD_SIZE);
    lanes[0] ^= _mm_cvtsi64_si128((int64_t)crc);
    size_t at = FOLD_SIZE;
    for (; bytes.size - at >= FOLD_SIZE; at += FOLD_SIZE)
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++)
            lanes[i] =
                fold(lanes[i], load_lane(by_all), load_lane(bytes.data + at + i * LANE_SIZE));
    __m128i sum = lanes[0];
    for (size_t i = 1; i < LANES; i++) sum = fold(sum, load_lane(by_one), lanes[i]);
    return update_by_table(update_by_table(0, slice_make(&sum, sizeof sum)),
                           slice_after(bytes, at));
}
#endif

uint64_t crc64_update(uint64_t crc, struct slice bytes) {
#ifdef __x86_64__
    if (bytes.size >= (size_t)2 * FOLD_SIZE && __builtin_cpu_supports("pclmul"))
        return update_by_folding(crc, bytes);
#endif
    return update_by_table(crc, bytes);
}

static uint64_t multiply(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    for (; a; a <<= 1) {
        if (a & X_TO_THE(0)) product ^= b;
        b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
    }
    return product;
}

uint64_t crc64_update_zeros(uint64_t crc, uint64_t count) {
    for (uint64_t power = X_TO_THE(8); count; count >>= 1, power = multiply(power, power))
        if (count & 1) crc = multiply(crc, power);
    return crc;
}
