#include "engine/struct/intset.h"

#ifdef __x86_64__
#include "engine/struct/avx2.h"
#endif

#include "base/data.h"
#include "engine/struct/block.h"

/* Past this ratio of sizes, searching the larger set for each member beats walking through it. */
enum { SEARCH_RATIO = 32 };

static size_t offset_of(size_t index, size_t width) {
    return INTSET_HEADER_SIZE + index * width;
}

static size_t width_for(int64_t value) {
    return value == (int16_t)value ? 2 : value == (int32_t)value ? 4 : 8;
}

static inline int64_t load_member(const void *set, size_t index, size_t width) {
    const uint8_t *at = (const uint8_t *)set + offset_of(index, width);
    if (width == 2) return (int16_t)load_le(at, 2);
    return width == 4 ? (int32_t)load_le(at, 4) : (int64_t)load_le(at, 8);
}

static inline void store_member(struct intset *set, size_t index, size_t width, int64_t value) {
    uint8_t *at = (uint8_t *)set + offset_of(index, width);
    if (width == 2)
        store_le(at, (uint64_t)value, 2);
    else if (width == 4)
        store_le(at, (uint64_t)value, 4);
    else
        store_le(at, (uint64_t)value, 8);
}

static void set_count(struct intset *set, size_t count) {
    store_le((uint8_t *)set + 4, count, 4);
}

static struct intset *allocate(size_t count, size_t width) {
    struct intset *set = data_alloc(offset_of(count, width));
    store_le(set, width, 4);
    set_count(set, count);
    return set;
}

struct intset *intset_new(void) {
    return allocate(0, 2);
}

struct intset *intset_copy(const struct intset *set) {
    struct slice bytes = intset_bytes(set);
    return memcpy(data_alloc(bytes.size), bytes.data, bytes.size);
}

const struct intset *intset_view(struct slice bytes) {
    if (bytes.size < INTSET_HEADER_SIZE) return NULL;
    const struct intset *set = (const struct intset *)bytes.data;
    size_t width = intset_width(set);
    if (width != 2 && width != 4 && width != 8) return NULL;
    if (intset_bytes(set).size != bytes.size) return NULL;
    for (size_t i = 1; i < intset_count(set); i++)
        if (load_member(set, i - 1, width) >= load_member(set, i, width)) return NULL;
    return set;
}

int64_t intset_get(const struct intset *set, size_t index) {
    return load_member(set, index, intset_width(set));
}

/* A binary search with no branch to mispredict. */
static inline size_t count_below_in(const struct intset *set, int64_t value, size_t width) {
    size_t first = 0, left = intset_count(set);
    if (left == 0) return 0;
    for (; left > 1; left -= left / 2)
        first += load_member(set, first + left / 2, width) < value ? left / 2 : 0;
    return first + (load_member(set, first, width) < value);
}

/* Sets `*index` to where `value` is, or would go. */
static bool search(const struct intset *set, int64_t value, size_t *index) {
    switch (intset_width(set)) { /* A loop compiled for each width. */
    case 2: *index = count_below_in(set, value, 2); break;
    case 4: *index = count_below_in(set, value, 4); break;
    default: *index = count_below_in(set, value, 8);
    }
    return *index < intset_count(set) && intset_get(set, *index) == value;
}

bool intset_contains(const struct intset *set, int64_t value) {
    size_t index;
    return search(set, value, &index);
}

static void widen(struct intset **set, size_t width) {
    struct intset *wide = allocate(intset_count(*set), width);
    for (size_t i = 0; i < intset_count(wide); i++)
        store_member(wide, i, width, intset_get(*set, i));
    data_free(*set);
    *set = wide;
}

/* Moves the members from index `from` on so that they start at index `to`. */
static void shift(struct intset **set, size_t from, size_t to) {
    size_t width = intset_width(*set), count = intset_count(*set);
    *set = block_shift(*set, offset_of(count, width), offset_of(from, width), offset_of(to, width));
    set_count(*set, count - from + to);
}

