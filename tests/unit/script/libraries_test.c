#include "tests/unit/support/engine_rig.h"

static void replica_shows_a_change_to_libraries_only_once_it_is_committed(void **state) {
    struct engine_rig *rig = *state;
    rig->engine->role = ROLE_REPLICA;
    rig->clients[0].policy = POLICY_RECORDED & ~(unsigned)POLICY_NO_LOG;
    assert_reply(rig, 0, "FUNCTION FLUSH", "+OK");
    assert_reply(rig, 1, "FUNCTION LIST", "*0");
    assert_int_equal(rig->clients[1].awaited.lsn, 1);
    assert_reply(rig, 2, "FCALL_RO f 0", "-ERR Function not found");
    assert_int_equal(rig->clients[2].awaited.lsn, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(replica_shows_a_change_to_libraries_only_once_it_is_committed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
