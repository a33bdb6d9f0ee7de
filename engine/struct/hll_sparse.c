#include "engine/struct/hll_sparse.h"

#include "engine/struct/hll_kernels.h"

enum {
    SHORT_ZEROS_MAX = 64,
    VALUE_RUN_MAX = 4,
    /* After a split, this many runs from the one before it may join their neighbours. Looking at
     * more or fewer would give other bytes than Redis's. */
    JOIN_STEPS = 5,
};

struct run {
    uint32_t length;
    uint8_t value;
    uint8_t size; /* in bytes */
};

static bool opens_long_zeros(uint8_t byte) {
    return byte >> 6 == 1;
}

/* False at the end of `runs`, or if they end within this run. */
static inline bool read_run(struct slice runs, size_t offset, struct run *run) {
    if (offset >= runs.size) return false;
    uint8_t byte = runs.data[offset];
    if (UNLIKELY(opens_long_zeros(byte))) {
        if (offset + 1 == runs.size) return false;
        *run = (struct run){.length = (byte & 63U) * 256 + runs.data[offset + 1] + 1, .size = 2};
        return true;
    }
    /* The other two kinds alternate at random, so a mask tells them apart, not a branch. */
    uint8_t if_value = (uint8_t)(0 - (byte >> 7));
    *run = (struct run){.length = (byte & ~(if_value & 0xfcU)) + 1,
                        .value = (uint8_t)(((byte >> 2 & 31) + 1) & if_value),
                        .size = 1};
    return true;
}

void hll_sparse_describe(struct slice runs, struct buffer *out) {
    struct run run;
    for (size_t offset = 0; read_run(runs, offset, &run); offset += run.size) {
        if (offset > 0) buffer_append_u8(out, ' ');
        if (run.value)
            buffer_printf(out, "v:%u,%u", run.value, run.length);
        else
            buffer_printf(out, "%c:%u", run.size == 1 ? 'z' : 'Z', run.length);
    }
}

/* Writes nothing for a length of 0. Returns the end of what it wrote. */
static uint8_t *store_run(uint8_t *to, uint8_t value, uint32_t length) {
    if (length == 0) return to;
    uint32_t stored = length - 1;
    if (value > 0)
        stored |= 0x80 | (value - 1U) << 2;
    else if (length > SHORT_ZEROS_MAX)
        *to++ = (uint8_t)(0x40 | stored >> 8);
    *to++ = (uint8_t)stored;
    return to;
}

/* Reads the run at `at`, unless it would pass the last register. */
static inline bool read_run_in_range(struct slice runs, struct hll_position at, struct run *run) {
    return read_run(runs, at.offset, run) && run->length <= HLL_REGISTERS - at.index;
}

static inline void step_over(struct hll_position *at, struct run run) {
    at->offset += run.size;
    at->index += run.length;
}

static bool is_the_end(struct slice runs, struct hll_position at) {
    return at.offset == runs.size && at.index == HLL_REGISTERS;
}

bool hll_sparse_merge_into(struct hll_registers *sum, struct slice runs) {
    struct hll_position at = {0};
    for (struct run run; read_run_in_range(runs, at, &run); step_over(&at, run)) {
        uint8_t *values = sum->values + at.index;
        values[0] = MAX(values[0], run.value);
        uint32_t raised = run.length * (run.value > 0);
        for (uint32_t i = 1; i < raised; i++) values[i] = MAX(values[i], run.value);
    }
    return is_the_end(runs, at);
}

bool hll_sparse_tally(struct slice runs, uint32_t histogram[HLL_VALUES]) {
    struct hll_position at = {0};
    for (struct run run; read_run_in_range(runs, at, &run); step_over(&at, run))
        histogram[run.value] += run.length;
    return is_the_end(runs, at);
}

/* Where the run before the one at `offset` starts, or 0 if there is none. Bytes that look like the
 * opening of long zeros pair up from the first in a row, so their number decides. */
static size_t previous_run_offset(struct slice runs, size_t offset) {
    if (offset == 0) return 0;
    size_t last = offset - 1, openers = 0;
    while (openers < last && opens_long_zeros(runs.data[last - 1 - openers])) openers++;
    return last - openers % 2;
}

/* False if no two neighbouring bytes look like runs of one value, which is the rule. */
static bool may_join(const struct hll_splice *splice) {
    unsigned found = 0;
#pragma GCC unroll 12
    for (size_t i = 0; i < 2 * JOIN_STEPS + 2; i++)
        found |= splice->bytes[i] & ((splice->bytes[i] ^ splice->bytes[i + 1]) / 4 - 1U);
    return found & 0x80;
}

/* Joins neighbouring runs of one value where the result fits a run. Returns the new size. */
static size_t join_runs(uint8_t *bytes, size_t size) {
    size_t offset = 0;
    struct run run, next;
    for (int step = 0; step < JOIN_STEPS; step++) {
        struct slice runs = slice_make(bytes, size);
        if (!read_run(runs, offset, &run) || !read_run(runs, offset + run.size, &next)) break;
        uint32_t length = run.length + next.length;
        if (run.value == next.value && run.value > 0 && length <= VALUE_RUN_MAX) {
            uint8_t *end = store_run(bytes + offset, run.value, length);
            memmove(end, end + 1, --size - offset - 1);
        } else {
            offset += run.size;
        }
    }
    return size;
}

enum hll_plan hll_sparse_plan(struct slice runs, struct hll_mark mark, size_t max_size,
                              struct hll_splice *splice) {
    if (mark.value > HLL_SPARSE_MAX_VALUE) return HLL_PLAN_DENSE;

    struct hll_position at = hll_kernels_best()->approach(runs, mark.index);
    struct run run;
    for (;; step_over(&at, run)) {
        if (!read_run(runs, at.offset, &run)) return HLL_PLAN_DAMAGED;
        if (at.index + run.length > mark.index) break;
    }
    if (run.value >= mark.value) return HLL_PLAN_NOTHING;

    *splice = (struct hll_splice){0};
    /* The splice is the run before, this one split in up to three, and what else fits. */
    size_t start = previous_run_offset(runs, at.offset);
    uint8_t *split = slice_copy(splice->bytes, slice_make(runs.data + start, at.offset - start));
    uint32_t before = mark.index - at.index;
    uint8_t *end = store_run(split, run.value, before);
    end = store_run(end, mark.value, 1);
    end = store_run(end, run.value, run.length - before - 1);
    size_t split_size = (size_t)(end - split);
    if (split_size > run.size && runs.size - run.size + split_size > max_size)
        return HLL_PLAN_DENSE;

    size_t filled = (size_t)(end - splice->bytes);
    step_over(&at, run);
    struct slice after = slice_prefix(slice_after(runs, at.offset), sizeof splice->bytes - filled);
    memcpy(end, after.data, after.size);
    splice->offset = start;
    splice->old_size = at.offset + after.size - start;
    splice->new_size = filled + after.size;
    if (may_join(splice)) splice->new_size = join_runs(splice->bytes, splice->new_size);
    return HLL_PLAN_SPLICE;
}
