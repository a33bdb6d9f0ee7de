/* Each kernel does the whole vectors and leaves the rest to its portable twin. */
#include "engine/struct/bit_kernels.h"

#ifdef __x86_64__
#include "engine/struct/avx2.h"

AVX2 static inline __m256i ones_per_byte(const uint8_t *from) {
    static const uint8_t ones_in_nibble[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    __m256i bytes = avx2_load(from);
    __m256i low = bytes & avx2_repeat(15);
    __m256i high = _mm256_srli_epi16(bytes, 4) & avx2_repeat(15);
    return _mm256_add_epi8(avx2_look_up(ones_in_nibble, low), avx2_look_up(ones_in_nibble, high));
}

AVX2 static uint64_t count_ones(struct slice bytes) {
    __m256i sums = _mm256_setzero_si256();
    for (; bytes.size >= CACHE_LINE; bytes = slice_after(bytes, CACHE_LINE))
        sums += avx2_sum_bytes(
            _mm256_add_epi8(ones_per_byte(bytes.data), ones_per_byte(bytes.data + AVX2_BYTES)));
    uint64_t ones = avx2_sum_lanes(sums);
    return ones + bit_kernels_portable.count_ones(bytes);
}

__attribute__((target("avx512f,avx512vpopcntdq"))) static uint64_t
count_ones_avx512(struct slice bytes) {
    __m512i sums = _mm512_setzero_si512();
    for (; bytes.size >= CACHE_LINE; bytes = slice_after(bytes, CACHE_LINE))
        sums += _mm512_popcnt_epi64(_mm512_loadu_si512(bytes.data));
    uint64_t ones = (uint64_t)_mm512_reduce_add_epi64(sums);
    return ones + bit_kernels_portable.count_ones(bytes);
}

AVX2 static size_t count_leading(struct slice bytes, uint8_t filler) {
    size_t at = 0;
    for (; at + CACHE_LINE <= bytes.size; at += CACHE_LINE) {
        __m256i others = (avx2_load(bytes.data + at) ^ avx2_repeat(filler)) |
                         (avx2_load(bytes.data + at + AVX2_BYTES) ^ avx2_repeat(filler));
        if (!_mm256_testz_si256(others, others)) break;
    }
    return at + bit_kernels_portable.count_leading(slice_after(bytes, at), filler);
}

AVX2 static void gate_bytes(enum bit_gate gate, uint8_t *to, const uint8_t *a, const uint8_t *b,
                            size_t size) {
    size_t whole = size - size % AVX2_BYTES;
#define EACH_VECTOR(expression)                                                                    \
    for (size_t at = 0; at < whole; at += AVX2_BYTES) {                                            \
        __m256i x = avx2_load(a + at), y = avx2_load(b + at);                                      \
        avx2_store(to + at, expression);                                                           \
    }
    switch (gate) {
    case BIT_GATE_AND: EACH_VECTOR(x & y) break;
    case BIT_GATE_OR: EACH_VECTOR(x | y) break;
    case BIT_GATE_XOR: EACH_VECTOR(x ^ y) break;
    case BIT_GATE_AND_NOT: EACH_VECTOR(x & ~y) break;
    case BIT_GATE_NAND: EACH_VECTOR(~(x & y)) break;
    }
#undef EACH_VECTOR
    bit_kernels_portable.gate(gate, to + whole, a + whole, b + whole, size - whole);
}

const struct bit_kernels bit_kernels_avx2 = {count_ones, count_leading, gate_bytes};
const struct bit_kernels bit_kernels_avx512 = {count_ones_avx512, count_leading, gate_bytes};
#endif
