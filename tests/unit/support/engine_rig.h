/* An engine with no store, a clock that the test moves, and a few clients. */
#pragma once

#include "engine/dispatch/dispatch.h"
#include "engine/engine.h"
#include "tests/unit/support/unit.h"

enum { RIG_CLIENTS = 4 };
#define RIG_START_MS 1800000000000

struct engine_rig {
    struct engine *engine;
    struct client clients[RIG_CLIENTS];
    struct buffer text;
};

int engine_rig_setup(void **state);
int engine_rig_teardown(void **state);
#define ENGINE_RIG_TEST(test)                                                                      \
    cmocka_unit_test_setup_teardown(test, engine_rig_setup, engine_rig_teardown)

struct engine *engine_rig_new_engine(void); /* with the default settings and a fixed secret */

/* Runs a command of words apart by spaces. Returns what engine_rig_output then would. */
const char *engine_rig_send(struct engine_rig *rig, size_t client, const char *format, ...)
    PRINTF_LIKE(3);
/* Takes a client's output, with a space for each line end but the last. */
const char *engine_rig_output(struct engine_rig *rig, size_t client);
/* Moves the clock on, and ticks until nothing is due. */
void engine_rig_advance(struct engine_rig *rig, int64_t ms);

#define assert_reply(rig, client, command, expected)                                               \
    assert_string_equal(engine_rig_send(rig, client, "%s", command), expected)
