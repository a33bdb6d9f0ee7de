/* The inner loops of bitmaps, in portable C and in AVX2. All sets give the same answers, and take
 * bytes of any size and alignment. */
#pragma once

#include "base/slice.h"

enum bit_gate {
    BIT_GATE_AND,
    BIT_GATE_OR,
    BIT_GATE_XOR,
    BIT_GATE_AND_NOT, /* a & ~b */
    BIT_GATE_NAND,
};

struct bit_kernels {
    uint64_t (*count_ones)(struct slice bytes);
    /* How many bytes at the front equal `filler`. */
    size_t (*count_leading)(struct slice bytes, uint8_t filler);
    /* `to` may be `a` or `b`, but must not overlap them otherwise. */
    void (*gate)(enum bit_gate gate, uint8_t *to, const uint8_t *a, const uint8_t *b, size_t size);
};

extern const struct bit_kernels bit_kernels_portable;
/* Defined on x86-64 only. The second differs in counting, for which AVX-512 has an instruction. */
extern const struct bit_kernels bit_kernels_avx2, bit_kernels_avx512;

/* The fastest set that this processor runs. */
const struct bit_kernels *bit_kernels_best(void);
