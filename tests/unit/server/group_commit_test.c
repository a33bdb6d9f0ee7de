#include "server/core/group_commit.h"
#include "tests/unit/support/unit.h"

enum { SLOW_US = 4000, FAST_US = 60, CLIENTS = 50 };

static void assert_starts(struct group_decision decision, enum sync_place place) {
    assert_true(decision.starts);
    assert_int_equal(decision.place, place);
}

/* A slow sync has just released half of the clients, and the other half wait for the next. */
static struct group_facts after_a_sync(struct group_commit *g) {
    struct group_facts f = {
        .sync = {.is_wanted = true, .is_running = true, .times.usual_us = SLOW_US},
        .held_count = CLIENTS,
        .connection_count = CLIENTS,
        .now_us = 1000000};
    assert_false(group_commit_decide(g, &f).starts);
    f.sync.is_running = false;
    f.committed_lsn++;
    f.held_count = CLIENTS / 2;
    return f;
}

static void slow_sync_waits_for_the_clients_that_are_coming_back(void **state) {
    (void)state;
    struct group_commit g = {0};
    struct group_facts f = after_a_sync(&g);
    for (; f.held_count < CLIENTS; f.held_count++, f.now_us += 20)
        assert_false(group_commit_decide(&g, &f).starts);
    assert_starts(group_commit_decide(&g, &f), SYNC_ON_WORKER);
}

static void it_does_not_wait_long_for_clients_that_stay_away(void **state) {
    (void)state;
    struct group_commit g = {0};
    struct group_facts f = after_a_sync(&g);
    int64_t wait_us = group_commit_decide(&g, &f).ask_again_us;
    assert_in_range(wait_us, 1, SLOW_US / 10);
    f.now_us += wait_us;
    assert_starts(group_commit_decide(&g, &f), SYNC_ON_WORKER);
}

static void only_a_quick_sync_with_nobody_else_to_serve_blocks_the_thread(void **state) {
    (void)state;
    for (unsigned i = 0; i < 4; i++) {
        struct group_commit g = {0};
        struct group_facts f = {
            .sync = {.is_wanted = true, .times.usual_us = i & 1 ? SLOW_US : FAST_US},
            .held_count = 1,
            .connection_count = 2,
            .serves_others = i & 2,
            .now_us = 1000000};
        assert_starts(group_commit_decide(&g, &f), i ? SYNC_ON_WORKER : SYNC_HERE);
    }
}

static void busy_server_puts_a_quick_sync_off_by_less_than_a_millisecond(void **state) {
    (void)state;
    struct group_commit g = {0};
    struct group_facts f = {.sync = {.is_wanted = true, .times.usual_us = FAST_US},
                            .held_count = 1,
                            .connection_count = CLIENTS,
                            .serves_others = true,
                            .now_us = 1000000};
    assert_false(group_commit_decide(&g, &f).starts);
    f.now_us += 999;
    assert_starts(group_commit_decide(&g, &f), SYNC_ON_WORKER);
}

static void idle_server_overlaps_slow_syncs_unless_that_slows_them(void **state) {
    (void)state;
    struct group_commit g = {0};
    struct group_facts f = {.sync = {.is_wanted = true, .times.usual_us = SLOW_US},
                            .held_count = CLIENTS,
                            .connection_count = CLIENTS,
                            .now_us = 1000000};
    assert_starts(group_commit_decide(&g, &f), SYNC_ON_WORKER);
    f.sync.is_running = f.sync.can_overlap = true;
    struct group_decision too_soon = group_commit_decide(&g, &f);
    assert_false(too_soon.starts);
    f.now_us += too_soon.ask_again_us;
    assert_starts(group_commit_decide(&g, &f), SYNC_OVERLAPPING);

    f.now_us += SLOW_US;
    f.serves_others = true;
    assert_false(group_commit_decide(&g, &f).starts);
    f.serves_others = false;
    f.sync.times.overlapping_us = SLOW_US * 3 / 2;
    assert_false(group_commit_decide(&g, &f).starts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_sync_waits_for_the_clients_that_are_coming_back),
        cmocka_unit_test(it_does_not_wait_long_for_clients_that_stay_away),
        cmocka_unit_test(only_a_quick_sync_with_nobody_else_to_serve_blocks_the_thread),
        cmocka_unit_test(busy_server_puts_a_quick_sync_off_by_less_than_a_millisecond),
        cmocka_unit_test(idle_server_overlaps_slow_syncs_unless_that_slows_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
