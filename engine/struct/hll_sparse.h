/* The sparse form of a HyperLogLog's registers: runs of equal values, which must add up to exactly
 * HLL_REGISTERS. Lengths and values are stored less one.
 *
 *   00llllll            1 to 64 zeros
 *   01llllll llllllll   1 to 16,384 zeros, high bits first
 *   1vvvvvll            1 to 4 registers of a value from 1 to 32
 *
 * These functions are pure, and `runs` may be any bytes. */
#pragma once

#include "base/buffer.h"
#include "engine/struct/hll.h"

enum {
    HLL_SPARSE_MAX_VALUE = 32,
    HLL_VALUES = 64,
};

/* A place between two runs. */
struct hll_position {
    size_t offset;  /* in bytes */
    uint32_t index; /* of the next register */
};

/* Both return false if the runs are damaged. */
MUST_USE bool hll_sparse_merge_into(struct hll_registers *sum, struct slice runs);
/* Adds to `histogram` the number of registers that have each value. */
MUST_USE bool hll_sparse_tally(struct slice runs, uint32_t histogram[HLL_VALUES]);

/* Appends a word for each run, as PFDEBUG DECODE shows it: z:3, Z:300 or v:value,length. */
void hll_sparse_describe(struct slice runs, struct buffer *out);

/* Bytes to put in place of others. */
struct hll_splice {
    size_t offset;
    size_t old_size;
    size_t new_size;
    uint8_t bytes[16];
};

enum hll_plan {
    HLL_PLAN_NOTHING, /* the register is high enough */
    HLL_PLAN_SPLICE,
    HLL_PLAN_DENSE, /* the value is too high for a run, or the runs would outgrow `max_size` */
    HLL_PLAN_DAMAGED,
};

/* Works out the edit of `runs` that records `mark`. It stops reading at the marked register, so
 * damage further on goes unnoticed. */
MUST_USE enum hll_plan hll_sparse_plan(struct slice runs, struct hll_mark mark, size_t max_size,
                                       struct hll_splice *splice);
