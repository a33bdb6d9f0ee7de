/* Long work is done in slices before a request runs, so that the request itself has little left. */
#include "base/words.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "tests/unit/support/engine_rig.h"

enum { MANY = 30000, SLICE_MAX = 5000 };

/* Does one slice. */
static bool is_ready(struct engine_rig *rig, size_t client, const char *command) {
    struct slice argv[8];
    struct request request = {.client = &rig->clients[client], .argv = argv};
    for (struct slice left = slice_of(command); left.size;)
        argv[request.argc++] = words_take_plain(&left);
    dispatch_prepare(rig->engine, &request, 1, request.argv);
    return dispatch_work_ahead(&request);
}

static uint64_t removals(const struct engine_rig *rig) {
    return rig->engine->stats.expired_fields + rig->engine->stats.expired_keys;
}

/* Checks that no slice, nor the command, removes much. Returns how many slices it took. */
static size_t run_in_slices(struct engine_rig *rig, const char *command, const char *reply) {
    size_t slices = 0;
    for (bool ready = false; !ready; slices++) {
        uint64_t before = removals(rig);
        ready = is_ready(rig, 0, command);
        if (ready) assert_reply(rig, 0, command, reply);
        assert_in_range(removals(rig) - before, 0, SLICE_MAX);
    }
    return slices;
}

static void pass_time_without_sweeping(struct engine_rig *rig, int64_t ms) {
    engine_set_time(rig->engine, rig->engine->clock_us + ms * 1000);
}

static void make_due_fields(struct engine_rig *rig) {
    engine_rig_send(rig, 1, "SELECT 1");
    engine_rig_send(rig, 1, "FLUSHDB");
    for (unsigned i = 0; i < MANY; i++) engine_rig_send(rig, 1, "HSETEX h PX 10 FIELDS 1 %u v", i);
    engine_rig_send(rig, 1, "HSET h stays v");
}

static void due_fields_go_before_a_command_on_the_whole_key(void **state) {
    struct engine_rig *rig = *state;
    const char *const cases[][2] = {{"HLEN h", ":1"},       {"HKEYS h", "*1 $5 stays"},
                                    {"EXISTS a b h", ":1"}, {"RENAME h g", "+OK"},
                                    {"SET h v", "+OK"},     {"DEL h", ":1"}};
    assert_reply(rig, 0, "SELECT 1", "+OK");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_due_fields(rig);
        pass_time_without_sweeping(rig, 11);
        assert_true(is_ready(rig, 2, "HLEN h") && is_ready(rig, 1, "HGET h 7"));
        assert_true(run_in_slices(rig, cases[i][0], cases[i][1]) > 5);
    }
}

static void due_fields_go_before_a_transaction_or_a_script(void **state) {
    struct engine_rig *rig = *state;
    make_due_fields(rig);
    assert_reply(rig, 0, "MULTI", "+OK");
    assert_reply(rig, 0, "SELECT 1", "+QUEUED");
    assert_reply(rig, 0, "HLEN h", "+QUEUED");
    pass_time_without_sweeping(rig, 11);
    run_in_slices(rig, "EXEC", "*2 +OK :1");

    make_due_fields(rig);
    assert_reply(rig, 0, "WATCH h", "+OK");
    assert_reply(rig, 0, "MULTI", "+OK");
    pass_time_without_sweeping(rig, 11);
    run_in_slices(rig, "EXEC", "*-1");

    make_due_fields(rig);
    pass_time_without_sweeping(rig, 11);
    run_in_slices(rig, "EVAL return(redis.call('hlen',KEYS[1])) 1 h", ":1");
}

static void fields_that_keep_coming_due_do_not_starve_a_request(void **state) {
    struct engine_rig *rig = *state;
    /* They come due about as fast as slices remove them. */
    for (unsigned i = 0; i < 6 * MANY; i++)
        engine_rig_send(rig, 0, "HSETEX h PX %u FIELDS 1 %u v", 1 + i / 3800, i);
    pass_time_without_sweeping(rig, 4);
    while (!is_ready(rig, 0, "HLEN h")) pass_time_without_sweeping(rig, 1);
    const struct entry *hash = table_get(&rig->engine->dbs[0]->entries, SLICE("h"));
    assert_true(hash && entry_due_ms(hash) < rig->engine->now_ms);
}

