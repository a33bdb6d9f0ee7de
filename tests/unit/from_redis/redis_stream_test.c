#include "server/from_redis/stream.h"

#include "engine/sections.h"
#include "server/from_redis/psync.h"
#include "tests/unit/support/engine_rig.h"

#define ID "0123456789012345678901234567890123456789"
#define OTHER_ID "abcdefabcdefabcdefabcdefabcdefabcdefabcd"
#define MULTI "*1\r\n$5\r\nMULTI\r\n"
#define EXEC "*1\r\n$4\r\nexec\r\n"
#define INCR "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"
#define PUSH "*3\r\n$5\r\nRPUSH\r\n$1\r\nn\r\n$1\r\na\r\n"
#define UNKNOWN "*2\r\n$8\r\nJSON.SET\r\n$1\r\nj\r\n"
#define SELECT(digits) "*2\r\n$6\r\nSELECT\r\n$2\r\n" digits "\r\n"

enum { START_OFFSET = 100 };

struct outcome {
    enum status status;
    size_t left;
    struct error error;
};

static struct outcome apply(struct engine_rig *rig, bool skips, struct slice bytes) {
    struct redis_stream *stream =
        redis_stream_new(&(struct redis_stream_options){.engine = rig->engine,
                                                        .start = {.id = ID, .offset = START_OFFSET},
                                                        .address = "primary",
                                                        .skip_unsupported = skips});
    struct outcome outcome = {0};
    outcome.status = redis_stream_apply(stream, &bytes, &outcome.error);
    outcome.left = bytes.size;
    redis_stream_free(stream);
    return outcome;
}

static void transaction_is_one_unit_and_waits_for_its_exec(void **state) {
    struct engine_rig *rig = *state;
    assert_int_equal(apply(rig, false, SLICE(INCR MULTI INCR INCR)).left,
                     SLICE(MULTI INCR INCR).size);
    assert_reply(rig, 0, "GET n", "$1 1");
    assert_int_equal(redis_position_of(rig->engine).offset, START_OFFSET + SLICE(INCR).size);

    struct buffer whole = {0};
    buffer_append(&whole, SLICE(MULTI));
    for (int i = 0; i < 200; i++) buffer_append(&whole, SLICE(INCR));
    buffer_append(&whole, SLICE(EXEC));
    assert_int_equal(apply(rig, false, buffer_slice(&whole)).left, 0);
    assert_reply(rig, 0, "GET n", "$3 201");
    assert_int_equal(engine_lsn(rig->engine), 2);
    buffer_free(&whole);
}

static void primary_sees_a_due_key_as_alive(void **state) {
    struct engine_rig *rig = *state;
    apply(rig, false,
          SLICE("*5\r\n$3\r\nSET\r\n$1\r\nn\r\n$1\r\n7\r\n$4\r\nPXAT\r\n$1\r\n1\r\n" INCR
                "*2\r\n$7\r\nPERSIST\r\n$1\r\nn\r\n"));
    assert_reply(rig, 0, "GET n", "$1 8");
}

static void unknown_command_stops_before_its_transaction(void **state) {
    struct engine_rig *rig = *state;
    struct outcome outcome = apply(rig, false, SLICE(INCR MULTI INCR UNKNOWN EXEC INCR));
    assert_int_equal(outcome.status, STATUS_INVALID);
    assert_non_null(strstr(outcome.error.message, "offset 121: cairn cannot apply the command "
                                                  "JSON.SET j, which fails with \"no such"));
    assert_reply(rig, 0, "GET n", "$1 1");
    assert_int_equal(redis_position_of(rig->engine).offset, 121);
}

static void failure_within_a_transaction_leaves_no_position(void **state) {
    struct engine_rig *rig = *state;
    struct outcome outcome = apply(rig, false, SLICE(MULTI INCR PUSH EXEC));
    assert_non_null(strstr(outcome.error.message, "WRONGTYPE"));
    assert_string_equal(redis_position_of(rig->engine).id, "");
}

static void failures_are_passed_over_on_request(void **state) {
    struct engine_rig *rig = *state;
    assert_int_equal(apply(rig, true, SLICE(INCR UNKNOWN MULTI PUSH INCR EXEC)).left, 0);
    assert_reply(rig, 0, "GET n", "$1 2");
}

static void script_is_not_run_again(void **state) {
    struct outcome outcome =
        apply(*state, false, SLICE("*3\r\n$4\r\nEVAL\r\n$6\r\nreturn\r\n$1\r\n0\r\n"));
    assert_non_null(strstr(outcome.error.message, "lua-replicate-commands yes"));
}

