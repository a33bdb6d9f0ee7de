#include "engine/types/zset_value.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tests/unit/support/unit.h"

enum { MEMBER_ROOM = 96 };

/* A set, and the score of each of `universe` members or NaN for one that is absent. */
struct rig {
    struct random random;
    struct hash_secret secret;
    struct engine_settings settings;
    struct value_env env;
    struct value zset;
    size_t universe;
    double *scores;
    char (*names)[MEMBER_ROOM];
};

static void rig_start(struct rig *r, size_t universe, int64_t listpack_entries) {
    *r = (struct rig){.random = unit_random(),
                      .universe = universe,
                      .settings = {.zset_max_listpack_entries = listpack_entries,
                                   .zset_max_listpack_value = MEMBER_ROOM},
                      .scores = mem_alloc(universe * sizeof *r->scores),
                      .names = mem_alloc(universe * sizeof *r->names)};
    random_fill(&r->random, r->secret.bytes, sizeof r->secret.bytes);
    r->env = (struct value_env){&r->secret, &r->settings};
    r->zset = zset_new(0, &r->env);
    for (size_t i = 0; i < universe; i++) { /* Numbers, and strings of many sizes. */
        r->scores[i] = NAN;
        snprintf(r->names[i], MEMBER_ROOM, "%*zu", i % 3 ? 0 : (int)(i % 80), i);
    }
}

static void rig_stop(struct rig *r) {
    value_free(&r->zset);
    mem_free(r->scores);
    mem_free(r->names);
}

static size_t id_of(struct slice member) {
    char text[MEMBER_ROOM] = {0};
    memcpy(text, member.data, member.size);
    return strtoul(text, NULL, 10);
}

static double pick_score(struct rig *r) {
    static const double edges[] = {-INFINITY, -0x1p63, -0.0, 0.1, 0x1p62, 1e300, INFINITY};
    if (random_one_in(&r->random, 8)) return edges[random_below(&r->random, COUNT_OF(edges))];
    return (double)random_below(&r->random, r->universe) / 2;
}

static void add(struct rig *r, size_t id) {
    struct zset_entry entry = {pick_score(r), slice_of(r->names[id])};
    assert_int_equal(zset_add(&r->zset, entry, &r->env), isnan(r->scores[id]) != 0);
    r->scores[id] = entry.score;
}

static void remove_member(struct rig *r, size_t id) {
    assert_int_equal(zset_remove(&r->zset, slice_of(r->names[id])), !isnan(r->scores[id]));
    r->scores[id] = NAN;
}

static void remove_run(struct rig *r, size_t most) {
    size_t rank = random_below(&r->random, zset_count(&r->zset));
    size_t count = MIN(most, zset_count(&r->zset) - rank);
    struct zset_iterator it;
    zset_iterate(&it, &r->zset, rank, count, true);
    for (struct zset_entry entry; zset_next(&it, &entry);) r->scores[id_of(entry.member)] = NAN;
    zset_remove_range(&r->zset, rank, count);
}

static void check(struct rig *r, const struct value *zset) {
    size_t count = 0, below = 0, rank = 0;
    double bound = pick_score(r);
    bool or_equal = random_one_in(&r->random, 2);
    for (size_t i = 0; i < r->universe; i++) {
        count += !isnan(r->scores[i]);
        below += r->scores[i] < bound || (or_equal && r->scores[i] == bound);
    }
    assert_int_equal(zset_count(zset), count);
    assert_int_equal(zset_count_below_score(zset, bound, or_equal), below);

    struct zset_iterator it;
    zset_iterate(&it, zset, 0, count, false);
    for (struct zset_entry entry, last; zset_next(&it, &entry); last = entry, rank++) {
        size_t id = id_of(entry.member);
        entry.member = slice_of(r->names[id]);
        struct zset_place place = zset_find(zset, entry.member);
        assert_true(place.found && place.score == r->scores[id] && entry.score == place.score);
        assert_int_equal(zset_rank(zset, &place), rank);
        assert_true(rank == 0 || zset_entry_precedes(last, entry));
    }
}

