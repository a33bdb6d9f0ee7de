#include "engine/struct/hll_kernels.h"

#ifdef __x86_64__
#include "engine/struct/avx2.h"

enum { PACKED_VECTOR_BYTES = AVX2_BYTES * 6 / 8 };

/* Spreads 24 bytes over 32 registers: first twelve bits to each word, then six to each byte. The
 * two loads overlap so that neither reads past the 24. */
AVX2 static inline __m256i unpack_vector(const uint8_t *packed) {
    const __m256i pairs = _mm256_setr_epi8(0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11, //
                                           4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14, 15);
    __m256i bytes = _mm256_loadu2_m128i((const void *)(packed + 8), (const void *)packed);
    __m256i words = _mm256_shuffle_epi8(bytes, pairs);
    words = _mm256_blend_epi16(words, _mm256_srli_epi16(words, 4), 0xaa);
    return (words & _mm256_set1_epi16(0x003f)) |
           (_mm256_slli_epi16(words, 2) & _mm256_set1_epi16(0x3f00));
}

AVX2 static void merge(struct hll_registers *sum, const uint8_t *packed) {
    for (size_t i = 0; i < HLL_REGISTERS; i += AVX2_BYTES, packed += PACKED_VECTOR_BYTES)
        avx2_store(sum->values + i,
                   _mm256_max_epu8(avx2_load(sum->values + i), unpack_vector(packed)));
}

AVX2 static void pack(uint8_t *packed, const struct hll_registers *registers) {
    const __m256i three_of_four = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
    const __m256i close_gap = _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 7);
    for (size_t i = 0; i < HLL_REGISTERS; i += AVX2_BYTES, packed += PACKED_VECTOR_BYTES) {
        __m256i twos =
            _mm256_maddubs_epi16(avx2_load(registers->values + i), _mm256_set1_epi16(64 << 8 | 1));
        __m256i fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(4096 << 16 | 1));
        __m256i bytes =
            _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(fours, three_of_four), close_gap);
        _mm_storeu_si128((void *)packed, _mm256_castsi256_si128(bytes));
        _mm_storel_epi64((void *)(packed + 16), _mm256_extracti128_si256(bytes, 1));
    }
}

/* Sums 2^(first + 15 - value) over the values from `first` to `first + 15`. */
AVX2 static inline __m256i weigh_sixteen(__m256i values, uint8_t first) {
    static const uint8_t high_byte[16] = {128, 64, 32, 16, 8, 4, 2, 1};
    static const uint8_t low_byte[16] = {[8] = 128, 64, 32, 16, 8, 4, 2, 1};
    /* The saturating addition sets the top bit of every index that is out of range. */
    __m256i indexes =
        _mm256_adds_epu8(_mm256_sub_epi8(values, avx2_repeat(first)), avx2_repeat(0x70));
    return _mm256_slli_epi64(avx2_sum_bytes(avx2_look_up(high_byte, indexes)), 8) +
           avx2_sum_bytes(avx2_look_up(low_byte, indexes));
}

AVX2 static bool weigh(const struct hll_registers *registers, struct hll_weight *weight) {
    const __m256i none = _mm256_setzero_si256();
    __m256i zeros = none, to_16 = none, to_32 = none, highest = none;
    for (size_t i = 0; i < HLL_REGISTERS; i += AVX2_BYTES) {
        __m256i values = avx2_load(registers->values + i);
        zeros += avx2_sum_bytes(_mm256_cmpeq_epi8(values, none));
        to_16 += weigh_sixteen(values, 1);
        to_32 += weigh_sixteen(values, 17);
        highest = _mm256_max_epu8(highest, values);
    }
    weight->zeros = (uint32_t)(avx2_sum_lanes(zeros) / 0xff);
    weight->sum = (avx2_sum_lanes(to_16) << 16) + avx2_sum_lanes(to_32);
    return !_mm256_movemask_epi8(_mm256_cmpgt_epi8(highest, avx2_repeat(HLL_WEIGHT_BITS)));
}

/* Steps over as many of a vector's first three lanes as end at or before register `index`. */
AVX2 static inline void step_over_lanes(struct hll_position *at, __m256i lengths, uint32_t index) {
    uint64_t end = at->index;
#pragma GCC unroll 3
    for (int lane = 0; lane < 3; lane++) {
        end += (uint64_t)lengths[lane];
        uint32_t if_before = 0U - (end <= index);
        at->index += (uint32_t)lengths[lane] & if_before;
        at->offset += 8 & if_before;
    }
}

/* Adds up the lengths of 32 bytes of runs at a time.
 *
 * The second byte of long zeros can look like anything, the opening of long zeros included. But
 * unless three such bytes stand in a row, the first of them does open a run and the next does not,
 * so each byte is known from the two before it. Three in a row takes one run of long zeros after
 * another, which adding never makes; there the head start ends. */
AVX2 static struct hll_position approach(struct slice runs, uint32_t index) {
    struct hll_position at = {0};
    __m256i earlier = _mm256_setzero_si256();
    bool within_run = false;
    for (; at.offset + AVX2_BYTES <= runs.size; at.offset += AVX2_BYTES) {
        __m256i bytes = avx2_load(runs.data + at.offset);
        __m256i alike = _mm256_cmpgt_epi8(bytes, avx2_repeat(0x3f));
        __m256i halves_back = _mm256_permute2x128_si256(earlier, alike, 0x21);
        __m256i one_back = _mm256_alignr_epi8(alike, halves_back, 15);
        __m256i two_back = _mm256_alignr_epi8(alike, halves_back, 14);
        if (!_mm256_testz_si256(alike, one_back & two_back)) break;

        __m256i opens = alike & ~one_back;
        __m256i closes = one_back & ~two_back;
        __m256i is_value = _mm256_cmpgt_epi8(_mm256_setzero_si256(), bytes) & ~closes;
        __m256i low = bytes & ~(opens | (is_value & avx2_repeat(0xfc)));
        __m256i high = bytes & opens & avx2_repeat(0x3f);
        /* Lengths are stored less one, so each run adds one more. */
        __m256i lengths = avx2_sum_bytes(low) + _mm256_slli_epi64(avx2_sum_bytes(high), 8) +
                          avx2_sum_bytes(~opens & avx2_repeat(1));
        uint64_t open_bits = (uint32_t)_mm256_movemask_epi8(opens);
        uint64_t end = at.index + avx2_sum_lanes(lengths);
        if (end > index) {
            size_t start = at.offset;
            step_over_lanes(&at, lengths, index);
            within_run = (open_bits << 1 | within_run) >> (at.offset - start) & 1;
            break;
        }
        at.index = (uint32_t)end;
        within_run = open_bits >> 31;
        earlier = alike;
    }
    if (within_run) at.index -= (runs.data[--at.offset] & 63U) * 256;
    return at;
}

const struct hll_kernels hll_kernels_avx2 = {merge, pack, weigh, approach};
#endif
