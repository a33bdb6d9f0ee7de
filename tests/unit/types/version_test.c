/* A big value that changes under a snapshot is saved as it was, and is never copied whole. */
#include "engine/keyspace/disposal.h"
#include "tests/unit/support/engine_rig.h"
#include "tests/unit/support/snapshot_blocks.h"

enum { COUNT = 6000 };

/* In these commands # is a random number below COUNT, ^ is the number of the element, and +
 * is padding, so that a value has several chunks. */
struct kind {
    const char *add;
    const char *const *more; /* to run once after adding; these two end with NULL */
    const char *const *edits;
};

#define COMMANDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* clang-format off */
static const struct kind kinds[] = {
    {"HSET big f^ v^+", COMMANDS("HPEXPIRE big 50 FIELDS 3 f1 f2 f3"),
     COMMANDS("HSET big f# w#+", "HSET big n# v", "HDEL big f# f# n#", "HINCRBY big n# 1",
              "HPEXPIRE big # FIELDS 2 f# n#", "HPERSIST big FIELDS 1 f#", "HGETDEL big FIELDS 1 f#")},
    {"SADD big m^+", COMMANDS("SADD other x"),
     COMMANDS("SADD big m#+ n#", "SREM big m#+ n#", "SPOP big 3",
              "SMOVE big other m#+")},
    {"ZADD big ^ m^+", COMMANDS("ZADD big 7 a 7 b"),
     COMMANDS("ZADD big # m#+", "ZADD big # n#", "ZADD big 4000 n#", "ZINCRBY big -# m#+",
              "ZREM big m#+ n#", "ZPOPMIN big", "ZPOPMAX big 2", "ZREMRANGEBYRANK big # 900")},
    {"RPUSH big e^+", COMMANDS("LSET big 5 x"),
     COMMANDS("LPUSH big n#+", "RPUSH big n#+", "LPOP big 9", "RPOP big 9", "LSET big # x",
              "LINSERT big BEFORE e#+ n#+", "LREM big 0 x", "LREM big 1 e#+",
              "LMOVE big big LEFT RIGHT", "LTRIM big 1 -2")},
    {"SETRANGE big ^00 x^", COMMANDS("SETRANGE big 900000 end"),
     COMMANDS("SETRANGE big #00 y+", "SETBIT big #000 1", "APPEND big +",
              "BITFIELD big SET u32 #000 0")},
    {"XADD big ^-1 f v^+",
     COMMANDS("XGROUP CREATE big a 0", "XGROUP CREATE big b 0", "XGROUP CREATE big c 0",
              "XREADGROUP GROUP a m COUNT 3000 STREAMS big >",
              "XREADGROUP GROUP a p COUNT 2500 STREAMS big >",
              "XREADGROUP GROUP b m STREAMS big >", "XACK big b 100-1",
              "XNACK big a FAIL IDS 2 5000-1 7-1"),
     COMMANDS("XADD big * f v", "XDEL big #-1 #-1", "XTRIM big MAXLEN ~ 5500", "XACK big a #-1",
              "XTRIM big MAXLEN = 5#", "XCLAIM big a c# 0 #-1 FORCE", "XCLAIM big b z 0 #-1",
              "XREADGROUP GROUP a m COUNT 3 STREAMS big #", "XAUTOCLAIM big b y 0 # COUNT 5",
              "XREADGROUP GROUP a q COUNT 3 STREAMS big >", "XGROUP SETID big a #",
              "XNACK big a SILENT IDS 2 #-1 #-1 FORCE", "XDELEX big DELREF IDS 1 #-1",
              "XREADGROUP GROUP a r COUNT 3 CLAIM 0 STREAMS big >", "XTRIM big MINID 1# ACKED")},
};

/* Its receipts are kept whole. */
static const struct kind produced_stream = {
    "XADD big IDMP p# m^+ * f v", COMMANDS("XGROUP CREATE big a 0"),
    COMMANDS("XADD big IDMP p# m# * f v", "XADD big IDMP p1 m# * f v", "XCFGSET big IDMP-MAXSIZE #")};

/* Whatever the type. A transaction or a script reaches a value as these do. */
static const char *const *const upheavals = COMMANDS(
    "RENAME big aside", "RENAME aside big", "MOVE big 0", "MOVE big 1", "MOVE big 2", "SELECT 0",
    "SELECT 1", "SELECT 2", "SWAPDB 0 1", "SWAPDB 1 2", "COPY big aside REPLACE", "DEL big",
    "FLUSHDB", "PEXPIRE big #", "LTRIM big # -1", "LTRIM big 0 #", "XTRIM big MINID #",
    "XGROUP DESTROY big b", "XGROUP DELCONSUMER big a m", "ZREMRANGEBYSCORE big # inf");
/* clang-format on */

static void run(struct engine_rig *rig, const char *command, unsigned number,
                struct random *random) {
    struct buffer line = {0};
    for (const char *c = command; *c; c++) {
        if (*c == '#' || *c == '^')
            buffer_printf(&line, "%u", *c == '^' ? number : (unsigned)random_below(random, COUNT));
        else if (*c == '+')
            buffer_printf(&line, "-%055d", 0);
        else
            buffer_append_u8(&line, (uint8_t)*c);
    }
    engine_rig_send(rig, 0, "%s", buffer_string(&line));
    buffer_free(&line);
    effects_restart(&rig->engine->effects);
}

static void run_any(struct engine_rig *rig, const char *const *commands, struct random *random) {
    size_t count = 0;
    while (commands[count]) count++;
    run(rig, commands[random_below(random, count)], 0, random);
}