/* Skipping it would put the writes after it into the wrong database. */
static void database_out_of_range_always_stops(void **state) {
    struct engine_rig *rig = *state;
    struct outcome outcome = apply(rig, true, SLICE(SELECT("16") INCR));
    assert_non_null(strstr(outcome.error.message, "`databases`"));
    assert_reply(rig, 0, "DBSIZE", ":0");
}

static const char *refuse_write(void *context, size_t size, bool grows, size_t *more) {
    (void)context, (void)size, (void)grows;
    *more = 0;
    return "MISCONF no room";
}

static void full_log_takes_nothing(void **state) {
    struct engine_rig *rig = *state;
    rig->engine->host.admit_write = refuse_write;
    struct outcome outcome = apply(rig, false, SLICE(INCR));
    assert_int_equal(outcome.status, STATUS_FULL);
    assert_int_equal(outcome.left, SLICE(INCR).size);
}

static void position_is_in_the_frame_and_checkpoint_until_another_writes(void **state) {
    struct engine_rig *rig = *state;
    apply(rig, false, SLICE(SELECT("10") INCR));
    struct slice payload = effects_pending(&rig->engine->effects).payload;
    struct slice item = SLICE("\xc8\x01\x2b" ID "\x91\x01\x0a");
    assert_non_null(memmem(payload.data, payload.size, item.data, item.size));
    struct buffer sections = {0};
    sections_save(rig->engine, &sections);
    assert_slice_equal(buffer_slice(&sections),
                       SLICE("\x02\x33\x01\0\0\0\0\0\0\0" ID "\x91\x01\x0a"));
    buffer_free(&sections);

    assert_reply(rig, 0, "SET k v", "+OK");
    assert_string_equal(redis_position_of(rig->engine).id, "");
    sections_save(rig->engine, &sections);
    assert_int_equal(sections.size, 0);
}

static void answers_to_psync_are_told_apart(void **state) {
    (void)state;
    static const struct {
        const char *answer, *id, *rdb;
        enum status status;
        uint64_t offset;
    } cases[] = {
        {"+CONTINUE\r\n*", ID, "", STATUS_OK, 7},
        {"\n\n+CONTINUE " OTHER_ID "\r\n*", OTHER_ID, "", STATUS_OK, 7},
        {"+FULLRESYNC " OTHER_ID " 90\r\n\n$3\r\nrdb*", OTHER_ID, "rdb", STATUS_OK, 90},
        {"+FULLRESYNC " OTHER_ID " 0\r\n$EOF:" ID "\r\nrdb" ID "*", OTHER_ID, "rdb", STATUS_OK, 0},
        {"-NOMASTERLINK not yet\r\n", .status = STATUS_BUSY},
        {"+FULLRESYNC short 0\r\n", .status = STATUS_INVALID},
        {"+FULLRESYNC " ID " 0\r\n$-1\r\n", .status = STATUS_INVALID},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct psync psync;
        struct buffer request = {0};
        psync_begin(&psync, &(struct redis_position){.id = ID, .offset = 7}, &request);
        assert_string_equal(buffer_string(&request),
                            "*3\r\n$5\r\nPSYNC\r\n$40\r\n" ID "\r\n$1\r\n8\r\n");
        buffer_free(&request);
        struct slice input = slice_of(cases[i].answer), rdb;
        struct error err;
        assert_int_equal(psync_read(&psync, &input, &rdb, &err), cases[i].status);
        if (cases[i].status != STATUS_OK) continue;
        assert_int_equal(psync.phase, PSYNC_DONE);
        assert_string_equal(psync.position.id, cases[i].id);
        assert_int_equal(psync.position.offset, cases[i].offset);
        assert_slice_equal(rdb, slice_of(cases[i].rdb));
        assert_slice_equal(input, SLICE("*"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(transaction_is_one_unit_and_waits_for_its_exec),
        ENGINE_RIG_TEST(primary_sees_a_due_key_as_alive),
        ENGINE_RIG_TEST(unknown_command_stops_before_its_transaction),
        ENGINE_RIG_TEST(failure_within_a_transaction_leaves_no_position),
        ENGINE_RIG_TEST(failures_are_passed_over_on_request),
        ENGINE_RIG_TEST(script_is_not_run_again),
        ENGINE_RIG_TEST(database_out_of_range_always_stops),
        ENGINE_RIG_TEST(full_log_takes_nothing),
        ENGINE_RIG_TEST(position_is_in_the_frame_and_checkpoint_until_another_writes),
        cmocka_unit_test(answers_to_psync_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
