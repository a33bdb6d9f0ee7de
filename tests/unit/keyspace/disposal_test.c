/* maxmemory while the thread that frees big values is behind. */
#include <pthread.h>

#include "base/data.h"
#include "engine/upkeep/eviction.h"
#include "tests/unit/support/engine_rig.h"

enum { VALUE_SIZE = 100000, ROOM_IN_VALUES = 100 };

struct held_job {
    void (*release)(void *);
    void *garbage;
};

static void hold(void *context, void (*release)(void *), void *garbage) {
    *(struct held_job *)context = (struct held_job){release, garbage};
}

/* Stands for the first part of a job that is still under way. */
static void *free_part(void *part) {
    data_free(part);
    return NULL;
}

static void set_limit(struct engine_rig *rig) {
    rig->engine->settings.maxmemory =
        (int64_t)eviction_used_memory(rig->engine) + ROOM_IN_VALUES * VALUE_SIZE;
}

/* Returns how many values were taken before the first was refused. */
static size_t fill(struct engine_rig *rig, const char *command) {
    size_t count = 0;
    while (count < 3 * ROOM_IN_VALUES &&
           engine_rig_send(rig, 0, "%s %0*zu", command, VALUE_SIZE, count)[0] != '-') {
        effects_restart(&rig->engine->effects);
        count++;
    }
    return count;
}

static void expect_room_of_the_garbage(struct engine_rig *rig, const char *removal) {
    struct held_job job = {0};
    rig->engine->host = (struct engine_host){.context = &job, .dispose = hold};
    for (int i = 0; i < 1000; i++) engine_rig_send(rig, 0, "RPUSH old %d", i);
    set_limit(rig);
    size_t first = fill(rig, "RPUSH old");
    assert_in_range(first, ROOM_IN_VALUES / 2, ROOM_IN_VALUES + 10);

    engine_rig_send(rig, 0, "%s", removal);
    assert_non_null(job.garbage);
    size_t second = fill(rig, "RPUSH new");
    job.release(job.garbage);
    assert_in_range(second, first - 10, first + 20);
    assert_in_range(fill(rig, "RPUSH new"), 0, 10);
}

static void a_value_that_waits_to_be_freed_makes_room_for_as_much(void **state) {
    expect_room_of_the_garbage(*state, "UNLINK old");
}

static void a_database_that_waits_to_be_freed_makes_room_for_as_much(void **state) {
    expect_room_of_the_garbage(*state, "FLUSHALL");
}

static void room_that_a_small_database_never_had_ends_once_it_is_freed(void **state) {
    struct engine_rig *rig = *state;
    struct held_job job = {0};
    rig->engine->host = (struct engine_host){.context = &job, .dispose = hold};
    assert_reply(rig, 1, "SELECT 1", "+OK");
    assert_reply(rig, 1, "SET small 1", "+OK");
    set_limit(rig);
    fill(rig, "RPUSH big");

    assert_reply(rig, 1, "FLUSHDB", "+OK");
    engine_rig_send(rig, 1, "SET small 2");
    job.release(job.garbage);
    assert_in_range(fill(rig, "RPUSH big"), 0, 10);
}

static void asking_for_the_memory_in_use_does_not_count_a_freed_part_twice(void **state) {
    struct engine_rig *rig = *state;
    struct held_job job = {0};
    rig->engine->host = (struct engine_host){.context = &job, .dispose = hold};
    for (int i = 0; i < 1000; i++) engine_rig_send(rig, 0, "RPUSH old %d", i);
    void *part = data_alloc((size_t)ROOM_IN_VALUES * VALUE_SIZE);
    set_limit(rig);
    size_t first = fill(rig, "RPUSH old");

    engine_rig_send(rig, 0, "UNLINK old");
    pthread_t freer;
    assert_int_equal(pthread_create(&freer, NULL, free_part, part), 0);
    pthread_join(freer, NULL);
    assert_true(eviction_used_memory(rig->engine) < (size_t)rig->engine->settings.maxmemory);
    size_t second = fill(rig, "RPUSH new");
    job.release(job.garbage);
    assert_in_range(second, first - 10, first + 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(a_value_that_waits_to_be_freed_makes_room_for_as_much),
        ENGINE_RIG_TEST(a_database_that_waits_to_be_freed_makes_room_for_as_much),
        ENGINE_RIG_TEST(room_that_a_small_database_never_had_ends_once_it_is_freed),
        ENGINE_RIG_TEST(asking_for_the_memory_in_use_does_not_count_a_freed_part_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
