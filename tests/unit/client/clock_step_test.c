/* Durations are the same whatever is done to the time of day. */
#include "tests/unit/support/engine_rig.h"

#include "engine/upkeep/sweep.h"

enum { HOUR_MS = 3600 * 1000 };

static void step_clock(struct engine_rig *rig, int64_t ms) {
    engine_set_time(rig->engine, rig->engine->clock_us + ms * 1000);
    engine_rig_advance(rig, 0);
}

static void timeout_ignores_steps_of_the_clock(void **state) {
    struct engine_rig *rig = *state;
    const char *const commands[] = {"BLPOP q 0.1", "XREAD BLOCK 100 STREAMS s $"};
    for (size_t i = 0; i < 2 * COUNT_OF(commands); i++) {
        assert_reply(rig, 0, commands[i / 2], "");
        step_clock(rig, i % 2 ? HOUR_MS : -HOUR_MS);
        engine_rig_advance(rig, 100);
        assert_string_equal(engine_rig_output(rig, 0), "");
        assert_int_equal(engine_tick(rig->engine), rig->engine->now_ms + 1);
        engine_rig_advance(rig, 1);
        assert_string_equal(engine_rig_output(rig, 0), "*-1");
    }
}

static void pause_ignores_steps_of_the_clock(void **state) {
    struct engine_rig *rig = *state;
    rig->engine->pause.until_ms = engine_steady_ms(rig->engine) + 100;
    step_clock(rig, HOUR_MS);
    assert_true(engine_is_paused(rig->engine));
    engine_rig_advance(rig, 100);
    step_clock(rig, -2 * (int64_t)HOUR_MS);
    assert_false(engine_is_paused(rig->engine));
}

static void key_just_used_is_not_idle_after_a_step_back(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "SET k v", "+OK");
    step_clock(rig, -HOUR_MS);
    engine_rig_advance(rig, 3000);
    assert_reply(rig, 0, "OBJECT IDLETIME k", ":3");
}

static void key_loaded_before_the_time_is_set_is_not_idle(void **state) {
    struct engine_rig *rig = *state;
    rig->engine->clock_us = rig->engine->now_ms = 0;
    assert_reply(rig, 0, "SET k v", "+OK");
    engine_set_time(rig->engine, (RIG_START_MS + HOUR_MS) * 1000);
    engine_rig_advance(rig, 2000);
    assert_reply(rig, 0, "OBJECT IDLETIME k", ":2");
}

static void sweeps_go_on_after_a_step_back(void **state) {
    struct engine_rig *rig = *state;
    engine_rig_advance(rig, 1000);
    step_clock(rig, -HOUR_MS);
    assert_reply(rig, 0, "SET k v PX 10", "+OK");
    engine_rig_advance(rig, 2 * (int64_t)SWEEP_PERIOD_MS);
    assert_int_equal(rig->engine->stats.expired_keys, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(timeout_ignores_steps_of_the_clock),
        ENGINE_RIG_TEST(pause_ignores_steps_of_the_clock),
        ENGINE_RIG_TEST(key_just_used_is_not_idle_after_a_step_back),
        ENGINE_RIG_TEST(key_loaded_before_the_time_is_set_is_not_idle),
        ENGINE_RIG_TEST(sweeps_go_on_after_a_step_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
