/* A snapshot equals the state at its cut, whatever happens during the walk. */
#include "engine/keyspace/snapshot.h"

#include <inttypes.h>

#include "engine/base/slab.h"
#include "engine/keyspace/loader.h"
#include "tests/unit/support/engine_rig.h"

enum { DBS = 3, KEYS = 6000, BIG_KEYS = 6, BIG_COUNT = 5000 };

static void make_big(struct engine_rig *rig, uint64_t number) {
    static const char *const commands[] = {"SADD", "RPUSH", "HSET", "ZADD"};
    engine_rig_send(rig, 0, "DEL big%" PRIu64, number);
    if (number >= COUNT_OF(commands)) {
        for (unsigned page = 0; page < 50; page++)
            engine_rig_send(rig, 0, "SETRANGE big%" PRIu64 " %u x", number, page * 5000);
        return;
    }
    struct buffer members = {0};
    for (unsigned i = 0; i < BIG_COUNT; i++) buffer_printf(&members, " %u a-rather-long-%u", i, i);
    engine_rig_send(rig, 0, "%s big%" PRIu64 "%s", commands[number], number,
                    buffer_string(&members));
    buffer_free(&members);
}

/* Returns whether an edit of the key would now copy nothing. */
static bool clear_way(struct engine_rig *rig, const char *command, const char *name) {
    struct slice argv[] = {slice_of(command), slice_of(name), SLICE("m")};
    struct request request = {.client = &rig->clients[0], .argv = argv, .argc = COUNT_OF(argv)};
    dispatch_prepare(rig->engine, &request, 1);
    return dispatch_clear_way(&request);
}

static void change_big(struct engine_rig *rig, struct random *random) {
    static const char *const edits[] = {
        "SADD %s m",           "LPOP %s", "HDEL %s 7",    "ZPOPMIN %s",     "SETRANGE %s 6000 y",
        "EXPIRE %s 1000",      "DEL %s",  "SET %s small", "RENAME %s big0", "MOVE %s 1",
        "COPY %s big1 REPLACE"};
    char name[] = {'b', 'i', 'g', (char)('0' + random_below(random, BIG_KEYS)), 0};
    if (random_one_in(random, 3)) clear_way(rig, "SADD", name);
    engine_rig_send(rig, 0, edits[random_below(random, COUNT_OF(edits))], name);
}

static void change(struct engine_rig *rig, struct random *random) {
    unsigned a = (unsigned)random_below(random, 2 * KEYS), b = (unsigned)random_below(random, KEYS);
    switch (random_below(random, 9)) {
    case 0: engine_rig_send(rig, 0, "SET k%u %0*u", a, (int)(b % 700), b); break;
    case 1: engine_rig_send(rig, 0, "DEL k%u", a); break;
    case 2: engine_rig_send(rig, 0, "APPEND k%u more", a); break;
    case 3: engine_rig_send(rig, 0, "RENAME k%u k%u", a, b); break;
    case 4: engine_rig_send(rig, 0, "PEXPIRE k%u %u", a, b); break;
    case 5: engine_rig_send(rig, 0, "MOVE k%u %u", a, b % DBS); break;
    case 6: engine_rig_send(rig, 0, "SELECT %u", b % DBS); break;
    case 7:
        if (b % 8 == 0) change_big(rig, random);
        break;
    default:
        if (b % 20 == 0) engine_rig_send(rig, 0, "SWAPDB %u %u", a % DBS, b % DBS);
        if (b % 300 == 1) engine_rig_send(rig, 0, "%s", a % 4 ? "FLUSHDB" : "FLUSHALL");
        if (b % 10 == 2) engine_rig_advance(rig, 100);
    }
}

static void populate(struct engine_rig *rig) {
    for (unsigned db = 0; db < DBS; db++) {
        engine_rig_send(rig, 0, "SELECT %u", db);
        for (unsigned i = 0; i < KEYS; i++)
            engine_rig_send(rig, 0, "SET k%u %060u%s", i, i, i % 7 ? "" : " PX 500");
        for (unsigned i = 0; i < BIG_KEYS; i++) make_big(rig, i);
    }
}

static enum status fetch_chunk(void *context, uint64_t value_id, uint32_t number,
                               struct slice *chunk, struct error *err) {
    (void)err;
    const struct buffer *blocks = context;
    for (size_t i = 0; i < ARRAY_COUNT(blocks, struct snapshot_block); i++) {
        const struct snapshot_block *block = &ARRAY_ITEMS(blocks, struct snapshot_block)[i];
        *chunk = buffer_slice(&block->bytes);
        if (block->value_id == value_id && block->chunk_number == number) return STATUS_OK;
    }
    return STATUS_NOT_FOUND;
}

