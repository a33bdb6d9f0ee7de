#include "base/worker.h"

#include <signal.h>

#include "tests/unit/support/unit.h"

static void double_it(void *number) {
    *(uint64_t *)number *= 2;
}

static void add_one(void *number) {
    *(uint64_t *)number += 1;
}

static void note_whether_sigterm_is_blocked(void *blocked) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    *(bool *)blocked = sigismember(&mask, SIGTERM) == 1;
}

static void jobs_run_in_order_and_stop_finishes_them(void **state) {
    (void)state;
    uint64_t number = 0, expected = 0, wakes = 0;
    struct worker *w = worker_start(&thread_scheduler, "test", (struct job){add_one, &wakes});
    struct random random = unit_random();
    for (uint64_t ticket = 1; ticket <= 10000; ticket++) {
        void (*step)(void *) = random_one_in(&random, 2) ? double_it : add_one;
        step(&expected);
        assert_int_equal(worker_submit(w, step, &number), ticket);
        if (ticket % 999) continue;
        worker_wait(w, ticket);
        assert_int_equal(number, expected);
    }
    worker_stop(w);
    assert_int_equal(number, expected);
    assert_int_equal(wakes, 10000);
}

static void signals_are_blocked_on_the_worker_alone(void **state) {
    (void)state;
    bool there = false, here = true;
    struct worker *w = worker_start(&thread_scheduler, "test", (struct job){0});
    worker_submit(w, note_whether_sigterm_is_blocked, &there);
    worker_stop(w);
    note_whether_sigterm_is_blocked(&here);
    assert_true(there);
    assert_false(here);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_run_in_order_and_stop_finishes_them),
        cmocka_unit_test(signals_are_blocked_on_the_worker_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
