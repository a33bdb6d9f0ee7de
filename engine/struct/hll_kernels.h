/* The inner loops of HyperLogLog, in portable C, AVX2 and AVX-512. `packed` is all the registers in
 * their dense form. */
#pragma once

#include "engine/struct/hll_sparse.h"

enum { HLL_WEIGHT_BITS = 32 };

/* All that the estimator needs to know of registers that are at most HLL_WEIGHT_BITS. */
struct hll_weight {
    uint32_t zeros;
    uint64_t sum; /* of 2^(HLL_WEIGHT_BITS - value) over the others */
};

struct hll_kernels {
    /* Raises each register of `sum` to the packed one. */
    void (*merge)(struct hll_registers *sum, const uint8_t *packed);
    void (*pack)(uint8_t *packed, const struct hll_registers *registers);
    /* False if a register is too high. */
    bool (*weigh)(const struct hll_registers *registers, struct hll_weight *weight);
    /* A head start for a walk over sparse runs: some position that is not past register `index`. */
    struct hll_position (*approach)(struct slice runs, uint32_t index);
};

extern const struct hll_kernels hll_kernels_portable;
extern const struct hll_kernels hll_kernels_avx2, hll_kernels_avx512; /* Defined on x86-64 only. */

/* The fastest set that this processor runs. */
const struct hll_kernels *hll_kernels_best(void);
/* While they are not allowed, that is the portable set, in the whole process. */
void hll_kernels_allow_vectors(bool allowed);