/* Takes each block for its stated range only, so a wrong range loses keys. Frees the blocks. */
static uint64_t digest_of_blocks(struct buffer *blocks, const struct snapshot *snapshot) {
    struct engine *loaded = engine_rig_new_engine();
    uint64_t key_count = 0;
    for (uint32_t db = 0; db < DBS; db++) {
        key_count += snapshot_key_count(snapshot, db);
        loader_reserve(loaded, db, snapshot_key_count(snapshot, db), 0);
    }
    struct loader *loader = loader_new(loaded, (struct chunk_source){blocks, fetch_chunk, 8 * MIB});
    struct snapshot_block *all = ARRAY_ITEMS(blocks, struct snapshot_block);
    size_t count = ARRAY_COUNT(blocks, struct snapshot_block);
    for (const struct snapshot_block *b = all; b < all + count; b++) {
        struct error err;
        if (b->value_id == 0 &&
            loader_add_block(loader, b->db, b->first_position, b->last_position + 1ULL,
                             buffer_slice(&b->bytes), &err) != STATUS_OK)
            fail_msg("%s", err.message);
    }
    assert_int_equal(loader_finish(loader), key_count);
    uint64_t digest = engine_digest(loaded);
    engine_free(loaded);
    for (size_t i = 0; i < count; i++) buffer_free(&all[i].bytes);
    buffer_free(blocks);
    return digest;
}

static void snapshot_equals_the_state_at_the_cut(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    for (unsigned round = 0; round < 12; round++) {
        populate(rig);
        uint64_t at_cut = engine_digest(rig->engine);
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        struct buffer blocks = {0};
        for (;;) {
            for (uint64_t n = random_below(&random, 2U << round); n > 0; n--) change(rig, &random);
            struct snapshot_block block = {0};
            if (!snapshot_next(snapshot, &block)) break;
            *ARRAY_PUSH(&blocks, struct snapshot_block) = block;
        }
        assert_int_not_equal(engine_digest(rig->engine), at_cut);
        assert_int_equal(digest_of_blocks(&blocks, snapshot), at_cut);
        snapshot_end(snapshot);
        effects_restart(&rig->engine->effects);
    }
}

static void abandoned_snapshot_leaves_the_data_alone(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    populate(rig);
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    struct snapshot_block block = {0};
    for (unsigned i = 0; i < 5; i++) assert_true(snapshot_next(snapshot, &block));
    for (unsigned i = 0; i < 3000; i++) change(rig, &random);
    uint64_t digest = engine_digest(rig->engine);
    snapshot_end(snapshot);
    assert_int_equal(engine_digest(rig->engine), digest);
    buffer_free(&block.bytes);
}

static void extra_memory_follows_the_keys_changed(void **state) {
    struct engine_rig *rig = *state;
    populate(rig);
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    assert_int_equal(snapshot_memory(snapshot), 0);
    for (unsigned i = 0; i < 10000; i++) engine_rig_send(rig, 0, "SET k%u %u", i % 100, i);
    assert_in_range(snapshot_memory(snapshot), 100 * 60, 4 * SLAB_SIZE);
    snapshot_end(snapshot);
}

static void a_big_value_is_copied_in_slices_ahead_of_its_edit(void **state) {
    struct engine_rig *rig = *state;
    for (unsigned i = 0; i < 20000; i++) engine_rig_send(rig, 0, "SADD big %0100u", i);
    uint64_t at_cut = engine_digest(rig->engine);
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    assert_true(clear_way(rig, "SISMEMBER", "big") && clear_way(rig, "DEL", "big"));
    assert_int_equal(snapshot_memory(snapshot), 0);

    struct buffer blocks = {0};
    struct snapshot_block block = {0};
    for (; !clear_way(rig, "SADD", "big"); block = (struct snapshot_block){0}) {
        assert_true(snapshot_next(snapshot, &block));
        *ARRAY_PUSH(&blocks, struct snapshot_block) = block;
    }
    assert_in_range(ARRAY_COUNT(&blocks, struct snapshot_block), 2, 10);
    size_t held = snapshot_memory(snapshot);
    assert_reply(rig, 0, "SADD big m", ":1");
    assert_int_equal(snapshot_memory(snapshot), held);

    for (; snapshot_next(snapshot, &block); block = (struct snapshot_block){0})
        *ARRAY_PUSH(&blocks, struct snapshot_block) = block;
    assert_int_equal(digest_of_blocks(&blocks, snapshot), at_cut);
    snapshot_end(snapshot);
}

static void any_key_that_a_request_may_edit_is_copied_ahead(void **state) {
    struct engine_rig *rig = *state;
    for (unsigned i = 0; i < 20000; i++) engine_rig_send(rig, 0, "SADD big %0100u", i);
    const struct {
        struct slice argv[4];
        bool edits;
    } cases[] = {
        {{SLICE("EVAL"), SLICE("return 1"), SLICE("1"), SLICE("big")}, true},
        {{SLICE("SMOVE"), SLICE("other"), SLICE("big"), SLICE("m")}, true},
        {{SLICE("EVAL_RO"), SLICE("return 1"), SLICE("1"), SLICE("big")}, false},
        {{SLICE("SINTERSTORE"), SLICE("big"), SLICE("big"), SLICE("other")}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        struct request request = {.client = &rig->clients[0], .argv = cases[i].argv, .argc = 4};
        dispatch_prepare(rig->engine, &request, 1);
        assert_int_equal(!dispatch_clear_way(&request), cases[i].edits);
        snapshot_end(snapshot);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(snapshot_equals_the_state_at_the_cut),
        ENGINE_RIG_TEST(any_key_that_a_request_may_edit_is_copied_ahead),
        ENGINE_RIG_TEST(abandoned_snapshot_leaves_the_data_alone),
        ENGINE_RIG_TEST(extra_memory_follows_the_keys_changed),
        ENGINE_RIG_TEST(a_big_value_is_copied_in_slices_ahead_of_its_edit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
