#include "engine/struct/hll_kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi,bmi2")))

enum { VECTOR_BYTES = 64, PACKED_VECTOR_BYTES = VECTOR_BYTES * 6 / 8 };

#define FIRST_BYTES(count) (UINT64_MAX >> (VECTOR_BYTES - (count)))

/* Spreads 48 bytes over 64 registers: first six bytes to each lane, then six bits to each byte. */
AVX512 static void merge(struct hll_registers *sum, const uint8_t *packed) {
    const __m512i six_each = _mm512_set1_epi64(0x0706050403020100) +
                             _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7) * 0x0606060606060606;
    const __m512i first_bits = _mm512_set1_epi64(0x2a241e18120c0600);
    for (size_t i = 0; i < HLL_REGISTERS; i += VECTOR_BYTES, packed += PACKED_VECTOR_BYTES) {
        __m512i bytes = _mm512_maskz_loadu_epi8(FIRST_BYTES(PACKED_VECTOR_BYTES), packed);
        __m512i values =
            _mm512_multishift_epi64_epi8(first_bits, _mm512_permutexvar_epi8(six_each, bytes)) &
            _mm512_set1_epi8(63);
        _mm512_storeu_si512(sum->values + i,
                            _mm512_max_epu8(_mm512_loadu_si512(sum->values + i), values));
    }
}

AVX512 static void pack(uint8_t *packed, const struct hll_registers *registers) {
    static const uint8_t three_of_four[VECTOR_BYTES] = {
        0,  1,  2,  4,  5,  6,  8,  9,  10, 12, 13, 14, 16, 17, 18, 20,
        21, 22, 24, 25, 26, 28, 29, 30, 32, 33, 34, 36, 37, 38, 40, 41,
        42, 44, 45, 46, 48, 49, 50, 52, 53, 54, 56, 57, 58, 60, 61, 62};
    const __m512i order = _mm512_loadu_si512(three_of_four);
    for (size_t i = 0; i < HLL_REGISTERS; i += VECTOR_BYTES, packed += PACKED_VECTOR_BYTES) {
        __m512i twos = _mm512_maddubs_epi16(_mm512_loadu_si512(registers->values + i),
                                            _mm512_set1_epi16(64 << 8 | 1));
        __m512i fours = _mm512_madd_epi16(twos, _mm512_set1_epi32(4096 << 16 | 1));
        _mm512_mask_storeu_epi8(packed, FIRST_BYTES(PACKED_VECTOR_BYTES),
                                _mm512_permutexvar_epi8(order, fours));
    }
}

/* This gains little from wider vectors. */
static bool weigh(const struct hll_registers *registers, struct hll_weight *weight) {
    return hll_kernels_avx2.weigh(registers, weight);
}

/* Tells the bytes of runs apart as the AVX2 kernel does, each by the two before it. */
struct scanner {
    __m512i earlier;  /* the last vector */
    __m512i confused; /* has a byte above 0x3f once three in a row have looked like an opening */
};

/* The lengths in each eight bytes of the next vector. */
AVX512 static inline __m512i scan(struct scanner *s, __m512i bytes) {
    const __m512i none = _mm512_setzero_si512(), short_max = _mm512_set1_epi8(0x3f);
    __m512i quarter_back = _mm512_alignr_epi64(bytes, s->earlier, 6);
    __m512i one_back = _mm512_alignr_epi8(bytes, quarter_back, 15);
    __m512i two_back = _mm512_alignr_epi8(bytes, quarter_back, 14);
    s->earlier = bytes;
    s->confused =
        _mm512_max_epi8(s->confused, _mm512_min_epi8(bytes, _mm512_min_epi8(one_back, two_back)));

    __mmask64 after_other = _mm512_cmple_epi8_mask(one_back, short_max);
    __mmask64 opens = _mm512_mask_cmpgt_epi8_mask(after_other, bytes, short_max);
    __mmask64 starts = _kor_mask64(after_other, _mm512_cmpgt_epi8_mask(two_back, short_max));
    __m512i low = _mm512_mask_mov_epi8(bytes, _mm512_mask_cmplt_epi8_mask(starts, bytes, none),
                                       bytes & _mm512_set1_epi8(3));
    /* Lengths are stored less one, so each byte counts one more. An opening must count nothing but
     * its high bits: as 255 and one more, it takes one of those. */
    low = _mm512_mask_mov_epi8(low, opens, _mm512_set1_epi8(-1));
    __m512i high = _mm512_mask_mov_epi8(_mm512_set1_epi8(0x41), opens, bytes);
    return _mm512_sad_epu8(low, none) + (_mm512_sad_epu8(high, none) << 8) + (8 - (8 * 0x41 << 8));
}

/* Each lane becomes the sum of itself and all before it. */
AVX512 static inline __m512i running_totals(__m512i lanes) {
    const __m512i none = _mm512_setzero_si512();
    lanes += _mm512_alignr_epi64(lanes, none, 7);
    lanes += _mm512_alignr_epi64(lanes, none, 6);
    return lanes + _mm512_alignr_epi64(lanes, none, 4);
}

/* Registers are raised evenly, so where one lies is nearly always known to within a vector. That
 * spares a test after each vector, the last of which would be mispredicted: all before a window
 * is just added up, and then the window's lanes are counted. */
AVX512 static struct hll_position approach(struct slice runs, uint32_t index) {
    enum { WINDOW_VECTORS = 3, LANES = 8 };
    size_t likely = runs.size * index / HLL_REGISTERS / VECTOR_BYTES;
    size_t window = (likely - (likely > 0)) * VECTOR_BYTES, passed_lanes = 0;
    struct scanner s = {0};
    __m512i totals = _mm512_setzero_si512();
    for (size_t at = 0; at < window; at += VECTOR_BYTES)
        totals += scan(&s, _mm512_loadu_si512(runs.data + at));

    uint64_t ends[(1 + WINDOW_VECTORS) * LANES];
    _mm512_storeu_si512(ends, totals = running_totals(totals));
#pragma GCC unroll 3
    for (size_t i = 0; i < WINDOW_VECTORS; i++) {
        size_t at = MIN(window + i * VECTOR_BYTES, runs.size);
        __m512i bytes = _mm512_maskz_loadu_epi8(
            _bzhi_u64(UINT64_MAX, (unsigned)MIN(runs.size - at, (size_t)VECTOR_BYTES)),
            runs.data + at);
        totals = running_totals(scan(&s, bytes)) +
                 _mm512_permutexvar_epi64(_mm512_set1_epi64(LANES - 1), totals);
        _mm512_storeu_si512(ends + (1 + i) * LANES, totals);
        passed_lanes +=
            (size_t)__builtin_popcount(_mm512_cmple_epu64_mask(totals, _mm512_set1_epi64(index)));
    }
    size_t offset = window + 8 * passed_lanes;
    if (UNLIKELY(ends[LANES - 1] > index || passed_lanes == (size_t)WINDOW_VECTORS * LANES ||
                 offset > runs.size || _mm512_cmpgt_epi8_mask(s.confused, _mm512_set1_epi8(0x3f))))
        return hll_kernels_avx2.approach(runs, index);

    struct hll_position at = {offset, (uint32_t)ends[LANES - 1 + passed_lanes]};
    if (offset > 0 &&
        UNLIKELY((runs.data[offset - 1] >> 6 == 1) & (runs.data[offset - 2] >> 6 != 1)))
        at.index -= (runs.data[--at.offset] & 63U) * 256;
    return at;
}

const struct hll_kernels hll_kernels_avx512 = {merge, pack, weigh, approach};
#endif
