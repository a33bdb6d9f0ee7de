/* Many clients that each care about many names. */
#include "base/alloc.h"
#include "engine/client/waiters.h"
#include "tests/unit/support/engine_rig.h"

enum { CLIENTS = 200, NAMES = 200, FEW = 8 };

static struct slice name_of(const unsigned *number) {
    return slice_make(number, sizeof *number);
}

static void index_agrees_with_a_plain_table(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    struct waiter_index *waiter_index = waiter_indexes_new(1, &rig->engine->secret);
    struct link lists[RIG_CLIENTS];
    bool joined[RIG_CLIENTS][3 * FEW] = {0};
    for (size_t i = 0; i < RIG_CLIENTS; i++) link_init(&lists[i]);
    for (unsigned turn = 0; turn < 50000; turn++) {
        size_t c = random_below(&random, RIG_CLIENTS);
        unsigned name = (unsigned)random_below(&random, COUNT_OF(joined[c]));
        bool joins = random_one_in(&random, 4) == (turn / 1000 % 2 == 0);
        bool changed =
            joins ? waiters_join(waiter_index, name_of(&name), &rig->clients[c], &lists[c])
                  : waiters_leave(waiter_index, name_of(&name), &rig->clients[c], &lists[c]);
        assert_int_equal(changed, joins != joined[c][name]);
        joined[c][name] = joins;
    }
    for (size_t i = 0; i < RIG_CLIENTS; i++) waiters_leave_all(&lists[i]);
    assert_int_equal(waiter_index->members.count, 0);
    waiter_indexes_free(waiter_index, 1);
}

/* Both lists are cut for the search, so one that went along either would crash. */
static void search_reads_only_the_first_few_of_a_list(void **state) {
    struct engine_rig *rig = *state;
    struct waiter_index *waiter_index = waiter_indexes_new(1, &rig->engine->secret);
    static struct client clients[CLIENTS];
    struct link lists[CLIENTS];
    for (size_t c = 0; c < CLIENTS; c++) {
        link_init(&lists[c]);
        for (unsigned name = 0; name < NAMES; name++)
            assert_true(waiters_join(waiter_index, name_of(&name), &clients[c], &lists[c]));
    }
    unsigned name = NAMES - 1;
    struct link *of_client = &lists[CLIENTS - 1];
    struct link *of_waiters = &waiters_find(waiter_index, name_of(&name))->members;
    for (size_t i = 0; i < FEW; i++) of_client = of_client->next, of_waiters = of_waiters->next;
    const struct link whole[] = {*of_client, *of_waiters};
    of_client->next = of_waiters->next = NULL;
    assert_false(
        waiters_join(waiter_index, name_of(&name), &clients[CLIENTS - 1], &lists[CLIENTS - 1]));
    *of_client = whole[0];
    *of_waiters = whole[1];
    for (size_t c = 0; c < CLIENTS; c++) waiters_leave_all(&lists[c]);
    waiter_indexes_free(waiter_index, 1);
}

static void timeouts_in_any_order_each_end_on_time(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    struct client *clients = mem_alloc(CLIENTS * sizeof *clients);
    unsigned timeouts_ms[CLIENTS];
    for (size_t c = 0; c < CLIENTS; c++) {
        client_init(&clients[c], rig->engine);
        clients[c].may_block = true;
        timeouts_ms[c] = 1 + (unsigned)random_below(&random, 100);
        struct buffer text = {0};
        buffer_printf(&text, "%u", timeouts_ms[c]);
        const struct slice argv[] = {SLICE("WAIT"), SLICE("1"), buffer_slice(&text)};
        dispatch_one(&clients[c], argv, COUNT_OF(argv));
        buffer_free(&text);
    }
    for (size_t c = 0; c < CLIENTS; c += 3) {
        client_reset(&clients[c]);
        timeouts_ms[c] = 0;
    }
    for (unsigned ms = 1; ms <= 101; ms++) {
        engine_rig_advance(rig, 1);
        for (size_t c = 0; c < CLIENTS; c++)
            assert_int_equal(clients[c].blocked != NULL, timeouts_ms[c] >= ms);
    }
    for (size_t c = 0; c < CLIENTS; c++) client_destroy(&clients[c]);
    mem_free(clients);
}

static void watcher_who_comes_after_a_change_sees_the_next(void **state) {
    struct engine_rig *rig = *state;
    assert_reply(rig, 0, "WATCH k", "+OK");
    assert_reply(rig, 2, "SET k 1", "+OK");
    assert_reply(rig, 1, "WATCH k", "+OK");
    assert_reply(rig, 2, "SET k 2", "+OK");
    for (size_t c = 0; c < 2; c++) {
        assert_reply(rig, c, "MULTI", "+OK");
        assert_reply(rig, c, "EXEC", "*-1");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(index_agrees_with_a_plain_table),
        ENGINE_RIG_TEST(search_reads_only_the_first_few_of_a_list),
        ENGINE_RIG_TEST(timeouts_in_any_order_each_end_on_time),
        ENGINE_RIG_TEST(watcher_who_comes_after_a_change_sees_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
