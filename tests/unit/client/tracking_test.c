#include "engine/client/tracking.h"

#include "tests/unit/support/engine_rig.h"

static void track(struct engine_rig *rig, size_t client, const char *prefix) {
    rig->clients[client].reply.protocol = 3;
    tracking_start(&rig->clients[client], prefix ? TRACK_BROADCAST : 0, NULL);
    if (prefix) tracking_add_prefix(&rig->clients[client], slice_of(prefix));
}

static void invalidation_waits_for_the_write_that_caused_it(void **state) {
    struct engine_rig *rig = *state;
    track(rig, 1, NULL);
    track(rig, 2, "k");
    engine_rig_send(rig, 1, "GET k");
    engine_rig_send(rig, 0, "SET other 1");
    engine_rig_send(rig, 0, "SET k 1");
    engine_rig_send(rig, 0, "SET other 2");
    for (size_t i = 1; i <= 2; i++) {
        assert_string_equal(engine_rig_output(rig, i), ">2 $10 invalidate *1 $1 k");
        assert_int_equal(rig->clients[i].awaited.lsn, 2);
    }
    engine_rig_send(rig, 0, "SWAPDB 0 1");
    assert_string_equal(engine_rig_output(rig, 1), ">2 $10 invalidate _");
    assert_int_equal(rig->clients[1].awaited.lsn, 4);
}

static void expiry_of_a_key_or_a_field_invalidates(void **state) {
    struct engine_rig *rig = *state;
    track(rig, 1, NULL);
    engine_rig_send(rig, 0, "SET k 1 PX 100");
    engine_rig_send(rig, 0, "HSETEX h PX 1000 FIELDS 1 f v");
    engine_rig_send(rig, 1, "EXISTS k h");
    engine_rig_advance(rig, 500);
    assert_string_equal(engine_rig_output(rig, 1), ">2 $10 invalidate *1 $1 k");
    engine_rig_advance(rig, 1000);
    assert_string_equal(engine_rig_output(rig, 1), ">2 $10 invalidate *1 $1 h");
}

static size_t count_invalidations(const char *output) {
    size_t count = 0;
    for (const char *at = output; (at = strstr(at, "invalidate")); at++) count++;
    return count;
}

static void table_stays_within_its_limit_and_tells_of_each_key_that_it_drops(void **state) {
    struct engine_rig *rig = *state;
    rig->engine->settings.tracking_table_max_keys = 2000;
    track(rig, 1, NULL);
    size_t told = 0;
    for (int i = 0; i < 5000; i++)
        told += count_invalidations(engine_rig_send(rig, 1, "GET %d", i));
    assert_int_equal(tracking_totals(rig->engine).keys, 2000);
    assert_int_equal(told, 3000);

    rig->engine->settings.tracking_table_max_keys = 10;
    engine_rig_advance(rig, 1);
    assert_int_equal(tracking_totals(rig->engine).keys, 10);
    assert_int_equal(count_invalidations(engine_rig_output(rig, 1)), 1990);
}

static void readers_that_have_gone_do_not_pile_up(void **state) {
    struct engine_rig *rig = *state;
    track(rig, 1, NULL);
    engine_rig_send(rig, 1, "GET k");
    for (int i = 0; i < 1000; i++) {
        track(rig, 2, NULL);
        engine_rig_send(rig, 2, "GET k");
        client_destroy(&rig->clients[2]);
        client_init(&rig->clients[2], rig->engine);
    }
    assert_int_equal(tracking_totals(rig->engine).items, 2);
    engine_rig_send(rig, 0, "SET k 1");
    assert_int_equal(count_invalidations(engine_rig_output(rig, 1)), 1);
    tracking_stop(&rig->clients[1]);
    assert_null(rig->engine->tracking);
}

static void client_that_moves_to_other_data_is_told_to_drop_all(void **state) {
    struct engine_rig *rig = *state;
    track(rig, 1, "k");
    struct engine *old = rig->engine;
    rig->engine = engine_rig_new_engine();
    for (size_t i = 0; i < RIG_CLIENTS; i++) client_move(&rig->clients[i], rig->engine);
    engine_free(old);
    engine_rig_advance(rig, 1);
    engine_rig_send(rig, 0, "SET k 1");
    assert_string_equal(engine_rig_output(rig, 1), ">2 $10 invalidate _ >2 $10 invalidate *1 $1 k");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(invalidation_waits_for_the_write_that_caused_it),
        ENGINE_RIG_TEST(expiry_of_a_key_or_a_field_invalidates),
        ENGINE_RIG_TEST(table_stays_within_its_limit_and_tells_of_each_key_that_it_drops),
        ENGINE_RIG_TEST(readers_that_have_gone_do_not_pile_up),
        ENGINE_RIG_TEST(client_that_moves_to_other_data_is_told_to_drop_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
