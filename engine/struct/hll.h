/* HyperLogLog: estimates how many distinct elements were added, with a standard error of 0.81%.
 * It is Redis's string byte for byte, with the same hash and estimator, so one can move between the
 * two and be counted alike.
 *
 *    0  "HYLL"
 *    4  u8   0 dense, 1 sparse; then three unused bytes
 *    8  u64  the last count, little-endian; stale if its top bit is set
 *   16  ...  16,384 registers
 *
 * Dense registers take six bits each, lowest bit first. Sparse ones are runs: see hll_sparse.h.
 *
 * A client can write any bytes into a string. hll_has_header accepts or refuses them in constant
 * time; the other functions take only what it accepts, and report the damage that they meet. */
#pragma once

#include "base/slice.h"

enum {
    HLL_REGISTERS = 16384,
    HLL_HEADER_SIZE = 16,
    HLL_COUNT_OFFSET = 8,
    HLL_DENSE_SIZE = HLL_HEADER_SIZE + HLL_REGISTERS * 6 / 8,
    HLL_MAX_SIZE = HLL_HEADER_SIZE + HLL_REGISTERS * 2, /* any longer one is damaged */
};

/* Registers at a byte each, in which unions are made. All zeros is the empty set. */
struct hll_registers {
    _Alignas(CACHE_LINE) uint8_t values[HLL_REGISTERS];
};

/* What an element does: it raises one register to at least `value`. */
struct hll_mark {
    uint32_t index;
    uint8_t value;
};

struct hll_mark hll_mark_of(struct slice element);

/* The string of a new, empty one. */
struct slice hll_empty(void);
bool hll_has_header(struct slice bytes);
bool hll_is_dense(struct slice hll);

/* False if the count in the header is stale. */
MUST_USE bool hll_cached_count(struct slice hll, int64_t *count);
/* Counts afresh. False if it is damaged. */
MUST_USE bool hll_count(struct slice hll, int64_t *count);
/* Adds its elements to `sum`. False if it is damaged, and then `sum` is of no use. */
MUST_USE bool hll_merge_into(struct hll_registers *sum, struct slice hll);
int64_t hll_registers_count(const struct hll_registers *registers);

/* A HyperLogLog to be changed where it lies. Its owner is not troubled until something changes. */
struct hll_editor {
    struct slice bytes;      /* kept up to date */
    size_t sparse_max_bytes; /* it turns dense rather than grow past this size */
    /* Gives the string a new size, or the same, keeping its front, and returns it for writing. */
    uint8_t *(*edit)(void *owner, size_t size);
    void *owner;
    bool changed;
};

/* False if it is damaged, and then nothing changes. */
MUST_USE bool hll_add(struct hll_editor *e, struct hll_mark mark);
/* Starts fetching what adding `element` will read. */
void hll_prefetch(struct slice hll, struct slice element);
/* Raises each register to its value in `sum`, which must be no lower, and marks the cached count
 * stale. With `dense`, the result is dense even if it would fit the sparse form. */
void hll_store(struct hll_editor *e, const struct hll_registers *sum, bool dense);
