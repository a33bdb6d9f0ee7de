#include "engine/struct/hll_kernels.h"

#include <stdatomic.h>

#include "base/bytes.h"

/* Four registers fill three bytes. */
static void merge(struct hll_registers *sum, const uint8_t *packed) {
    for (size_t first = 0; first < HLL_REGISTERS; first += 4, packed += 3) {
        uint64_t bits = load_le(packed, 3);
        for (size_t i = first; i < first + 4; i++, bits >>= 6)
            sum->values[i] = MAX(sum->values[i], (uint8_t)(bits & 63));
    }
}

static void pack(uint8_t *packed, const struct hll_registers *registers) {
    for (size_t first = 0; first < HLL_REGISTERS; first += 4, packed += 3) {
        uint64_t bits = 0;
        for (size_t i = 0; i < 4; i++) bits |= (uint64_t)registers->values[first + i] << 6 * i;
        store_le(packed, bits, 3);
    }
}

static bool weigh(const struct hll_registers *registers, struct hll_weight *weight) {
    uint32_t zeros = 0;
    uint64_t sum = 0;
    for (size_t i = 0; i < HLL_REGISTERS; i++) {
        uint8_t value = registers->values[i];
        if (value > HLL_WEIGHT_BITS) return false;
        zeros += value == 0;
        sum += (uint64_t)(value > 0) << (HLL_WEIGHT_BITS - value);
    }
    *weight = (struct hll_weight){zeros, sum};
    return true;
}

/* Without vectors nothing beats the walk itself. */
static struct hll_position approach(struct slice runs, uint32_t index) {
    (void)runs, (void)index;
    return (struct hll_position){0};
}

const struct hll_kernels hll_kernels_portable = {merge, pack, weigh, approach};

static atomic_bool stays_portable;

void hll_kernels_allow_vectors(bool allowed) {
    stays_portable = !allowed;
}

const struct hll_kernels *hll_kernels_best(void) {
    if (UNLIKELY(atomic_load_explicit(&stays_portable, memory_order_relaxed)))
        return &hll_kernels_portable;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vbmi")) return &hll_kernels_avx512;
    if (__builtin_cpu_supports("avx2")) return &hll_kernels_avx2;
#endif
    return &hll_kernels_portable;
}