bool intset_add(struct intset **set, int64_t value) {
    size_t index;
    if (search(*set, value, &index)) return false;
    if (width_for(value) > intset_width(*set)) widen(set, width_for(value));
    shift(set, index, index + 1);
    store_member(*set, index, intset_width(*set), value);
    return true;
}

bool intset_remove(struct intset **set, int64_t value) {
    size_t index;
    if (!search(*set, value, &index)) return false;
    shift(set, index + 1, index);
    return true;
}

/* An intersection under way. `result` has room for all of `few`. */
struct intersection {
    const struct intset *few, *many;
    struct intset *result;
    size_t in_few, in_many, found;
};

static struct intersection intersection_start(const struct intset *a, const struct intset *b) {
    bool a_is_smaller = intset_count(a) <= intset_count(b);
    struct intersection x = {.few = a_is_smaller ? a : b, .many = a_is_smaller ? b : a};
    x.result = allocate(intset_count(x.few), MIN(intset_width(a), intset_width(b)));
    return x;
}

static bool is_lopsided(const struct intersection *x) {
    return intset_count(x->many) / SEARCH_RATIO > intset_count(x->few);
}

static struct intset *intersection_finish(struct intersection x) {
    size_t width = intset_width(x.result);
    bool lopsided = is_lopsided(&x);
    while (x.in_few < intset_count(x.few) && x.in_many < intset_count(x.many)) {
        int64_t wanted = intset_get(x.few, x.in_few);
        if (lopsided && !search(x.many, wanted, &x.in_many)) {
            x.in_few++;
            continue;
        }
        int64_t met = intset_get(x.many, x.in_many);
        store_member(x.result, x.found, width, wanted);
        x.found += wanted == met;
        x.in_few += wanted <= met;
        x.in_many += met <= wanted;
    }
    shift(&x.result, intset_count(x.result), x.found);
    return x.result;
}

struct intset *intset_intersect_portable(const struct intset *a, const struct intset *b) {
    return intersection_finish(intersection_start(a, b));
}

#ifdef __x86_64__

/* Skips through `many` a register at a time, and compares each member of `few` with all of the one
 * register that could hold it. Stops where less than a register is left. */
AVX2 static ALWAYS_INLINE void intersect_registers(struct intersection *progress, size_t width) {
    struct intersection x = *progress;
    size_t lanes = sizeof(__m256i) / width, result_width = intset_width(x.result);
    size_t few_count = intset_count(x.few), few_width = intset_width(x.few);
    size_t many_count = intset_count(x.many);
    while (x.in_few < few_count && x.in_many + lanes <= many_count) {
        int64_t wanted = load_member(x.few, x.in_few, few_width);
        if (load_member(x.many, x.in_many + lanes - 1, width) < wanted) {
            x.in_many += lanes;
            continue;
        }
        const uint8_t *at = (const uint8_t *)x.many + offset_of(x.in_many, width);
        __m256i members = avx2_load(at);
        __m256i equal = width == 2   ? _mm256_cmpeq_epi16(members, _mm256_set1_epi16((short)wanted))
                        : width == 4 ? _mm256_cmpeq_epi32(members, _mm256_set1_epi32((int)wanted))
                                     : _mm256_cmpeq_epi64(members, _mm256_set1_epi64x(wanted));
        store_member(x.result, x.found, result_width, wanted);
        x.found += (size_t)(_mm256_movemask_epi8(equal) != 0) & (width_for(wanted) <= width);
        x.in_few++;
    }
    *progress = x;
}

AVX2 static void intersect_avx2(struct intersection *x) {
    switch (intset_width(x->many)) {
    case 2: intersect_registers(x, 2); break;
    case 4: intersect_registers(x, 4); break;
    default: intersect_registers(x, 8);
    }
}

#endif

struct intset *intset_intersect(const struct intset *a, const struct intset *b) {
    struct intersection x = intersection_start(a, b);
#ifdef __x86_64__
    if (!is_lopsided(&x) && __builtin_cpu_supports("avx2")) intersect_avx2(&x);
#endif
    return intersection_finish(x);
}
