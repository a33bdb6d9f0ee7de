/* Packed strings look like plain ones to commands and snapshots. */
#include "engine/keyspace/packing.h"

#include "engine/keyspace/heat.h"
#include "engine/keyspace/loader.h"
#include "engine/keyspace/snapshot.h"
#include "engine/struct/packed_string.h"
#include "engine/upkeep/eviction.h"
#include "tests/unit/support/engine_rig.h"
#include "tools/workload/workload.h"

static void pack_all(struct engine *engine) {
    heat_cool_all(engine->heat);
    packing_pack_cold(engine, SIZE_MAX, SIZE_MAX);
}

static bool is_packed(const struct engine_rig *rig, const char *name) {
    struct value v = entry_value(table_get(&rig->engine->dbs[0]->entries, slice_of(name)));
    return string_is_packed(&v);
}

static void any_range_reads_back(void **state) {
    (void)state;
    enum { PIECE = PACKED_STRING_PIECE_SIZE };
    static const size_t sizes[] = {512, PIECE - 1, PIECE, PIECE + 1, 3 * PIECE + 7};
    static uint8_t plain[4 * PIECE], read[4 * PIECE];
    struct random random = unit_random();
    for (size_t i = 0; i < sizeof plain; i += 40) plain[i] = (uint8_t)random_next(&random);
    for (const size_t *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        assert_null(packed_string_new(slice_make(plain, *size), 20));
        struct packed_string *s = packed_string_new(slice_make(plain, *size), *size / 2);
        assert_int_equal(packed_string_size(s), *size);
        for (int i = 0; i < 300; i++) {
            size_t offset = i ? random_below(&random, *size) : 0;
            size_t count = i % 2 ? random_below(&random, *size - offset) : *size - offset;
            read[count] = 0xaa;
            packed_string_read(s, offset, read, count);
            assert_memory_equal(read, plain + offset, count);
            assert_int_equal(read[count], 0xaa);
        }
        packed_string_free(s);
    }
}

static void random_commands_get_the_same_replies_from_packed_strings(void **state) {
    struct engine_rig *rig = *state, *plain;
    engine_rig_setup((void **)&plain);
    struct random random = unit_random();
    struct workload_options options = {.seed = random_next(&random),
                                       .only = "string,bitmap,hyperloglog,generic",
                                       .exhaustive = true};
    struct workload *workload;
    struct error err;
    assert_int_equal(workload_new(&options, &workload, &err), STATUS_OK);
    for (int i = 0; i < 30000; i++) {
        struct workload_request next = workload_next(workload, rig->engine->now_ms);
        dispatch_one(&plain->clients[0], next.argv, next.argc);
        dispatch_one(&rig->clients[0], next.argv, next.argc);
        pack_all(rig->engine);
        const char *reply = engine_rig_output(rig, 0), *expected = engine_rig_output(plain, 0);
        if (slice_is(next.argv[0], "memory")) continue;
        assert_int_equal(rig->text.size, plain->text.size);
        assert_memory_equal(reply, expected, plain->text.size);
    }
    assert_true(rig->engine->stats.packed_strings > 50);
    assert_int_equal(engine_digest(rig->engine), engine_digest(plain->engine));
    assert_true(slice_equal(buffer_slice(&rig->engine->effects.bytes),
                            buffer_slice(&plain->engine->effects.bytes)));
    workload_free(workload);
    engine_rig_teardown((void **)&plain);
}

static void a_packed_string_may_be_a_number_or_a_sort_key(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_send(rig, 0, "MSET n %01000d w:a %01000d w:b %01000d", 7, 2, 1);
    assert_reply(rig, 0, "RPUSH list a b", ":2");
    pack_all(rig->engine);
    assert_true(is_packed(rig, "n") && is_packed(rig, "w:a"));
    assert_reply(rig, 0, "SORT list BY w:*", "*2 $1 b $1 a");
    assert_reply(rig, 0, "INCRBYFLOAT n 0.5", "$3 7.5");
}

