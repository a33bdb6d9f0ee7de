/* What AVX2 kernels share. For x86-64 only, once the processor is known to have AVX2. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#define AVX2 __attribute__((target("avx2")))

enum { AVX2_BYTES = 32 };

AVX2 static inline __m256i avx2_load(const void *from) {
    return _mm256_loadu_si256(from);
}

AVX2 static inline void avx2_store(void *to, __m256i bytes) {
    _mm256_storeu_si256(to, bytes);
}

AVX2 static inline __m256i avx2_repeat(uint8_t byte) {
    return _mm256_set1_epi8((char)byte);
}

/* Entry `index & 15` of the table for each byte of `indexes`, or 0 where its top bit is set. */
AVX2 static inline __m256i avx2_look_up(const uint8_t table[16], __m256i indexes) {
    __m128i entries = _mm_loadu_si128((const void *)table);
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), indexes);
}

/* Sums each eight bytes into a 64-bit lane. */
AVX2 static inline __m256i avx2_sum_bytes(__m256i bytes) {
    return _mm256_sad_epu8(bytes, _mm256_setzero_si256());
}

AVX2 static inline uint64_t avx2_sum_lanes(__m256i lanes) {
    __m128i two = _mm_add_epi64(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    return (uint64_t)_mm_cvtsi128_si64(_mm_add_epi64(two, _mm_unpackhi_epi64(two, two)));
}
