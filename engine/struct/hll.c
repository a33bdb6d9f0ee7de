#include "engine/struct/hll.h"

#include <assert.h>
#include <math.h>

#include "base/bytes.h"
#include "engine/struct/hll_kernels.h"

enum {
    INDEX_BITS = 14,
    RANK_BITS = 64 - INDEX_BITS, /* a register is 1 more than the trailing zeros among these */
    FORM_OFFSET = 4,
    FORM_DENSE = 0,
    FORM_SPARSE = 1,
    STALE_OFFSET = HLL_HEADER_SIZE - 1,
    STALE_BIT = 0x80,
    SPARSE_PREFETCH_BYTES = 3072, /* all, by default: the front is searched and the rest moved */
};

/* Austin Appleby's MurmurHash64A, with the seed that the format fixes. */
static uint64_t hash_element(struct slice element) {
    const uint64_t factor = 0xc6a4a7935bd1e995;
    uint64_t hash = 0xadc83b19 ^ element.size * factor;
    for (; element.size >= 8; element = slice_after(element, 8)) {
        uint64_t word = load_le(element.data, 8) * factor;
        hash = (hash ^ (word ^ word >> 47) * factor) * factor;
    }
    for (size_t i = 0; i < element.size; i++) hash ^= (uint64_t)element.data[i] << 8 * i;
    if (element.size > 0) hash *= factor;
    hash = (hash ^ hash >> 47) * factor;
    return hash ^ hash >> 47;
}

struct hll_mark hll_mark_of(struct slice element) {
    uint64_t hash = hash_element(element);
    int zeros = __builtin_ctzll(hash >> INDEX_BITS | (uint64_t)1 << RANK_BITS);
    return (struct hll_mark){.index = hash % HLL_REGISTERS, .value = (uint8_t)(zeros + 1)};
}

struct slice hll_empty(void) {
    return SLICE("HYLL\x01\0\0\0"
                 "\0\0\0\0\0\0\0\x80"
                 "\x7f\xff");
}

bool hll_has_header(struct slice bytes) {
    if (bytes.size < HLL_HEADER_SIZE || memcmp(bytes.data, "HYLL", 4) != 0) return false;
    if (hll_is_dense(bytes)) return bytes.size == HLL_DENSE_SIZE;
    return bytes.data[FORM_OFFSET] == FORM_SPARSE;
}

bool hll_is_dense(struct slice hll) {
    return hll.data[FORM_OFFSET] == FORM_DENSE;
}

static struct slice body_of(struct slice hll) {
    return slice_after(hll, HLL_HEADER_SIZE);
}

/* The estimator is Otmar Ertl's improved raw estimator, whose series sigma and tau correct for
 * empty and for full registers. Both run until a term is too small to tell. Only operations that
 * IEEE 754 rounds exactly are used, so every machine counts alike. */
static double sigma(double x) {
    if (x == 1) return INFINITY;
    for (double sum = x, scale = 1;; scale *= 2) {
        x *= x;
        double next = sum + x * scale;
        if (next == sum) return sum;
        sum = next;
    }
}

static double tau(double x) {
    if (x == 0 || x == 1) return 0;
    for (double sum = 1 - x, scale = 0.5;; scale /= 2) {
        x = sqrt(x);
        double next = sum - (1 - x) * (1 - x) * scale;
        if (next == sum) return sum / 3;
        sum = next;
    }
}

/* `weight` is the sum of 2^-value over the registers that are not zero. */
static int64_t estimate(uint32_t zeros, double weight) {
    const double m = HLL_REGISTERS, alpha = 0.5 / M_LN2;
    double count = alpha * m * m / (weight + m * sigma(zeros / m));
    /* Only forged registers go out of range; the answer to them is Redis's. */
    return count < 0x1p63 ? llround(count) : INT64_MIN;
}

static int64_t estimate_from_histogram(const uint32_t histogram[HLL_VALUES]) {
    const double m = HLL_REGISTERS;
    double weight = m * tau((m - histogram[RANK_BITS + 1]) / m);
    for (int value = RANK_BITS; value > 0; value--) weight = (weight + histogram[value]) / 2;
    return estimate(histogram[0], weight);
}

int64_t hll_registers_count(const struct hll_registers *registers) {
    /* The sum fits a double exactly, so this shorter way rounds no differently. */
    struct hll_weight weight;
    if (hll_kernels_best()->weigh(registers, &weight))
        return estimate(weight.zeros, (double)weight.sum / ((uint64_t)1 << HLL_WEIGHT_BITS));

    uint32_t histogram[HLL_VALUES] = {0};
    for (size_t i = 0; i < HLL_REGISTERS; i++) histogram[registers->values[i]]++;
    return estimate_from_histogram(histogram);
}

bool hll_cached_count(struct slice hll, int64_t *count) {
    *count = (int64_t)load_le(hll.data + HLL_COUNT_OFFSET, 8);
    return *count >= 0;
}

