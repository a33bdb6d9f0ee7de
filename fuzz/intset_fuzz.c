/* Each input is tried twice: as the bytes of an intset, and as a script of edits to two sets that
 * plain arrays follow. */
#include "base/cursor.h"
#include "base/data.h"
#include "engine/struct/intset.h"
#include "fuzz/harness.h"

enum { MAX_EDITS = 256 };

struct model {
    int64_t values[MAX_EDITS]; /* in no order */
    size_t count;
};

static size_t model_find(const struct model *model, int64_t value) {
    size_t index = 0;
    while (index < model->count && model->values[index] != value) index++;
    return index;
}

static void check_intersection(const struct intset *a, const struct intset *b) {
    struct intset *fast = intset_intersect(a, b), *portable = intset_intersect_portable(a, b);
    FUZZ_CHECK(slice_equal(intset_bytes(fast), intset_bytes(portable)));
    size_t shared = 0;
    for (size_t i = 0; i < intset_count(a); i++)
        if (intset_contains(b, intset_get(a, i)))
            FUZZ_CHECK(intset_get(fast, shared++) == intset_get(a, i));
    FUZZ_CHECK(intset_count(fast) == shared);
    data_free(fast);
    data_free(portable);
}

static void try_as_intset(struct slice input) {
    const struct intset *set = intset_view(input);
    if (!set) return;
    struct intset *copy = intset_copy(set);
    check_intersection(set, copy);
    for (size_t i = 0; i < intset_count(set); i++)
        FUZZ_CHECK(intset_remove(&copy, intset_get(set, i)));
    FUZZ_CHECK(intset_count(copy) == 0);
    data_free(copy);
}

static void edit(struct intset **set, struct model *model, int64_t value, bool add) {
    size_t index = model_find(model, value);
    bool present = index < model->count;
    FUZZ_CHECK((add ? intset_add : intset_remove)(set, value) == (add != present));
    if (add && !present) model->values[model->count++] = value;
    if (!add && present) model->values[index] = model->values[--model->count];
}

static void try_as_script(struct slice input) {
    struct cursor script = cursor_over(input);
    struct intset *sets[2] = {intset_new(), intset_new()};
    struct model models[2] = {0};
    for (size_t edits = 0; edits < MAX_EDITS && script.left > 0; edits++) {
        uint8_t choice = cursor_u8(&script);
        size_t width = (size_t)1 << (choice >> 6), unused_bits = 64 - 8 * width;
        int64_t value = (int64_t)(cursor_le(&script, width) << unused_bits) >> unused_bits;
        for (size_t i = 0; i < 2; i++)
            if (choice >> i & 1) edit(&sets[i], &models[i], value, (choice & 12) != 12);
    }
    check_intersection(sets[0], sets[1]);
    for (size_t i = 0; i < 2; i++) {
        FUZZ_CHECK(intset_view(intset_bytes(sets[i])) && intset_count(sets[i]) == models[i].count);
        for (size_t k = 0; k < models[i].count; k++)
            FUZZ_CHECK(intset_contains(sets[i], models[i].values[k]));
        data_free(sets[i]);
    }
}

void fuzz_one(struct slice input) {
    try_as_intset(input);
    try_as_script(input);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "engine/struct/intset.c");
    fuzz_max_size(plan, 1024);
    for (unsigned shift = 0; shift <= 40; shift += 20) {
        struct intset *set = intset_new();
        for (int64_t i = -9; i < 10; i++) intset_add(&set, i * ((int64_t)1 << shift));
        fuzz_seed(plan, intset_bytes(set));
        data_free(set);
    }
    fuzz_seed(plan, SLICE("\3\1\1\2\x43\0\x80\x82\0\0\0\1\x0d\1"));

    uint8_t lopsided[2 * 100]; /* one member for the second set, and the rest for the first */
    for (size_t i = 0; i < sizeof lopsided; i++) lopsided[i] = i % 2 ? (uint8_t)i : 1;
    lopsided[0] = 2;
    fuzz_seed(plan, slice_make(lopsided, sizeof lopsided));
}