static void check_copies(struct rig *r, size_t budget) {
    struct value copies[] = {zset_type.copy(&r->zset, &r->env),
                             zset_copy_range(&r->zset, 0, zset_count(&r->zset), &r->env),
                             {0}};
    struct save_cursor at = {0};
    for (bool last = false; !last;) {
        struct buffer chunk = {0};
        last = zset_type.save(&r->zset, &at, budget, &chunk);
        struct cursor in = cursor_over(buffer_slice(&chunk));
        assert_true(zset_type.load(&copies[2], &in, r->universe * 2 * MEMBER_ROOM, &r->env));
        buffer_free(&chunk);
    }
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        check(r, &copies[i]);
        assert_int_equal(zset_type.digest(&copies[i]), zset_type.digest(&r->zset));
        value_free(&copies[i]);
    }
}

static void both_encodings_match_a_model_and_survive_saving(void **state) {
    (void)state;
    for (int64_t listpack_entries = 0; listpack_entries <= 200; listpack_entries += 100) {
        struct rig r;
        rig_start(&r, 200, listpack_entries);
        for (int step = 0; step < 5000; step++) {
            remove_member(&r, random_below(&r.random, r.universe));
            if (step % 50 == 0) remove_run(&r, random_below(&r.random, 40));
            for (int i = 0; i < 3; i++) add(&r, random_below(&r.random, r.universe));
            if (step % 100 != 0) continue;
            check(&r, &r.zset);
            check_copies(&r, 1 + random_below(&r.random, 1000));
        }
        assert_int_equal(r.zset.encoding, listpack_entries == 200 ? ZSET_LISTPACK : ZSET_TREE);
        rig_stop(&r);
    }
}

static void a_big_set_stays_whole_while_it_gives_memory_back(void **state) {
    (void)state;
    struct rig r;
    rig_start(&r, 100000, 128);
    for (size_t id = 0; id < r.universe; id++) add(&r, id);
    check_copies(&r, 64 * KIB);
    size_t full = zset_type.memory(&r.zset);
    for (size_t share = 10; share <= 100; share *= 10) {
        while (zset_count(&r.zset) > r.universe / share) {
            remove_member(&r, random_below(&r.random, r.universe));
            remove_run(&r, 1 + random_below(&r.random, 50));
        }
        check(&r, &r.zset);
        assert_in_range(zset_type.memory(&r.zset), 0, 4 * full / share);
    }
    rig_stop(&r);
}

#define ONE "\0\0\0\0\0\0\xf0\x3f"
#define TWO "\0\0\0\0\0\0\0\x40"
#define NOT_A_NUMBER "\0\0\0\0\0\0\xf8\x7f"

static void unsound_chunks_are_refused(void **state) {
    (void)state;
    const struct {
        bool sound;
        struct slice bytes;
    } chunks[] = {
        {true, SLICE("\1\2" ONE "\1a" TWO "\1b")},
        {false, SLICE("\1\2" TWO "\1a" ONE "\1b")},
        {false, SLICE("\1\2" ONE "\1a" TWO "\1a")},
        {false, SLICE("\1\1" NOT_A_NUMBER "\1a")},
        {false, SLICE("\1\1" ONE "\2a")},
        {false, SLICE("\1\0")},
        {true, SLICE("\0\17\0\0\0\4\0\7\1\1\1\10\1\2\1\377")},
        {false, SLICE("\0\17\0\0\0\4\0\7\1\2\1\10\1\1\1\377")},
        {false, SLICE("\0\17\0\0\0\4\0\7\1\1\1\7\1\2\1\377")},
        {false, SLICE("\0\14\0\0\0\2\0\7\1\201x\2\377")},
        {true, SLICE("\0\24\0\0\0\2\0\7\1\211d" ONE "\12\377")},
        {false, SLICE("\0\24\0\0\0\2\0\7\1\211d" NOT_A_NUMBER "\12\377")},
        {false, SLICE("\2")},
        {false, SLICE("")},
    };
    struct rig r;
    rig_start(&r, 1, 128);
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        value_free(&r.zset);
        struct cursor in = cursor_over(chunks[i].bytes);
        assert_int_equal(zset_type.load(&r.zset, &in, in.left, &r.env), chunks[i].sound);
    }
    rig_stop(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_encodings_match_a_model_and_survive_saving),
        cmocka_unit_test(a_big_set_stays_whole_while_it_gives_memory_back),
        cmocka_unit_test(unsound_chunks_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
