#include "engine/struct/bit_kernels.h"

#include "base/bytes.h"

static uint64_t count_ones(struct slice bytes) {
    uint64_t ones = 0;
    size_t at = 0;
    for (; at + 8 <= bytes.size; at += 8) ones += __builtin_popcountll(load_le(bytes.data + at, 8));
    for (; at < bytes.size; at++) ones += __builtin_popcount(bytes.data[at]);
    return ones;
}

static size_t count_leading(struct slice bytes, uint8_t filler) {
    const uint64_t eight_fillers = filler * (UINT64_MAX / 0xff);
    size_t at = 0;
    while (at + 8 <= bytes.size && load_le(bytes.data + at, 8) == eight_fillers) at += 8;
    while (at < bytes.size && bytes.data[at] == filler) at++;
    return at;
}

static uint64_t gate_word(enum bit_gate gate, uint64_t a, uint64_t b) {
    switch (gate) {
    case BIT_GATE_AND: return a & b;
    case BIT_GATE_OR: return a | b;
    case BIT_GATE_XOR: return a ^ b;
    case BIT_GATE_AND_NOT: return a & ~b;
    default: return ~(a & b);
    }
}

static void gate_bytes(enum bit_gate gate, uint8_t *to, const uint8_t *a, const uint8_t *b,
                       size_t size) {
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        store_le(to + at, gate_word(gate, load_le(a + at, 8), load_le(b + at, 8)), 8);
    for (; at < size; at++) to[at] = (uint8_t)gate_word(gate, a[at], b[at]);
}

const struct bit_kernels bit_kernels_portable = {count_ones, count_leading, gate_bytes};

const struct bit_kernels *bit_kernels_best(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vpopcntdq")) return &bit_kernels_avx512;
    if (__builtin_cpu_supports("avx2")) return &bit_kernels_avx2;
#endif
    return &bit_kernels_portable;
}