static void fill(struct engine_rig *rig, const struct kind *kind, unsigned count,
                 struct random *random) {
    engine_rig_send(rig, 0, "FLUSHALL");
    engine_rig_send(rig, 0, "SELECT 1");
    for (unsigned i = 1; i <= count; i++) run(rig, kind->add, i, random);
    for (const char *const *command = kind->more; *command; command++)
        run(rig, *command, 0, random);
}

/* Also that the snapshot's copies were never taken for data, nor data for copies. */
static void check_and_end(struct engine_rig *rig, struct snapshot *snapshot, struct buffer *blocks,
                          uint64_t at_cut) {
    while (snapshot_blocks_take(blocks, snapshot)) continue;
    assert_int_equal(snapshot_blocks_digest(blocks, snapshot), at_cut);
    snapshot_end(snapshot);
    engine_rig_send(rig, 0, "FLUSHALL");
    engine_rig_send(rig, 0, "SET a 1");
    assert_in_range(disposal_live_bytes(rig->engine->disposal), 1, 500);
}

static void value_is_saved_as_it_was_at_the_cut(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    for (size_t round = 0; round < 15 * COUNT_OF(kinds); round++) {
        const struct kind *kind =
            round < 14 * COUNT_OF(kinds) ? &kinds[round % COUNT_OF(kinds)] : &produced_stream;
        rig->engine->settings.list_compress_depth = (int64_t)random_below(&random, 2);
        fill(rig, kind, COUNT, &random);
        uint64_t at_cut = engine_digest(rig->engine);
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        struct buffer blocks = {0};
        for (uint64_t n = random_below(&random, 9); n > 0; n--)
            snapshot_blocks_take(&blocks, snapshot);
        uint64_t most = (uint64_t)4 << random_below(&random, 9);
        do {
            for (uint64_t n = random_below(&random, most); n > 0; n--) {
                run_any(rig, random_one_in(&random, most / 2) ? upheavals : kind->edits, &random);
                if (random_one_in(&random, 50)) engine_rig_advance(rig, 100);
            }
        } while (snapshot_blocks_take(&blocks, snapshot));
        check_and_end(rig, snapshot, &blocks, at_cut);
    }
}

static void edits_and_moves_keep_only_small_pieces(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        fill(rig, kind, 10 * COUNT, &random);
        size_t size = disposal_live_bytes(rig->engine->disposal);
        uint64_t at_cut = engine_digest(rig->engine);
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        assert_reply(rig, 0, "RENAME big aside", "+OK");
        assert_reply(rig, 0, "MOVE aside 2", ":1");
        assert_reply(rig, 0, "SWAPDB 1 2", "+OK");
        assert_reply(rig, 0, "RENAME aside big", "+OK");
        for (size_t i = 0; i < 2; i++) run(rig, kind->edits[i], 0, &random);
        engine_rig_advance(rig, 100);
        assert_int_not_equal(engine_digest(rig->engine), at_cut);
        assert_in_range(snapshot_memory(snapshot), 1, size / 10);

        assert_reply(rig, 0, "FLUSHDB", "+OK");
        struct buffer blocks = {0};
        check_and_end(rig, snapshot, &blocks, at_cut);
    }
}

static void stream_may_be_emptied_and_filled_again_with_the_same_ids(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    fill(rig, &kinds[COUNT_OF(kinds) - 1], COUNT, &random);
    uint64_t at_cut = engine_digest(rig->engine);
    struct snapshot *snapshot = snapshot_begin(rig->engine);
    engine_rig_send(rig, 0, "XTRIM big MAXLEN 0");
    assert_reply(rig, 0, "XSETID big 1-1", "+OK");
    for (unsigned i = 2; i < COUNT; i += 7) run(rig, "XADD big ^-0 other value", i, &random);
    assert_reply(rig, 0, "XLEN big", ":857");
    struct buffer blocks = {0};
    check_and_end(rig, snapshot, &blocks, at_cut);
}

/* Chunks then end early, so that none takes long. */
static void far_more_may_be_added_than_there_was(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    const char *const adds[] = {"HSET big n^ v", "SADD big n^", "ZADD big 700.5 n^"};
    for (size_t k = 0; k < COUNT_OF(adds); k++) {
        fill(rig, &kinds[k], 1000, &random);
        uint64_t at_cut = engine_digest(rig->engine);
        struct snapshot *snapshot = snapshot_begin(rig->engine);
        for (unsigned i = 0; i < 40000; i++) run(rig, adds[k], i, &random);
        struct buffer blocks = {0};
        while (snapshot_blocks_take(&blocks, snapshot)) continue;
        assert_true(ARRAY_COUNT(&blocks, struct snapshot_block) > 2);
        check_and_end(rig, snapshot, &blocks, at_cut);
    }
}

static void abandoned_snapshot_lets_go_of_its_versions(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        fill(rig, kind, COUNT, &random);
        for (unsigned round = 0; round < 3; round++) {
            struct snapshot *snapshot = snapshot_begin(rig->engine);
            for (unsigned i = 0; i < 100; i++) run_any(rig, kind->edits, &random);
            snapshot_end(snapshot);
            for (unsigned i = 0; i < 100; i++) run_any(rig, kind->edits, &random);
        }
        uint64_t at_cut = engine_digest(rig->engine);
        struct buffer blocks = {0};
        check_and_end(rig, snapshot_begin(rig->engine), &blocks, at_cut);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(value_is_saved_as_it_was_at_the_cut),
        ENGINE_RIG_TEST(edits_and_moves_keep_only_small_pieces),
        ENGINE_RIG_TEST(stream_may_be_emptied_and_filled_again_with_the_same_ids),
        ENGINE_RIG_TEST(far_more_may_be_added_than_there_was),
        ENGINE_RIG_TEST(abandoned_snapshot_lets_go_of_its_versions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
