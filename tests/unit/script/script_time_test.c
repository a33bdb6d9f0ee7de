/* A script and the clocks. The host's clock moves on each time that a running script looks at it.
 */
#include "tests/unit/support/engine_rig.h"

enum { RUNNER, KILLER, TURN_US = 1000 * 1000, TURNS_MAX = 60 };

static int64_t wall_step_us;
static int turns;

static void move_clocks(void *context) {
    struct engine *engine = context;
    assert_true(++turns < TURNS_MAX);
    engine->steady_us += TURN_US;
    engine_set_time(engine, engine->clock_us + wall_step_us);
}

static void send_kill(void *rig) {
    assert_reply(rig, KILLER, "SCRIPT KILL", "+OK");
}

static const char *run(struct engine_rig *rig, int64_t step_us, const char *script) {
    wall_step_us = step_us;
    turns = 0;
    rig->engine->host = (struct engine_host){.context = rig->engine, .set_time = move_clocks};
    rig->engine->listener = (struct engine_listener){.context = rig, .interrupt = send_kill};
    const struct slice eval[] = {SLICE("EVAL"), slice_of(script), SLICE("0")};
    dispatch_one(&rig->clients[RUNNER], eval, COUNT_OF(eval));
    return engine_rig_output(rig, RUNNER);
}

static void script_is_busy_after_the_threshold_whatever_the_wall_clock_does(void **state) {
    const int64_t hour_us = 3600LL * 1000 * 1000;
    for (int64_t step_us = -hour_us; step_us <= hour_us; step_us += hour_us) {
        assert_non_null(strstr(run(*state, step_us, "while true do end"), "Script killed by user"));
        assert_int_equal(turns, 5);
    }
}

static void time_stands_still_in_a_script(void **state) {
    const char *script = "local before = redis.call('time') for i = 1, 25000 do end "
                         "return redis.call('time')[1] - before[1]";
    assert_string_equal(run(*state, TURN_US, script), ":0");
    assert_true(turns > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(script_is_busy_after_the_threshold_whatever_the_wall_clock_does),
        ENGINE_RIG_TEST(time_stands_still_in_a_script),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