static void randomkey_among_due_keys_removes_few_and_is_right(void **state) {
    struct engine_rig *rig = *state;
    for (unsigned i = 0; i < MANY; i++) engine_rig_send(rig, 0, "SET %u v PX 10", i);
    pass_time_without_sweeping(rig, 11);
    assert_true(run_in_slices(rig, "RANDOMKEY", "$-1") > 1);
    assert_reply(rig, 1, "RANDOMKEY", "$-1");
    assert_true(run_in_slices(rig, "SET live v", "+OK") == 1);
    for (unsigned i = 0; i < 5; i++) {
        run_in_slices(rig, "RANDOMKEY", "$4 live");
        assert_reply(rig, 1, "RANDOMKEY", "$4 live");
    }
    assert_in_range(removals(rig), 0, 1000);
}

static uint64_t digest_of(const struct engine_rig *rig, const char *name) {
    struct value value = entry_value(table_get(&rig->engine->dbs[0]->entries, slice_of(name)));
    return value_type(&value)->digest(&value);
}

static void big_value_is_copied_in_slices_while_its_writers_wait(void **state) {
    struct engine_rig *rig = *state;
    const char *const adds[] = {"SADD big %050u", "RPUSH big %050u", "ZADD big 1 %050u",
                                "HSET big %050u v", "XADD big * f %050u"};
    for (size_t k = 0; k < COUNT_OF(adds); k++) {
        for (unsigned i = 0; i < MANY / 3; i++) engine_rig_send(rig, 0, adds[k], i);
        size_t used = disposal_live_bytes(rig->engine->disposal);
        assert_false(is_ready(rig, 0, "COPY big twin"));
        assert_int_equal(disposal_live_bytes(rig->engine->disposal), used);
        assert_true(is_ready(rig, 1, "TYPE big") && is_ready(rig, 1, "SET other v"));
        assert_false(is_ready(rig, 1, "DEL big"));
        assert_true(run_in_slices(rig, "COPY big twin", ":1") > 4);
        assert_true(is_ready(rig, 1, "DEL big"));
        assert_int_equal(digest_of(rig, "twin"), digest_of(rig, "big"));
        assert_reply(rig, 0, "FLUSHALL", "+OK");
        assert_reply(rig, 0, "SET a 1", "+OK");
        assert_in_range(disposal_live_bytes(rig->engine->disposal), 1, 500);
    }
}

static void copy_is_thrown_away_when_its_source_changes_or_its_client_stops(void **state) {
    struct engine_rig *rig = *state;
    for (unsigned i = 0; i < MANY; i++) engine_rig_send(rig, 0, "SADD big %020u", i);
    assert_false(is_ready(rig, 0, "COPY big twin"));
    engine_rig_advance(rig, 1000);
    assert_null(rig->engine->copy);
    assert_false(is_ready(rig, 2, "COPY big twin"));
    client_reset(&rig->clients[2]);
    assert_null(rig->engine->copy);

    for (unsigned i = 0; !is_ready(rig, 0, "COPY big twin"); i++)
        engine_rig_send(rig, 1, "SADD big %u", i);
    assert_reply(rig, 0, "COPY big twin", ":1");
    assert_int_equal(digest_of(rig, "twin"), digest_of(rig, "big"));

    assert_false(is_ready(rig, 0, "COPY big third"));
    assert_reply(rig, 1, "FLUSHALL", "+OK");
    assert_null(rig->engine->copy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(due_fields_go_before_a_command_on_the_whole_key),
        ENGINE_RIG_TEST(due_fields_go_before_a_transaction_or_a_script),
        ENGINE_RIG_TEST(fields_that_keep_coming_due_do_not_starve_a_request),
        ENGINE_RIG_TEST(randomkey_among_due_keys_removes_few_and_is_right),
        ENGINE_RIG_TEST(big_value_is_copied_in_slices_while_its_writers_wait),
        ENGINE_RIG_TEST(copy_is_thrown_away_when_its_source_changes_or_its_client_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