bool hll_count(struct slice hll, int64_t *count) {
    if (hll_is_dense(hll)) {
        struct hll_registers registers = {0};
        hll_kernels_best()->merge(&registers, body_of(hll).data);
        *count = hll_registers_count(&registers);
        return true;
    }
    uint32_t histogram[HLL_VALUES] = {0};
    if (!hll_sparse_tally(body_of(hll), histogram)) return false;
    *count = estimate_from_histogram(histogram);
    return true;
}

bool hll_merge_into(struct hll_registers *sum, struct slice hll) {
    if (!hll_is_dense(hll)) return hll_sparse_merge_into(sum, body_of(hll));
    hll_kernels_best()->merge(sum, body_of(hll).data);
    return true;
}

/* Every change comes through here, so every change makes the count stale. */
static uint8_t *edit(struct hll_editor *e, size_t size) {
    uint8_t *bytes = e->edit(e->owner, size);
    bytes[STALE_OFFSET] |= STALE_BIT;
    e->bytes = slice_make(bytes, size);
    e->changed = true;
    return bytes;
}

static void store_dense(struct hll_editor *e, const struct hll_registers *registers) {
    uint8_t *bytes = edit(e, HLL_DENSE_SIZE);
    bytes[FORM_OFFSET] = FORM_DENSE;
    hll_kernels_best()->pack(bytes + HLL_HEADER_SIZE, registers);
}

static size_t dense_first_bit(struct hll_mark mark) {
    return 8 * HLL_HEADER_SIZE + 6 * mark.index;
}

static void add_dense(struct hll_editor *e, struct hll_mark mark) {
    /* Of the two bytes that end with the register's last bit: the two that start with its first
     * could pass the end of the string. */
    size_t offset = (dense_first_bit(mark) + 5) / 8 - 1;
    size_t shift = dense_first_bit(mark) - 8 * offset;
    uint64_t value = load_le(e->bytes.data + offset, 2) >> shift & 63;
    if (value >= mark.value) return;
    uint8_t *pair = edit(e, HLL_DENSE_SIZE) + offset;
    store_le(pair, load_le(pair, 2) ^ (value ^ mark.value) << shift, 2);
}

static void apply_splice(struct hll_editor *e, const struct hll_splice *splice) {
    size_t old_size = e->bytes.size, new_size = old_size - splice->old_size + splice->new_size;
    size_t offset = HLL_HEADER_SIZE + splice->offset;
    uint8_t *at = edit(e, MAX(old_size, new_size)) + offset;
    if (new_size != old_size)
        memmove(at + splice->new_size, at + splice->old_size, old_size - offset - splice->old_size);
    memcpy(at, splice->bytes, splice->new_size);
    if (new_size < old_size) edit(e, new_size);
}

static enum hll_plan add_sparse(struct hll_editor *e, struct hll_mark mark) {
    size_t max_size = MAX(e->sparse_max_bytes, HLL_HEADER_SIZE) - HLL_HEADER_SIZE;
    struct hll_splice splice;
    enum hll_plan plan = hll_sparse_plan(body_of(e->bytes), mark, max_size, &splice);
    if (plan == HLL_PLAN_SPLICE) apply_splice(e, &splice);
    return plan;
}

/* Not inlined, so that only this rare path has the registers on its stack. */
static NO_INLINE bool turn_dense(struct hll_editor *e) {
    struct hll_registers registers = {0};
    if (!hll_merge_into(&registers, e->bytes)) return false;
    store_dense(e, &registers);
    return true;
}

bool hll_add(struct hll_editor *e, struct hll_mark mark) {
    if (!hll_is_dense(e->bytes)) {
        enum hll_plan plan = add_sparse(e, mark);
        if (plan != HLL_PLAN_DENSE) return plan != HLL_PLAN_DAMAGED;
        if (!turn_dense(e)) return false;
    }
    add_dense(e, mark);
    return true;
}

void hll_prefetch(struct slice hll, struct slice element) {
    if (hll_is_dense(hll)) {
        PREFETCH(hll.data + dense_first_bit(hll_mark_of(element)) / 8);
        return;
    }
    prefetch_lines(hll.data, CACHE_LINE, MIN(hll.size, SPARSE_PREFETCH_BYTES));
}

void hll_store(struct hll_editor *e, const struct hll_registers *sum, bool dense) {
    dense = dense || hll_is_dense(e->bytes);
    for (uint32_t index = 0; index < HLL_REGISTERS && !dense; index++) {
        if (sum->values[index] == 0) continue;
        enum hll_plan plan = add_sparse(e, (struct hll_mark){index, sum->values[index]});
        assert(plan != HLL_PLAN_DAMAGED);
        dense = plan == HLL_PLAN_DENSE;
    }
    if (dense)
        store_dense(e, sum);
    else
        edit(e, e->bytes.size);
}
