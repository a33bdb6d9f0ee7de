#include "engine/struct/hll_kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi")))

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

/* These two gain nothing from wider vectors. */
static bool weigh(const struct hll_registers *registers, struct hll_weight *weight) {
    return hll_kernels_avx2.weigh(registers, weight);
}

static struct hll_position approach(struct slice runs, uint32_t index) {
    return hll_kernels_avx2.approach(runs, index);
}

const struct hll_kernels hll_kernels_avx512 = {merge, pack, weigh, approach};
#endif