static void packing_is_no_change_and_no_use(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_send(rig, 0, "SET page %08000d", 1);
    assert_reply(rig, 1, "WATCH page", "+OK");
    engine_rig_advance(rig, 5000);
    uint64_t lsn = engine_lsn(rig->engine), changes = rig->engine->changes;
    pack_all(rig->engine);
    assert_true(is_packed(rig, "page"));
    assert_int_equal(engine_lsn(rig->engine), lsn);
    assert_int_equal(rig->engine->changes, changes);
    assert_reply(rig, 0, "OBJECT IDLETIME page", ":5");
    assert_reply(rig, 0, "OBJECT ENCODING page", "$3 raw");
    assert_reply(rig, 1, "MULTI", "+OK");
    assert_reply(rig, 1, "EXEC", "*0");
}

static void a_string_that_shares_its_pages_is_packed_only_once_it_is_alone(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_send(rig, 0, "SET big %0200000d", 1);
    assert_reply(rig, 0, "COPY big copy", ":1");
    pack_all(rig->engine);
    assert_false(is_packed(rig, "big") || is_packed(rig, "copy"));
    assert_reply(rig, 0, "DEL copy", ":1");
    pack_all(rig->engine);
    assert_true(is_packed(rig, "big"));
}

enum { BLOCKS_MAX = 32 };

static enum status fetch_chunk(void *context, uint64_t value_id, uint32_t number,
                               struct slice *chunk, struct error *err) {
    const struct snapshot_block *blocks = context;
    for (const struct snapshot_block *b = blocks; b < blocks + BLOCKS_MAX; b++) {
        *chunk = buffer_slice(&b->bytes);
        if (b->value_id == value_id && b->chunk_number == number) return STATUS_OK;
    }
    return error_set(err, STATUS_NOT_FOUND, "no more chunks");
}

/* Finishes a snapshot of one key, of which `count` blocks have been taken, and loads it. */
static uint64_t digest_of_snapshot(struct snapshot *snapshot, struct snapshot_block *blocks,
                                   size_t count) {
    while (snapshot_next(snapshot, &blocks[count])) assert_true(++count < BLOCKS_MAX);
    snapshot_end(snapshot);
    struct engine *copy = engine_rig_new_engine();
    struct error err;
    loader_reserve(copy, 0, 1, 0);
    struct loader *loader = loader_new(copy, (struct chunk_source){blocks, fetch_chunk, MIB});
    struct slice records = buffer_slice(&blocks[count - 1].bytes);
    assert_int_equal(loader_add_block(loader, 0, 0, TABLE_END, records, &err), STATUS_OK);
    loader_finish(loader);
    uint64_t digest = engine_digest(copy);
    engine_free(copy);
    for (size_t i = 0; i < BLOCKS_MAX; i++) buffer_free(&blocks[i].bytes);
    return digest;
}

static void a_snapshot_keeps_a_long_string_whose_form_changes_under_it(void **state) {
    struct engine_rig *rig = *state;
    static const char *const changes[] = {
        "PING",    "SETRANGE big 250000 x", "RENAME big other", "MOVE big 1",
        "DEL big", "EXPIRE big 100",        "FLUSHALL"};
    for (size_t i = 0; i < 4 * COUNT_OF(changes); i++) {
        engine_rig_send(rig, 0, "SET big %0300000d", 1);
        if (i & 1) pack_all(rig->engine);
        uint64_t digest = engine_digest(rig->engine);
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        struct snapshot_block blocks[BLOCKS_MAX] = {0};
        size_t count = i & 2 && snapshot_next(snapshot, blocks);
        for (int twice = 0; twice < 2; twice++) {
            engine_rig_send(rig, 0, "%s", changes[i / 4]);
            pack_all(rig->engine);
        }
        assert_int_equal(digest_of_snapshot(snapshot, blocks, count), digest);
        assert_reply(rig, 0, "FLUSHALL", "+OK");
        assert_true(eviction_used_memory(rig->engine) < EVICTION_EMPTY_BYTES + 500); /* tables */
        assert_int_equal(packed_string_totals().count, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_range_reads_back),
        ENGINE_RIG_TEST(random_commands_get_the_same_replies_from_packed_strings),
        ENGINE_RIG_TEST(a_packed_string_may_be_a_number_or_a_sort_key),
        ENGINE_RIG_TEST(packing_is_no_change_and_no_use),
        ENGINE_RIG_TEST(a_string_that_shares_its_pages_is_packed_only_once_it_is_alone),
        ENGINE_RIG_TEST(a_snapshot_keeps_a_long_string_whose_form_changes_under_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
