#include "tests/unit/support/unit.h"

#include "base/alloc.h"
#include "tools/inspect/figures/survival.h"
#include "tools/inspect/figures/tally.h"
#include "tools/inspect/report/timeline.h"

static struct slice name_of(const uint64_t *number) {
    return slice_make(number, sizeof *number);
}

/* Low numbers are far more frequent. */
static uint64_t skewed(struct random *r, uint64_t bound) {
    return random_below(r, 1 + random_below(r, bound >> random_below(r, 16)));
}

static void a_tally_brackets_every_true_count(void **state) {
    (void)state;
    enum { NAMES = 1 << 20, DRAWS = 400000 };
    struct random r = unit_random();
    struct tally t = tally_make();
    uint32_t *truth = mem_zalloc(NAMES * sizeof *truth);
    for (size_t i = 0; i < DRAWS; i++) {
        uint64_t name = skewed(&r, NAMES);
        truth[name]++;
        tally_add(&t, 0, name_of(&name), 1);
    }
    assert_in_range(t.forgotten, 1, DRAWS / (TALLY_CAPACITY / 4));
    const struct tally_row *rows = tally_rank(&t);
    for (size_t i = 0; i < t.rows.count; i++) {
        uint32_t *count = &truth[load_le(rows[i].label.start, 8)];
        assert_in_range(*count, rows[i].count, rows[i].count + rows[i].missed);
        *count = 0;
    }
    for (size_t name = 0; name < NAMES; name++) assert_true(truth[name] <= t.forgotten);
    mem_free(truth);
    tally_free(&t);
}

static void top_k_has_each_keys_largest(void **state) {
    (void)state;
    struct random r = unit_random();
    struct top_k p = {.capacity = 5};
    uint64_t largest[40] = {0};
    for (size_t i = 0; i < 300; i++) {
        uint64_t key = random_below(&r, COUNT_OF(largest)), size = random_next(&r);
        largest[key] = MAX(largest[key], size);
        top_k_offer(&p, 0, name_of(&key), size, "", 0);
    }
    assert_int_equal(ARRAY_COUNT(&p.entries, struct top_entry), 5);
    for (size_t i = 0; i < 5; i++) {
        const struct top_entry *entry = &ARRAY_ITEMS(&p.entries, struct top_entry)[i];
        uint64_t *best = &largest[load_le(entry->label.start, 8)];
        assert_int_equal(entry->size_bytes, *best);
        for (size_t key = 0; key < COUNT_OF(largest); key++) assert_true(largest[key] <= *best);
        *best = 0;
    }
    buffer_free(&p.entries);
}

/* Two databases of plain counters. */
struct model {
    uint64_t *dbs[2];
    size_t key_count;
};

static void model_apply(struct model *m, const struct change *c, const struct footprint *f,
                        const uint64_t keys[2]) {
    uint64_t *db = m->dbs[c->db], had = db[keys[0]];
    enum key_effect effect = f->touches[0].effect;
    if (f->scope == SCOPE_KEYS) {
        db[keys[0]] =
            effect == EFFECT_DELETED ? 0 : c->size_bytes + (effect == EFFECT_EDITED ? had : 0);
    } else if (f->scope == SCOPE_MOVE) {
        db[keys[0]] = 0;
        db[keys[1]] = had + c->size_bytes;
    } else if (f->scope == SCOPE_SWAP_DBS) {
        *m = (struct model){{m->dbs[1], m->dbs[0]}, m->key_count};
    } else {
        for (uint32_t i = 0; i < 2; i++)
            if (i == c->db || f->scope == SCOPE_FLUSH_ALL)
                memset(m->dbs[i], 0, m->key_count * sizeof *db);
    }
}

static enum scope draw_reach(struct random *r, bool may_flush) {
    if (random_one_in(r, 200))
        return may_flush ? SCOPE_FLUSH_DB + random_below(r, 3) : SCOPE_SWAP_DBS;
    return random_one_in(r, 10) ? SCOPE_MOVE : SCOPE_KEYS;
}

/* Returns how far off the figure is, as a share of the truth. */
static double survival_error(size_t key_count, size_t steps, uint64_t seed, bool *is_exact) {
    struct random r = {seed};
    struct survival s = survival_make();
    struct model m = {{mem_zalloc(8 * key_count), mem_zalloc(8 * key_count)}, key_count};
    for (size_t i = 0; i < steps; i++) {
        uint64_t keys[] = {random_below(&r, key_count), random_below(&r, key_count)};
        struct change c = {.db = random_one_in(&r, 2), .size_bytes = 10 + skewed(&r, 100000)};
        enum scope scope = draw_reach(&r, i < MIN(steps - 100, 5000));
        enum key_effect effect =
            scope == SCOPE_MOVE ? EFFECT_DELETED : EFFECT_EDITED + random_below(&r, 3);
        struct touch touches[] = {
            {.db = c.db, .effect = effect, .key = name_of(&keys[0]), .at = 1},
            {.db = c.db, .effect = EFFECT_REPLACED, .key = name_of(&keys[1]), .at = 2}};
        struct footprint f = {.scope = scope, .dbs = {0, 1}, .touches = touches, .count = 1};
        survival_add(&s, &c, &f);
        model_apply(&m, &c, &f, keys);
    }
    double truth = 0, figure = (double)survival_bytes(&s);
    for (size_t key = 0; key < key_count; key++) truth += (double)(m.dbs[0][key] + m.dbs[1][key]);
    *is_exact = s.threshold_bytes == 0;
    mem_free(m.dbs[0]);
    mem_free(m.dbs[1]);
    survival_free(&s);
    return MAX(figure - truth, truth - figure) / truth;
}

static void survival_is_exact_for_few_keys(void **state) {
    (void)state;
    bool is_exact;
    for (uint64_t seed = 0; seed < 20; seed++)
        assert_true(survival_error(50, 2000, seed, &is_exact) == 0 && is_exact);
}

static void survival_is_within_a_percent_for_many(void **state) {
    (void)state;
    bool is_exact;
    assert_true(survival_error(200000, 600000, 3, &is_exact) < 0.01 && !is_exact);
}

static void a_timeline_bins_times_in_any_order(void **state) {
    (void)state;
    struct random r = unit_random();
    for (unsigned bits = 1; bits < 42; bits++) {
        struct timeline t = {.width_ms = 1};
        int64_t times[100];
        for (size_t i = 0; i < COUNT_OF(times); i++) {
            times[i] = 1800000000000 + (int64_t)random_below(&r, (uint64_t)1 << bits);
            timeline_add(&t, times[i], 1);
        }
        uint64_t total = 0;
        for (int64_t bin = t.first; bin < t.first + t.count; bin++) {
            uint64_t expected = 0;
            for (size_t i = 0; i < COUNT_OF(times); i++) expected += times[i] / t.width_ms == bin;
            assert_int_equal(timeline_at(&t, bin), expected);
            total += expected;
        }
        assert_int_equal(total, COUNT_OF(times));
        assert_true(t.width_ms == 1 || t.count >= TIMELINE_BINS / 5);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tally_brackets_every_true_count),
        cmocka_unit_test(top_k_has_each_keys_largest),
        cmocka_unit_test(survival_is_exact_for_few_keys),
        cmocka_unit_test(survival_is_within_a_percent_for_many),
        cmocka_unit_test(a_timeline_bins_times_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
