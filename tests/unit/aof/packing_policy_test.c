#include "aof/packing_policy.h"

#include "base/macros.h"
#include "tests/unit/support/unit.h"

/* A roomy disk that has had one empty sync and many of `sync_bytes`. */
static struct packing_facts disk(int64_t latency_us, int64_t mb_per_s, int64_t sync_bytes) {
    struct packing_facts facts = {.unsynced_since_ms = INT64_MAX, .free_bytes = (uint64_t)1 << 40};
    disk_speed_note_sync(&facts.speed, 0, latency_us);
    for (int i = 0; i < 20; i++)
        disk_speed_note_sync(&facts.speed, (uint64_t)sync_bytes,
                             latency_us + sync_bytes / mb_per_s);
    return facts;
}

/* Offers a frame each millisecond for ten seconds. */
static int percent_packed(struct packing_facts facts, uint64_t mb_per_s, int64_t lag_ms) {
    struct packing_policy policy = {0};
    int packed = 0;
    facts.payload_bytes = 1000 * mb_per_s;
    for (facts.now_ms = 0; facts.now_ms < 10000; facts.now_ms++) {
        facts.unsynced_since_ms = facts.now_ms - lag_ms;
        packed += packing_policy_decide(&policy, &facts);
    }
    return packed / 100;
}

static void ordinary_load_is_all_packed(void **state) {
    (void)state;
    assert_int_equal(percent_packed(disk(100, 2000, MIB), 30, 0), 100);
}

static void flood_on_a_fast_disk_is_hardly_packed_whatever_its_latency(void **state) {
    (void)state;
    assert_in_range(percent_packed(disk(100, 1000, 32 * MIB), 800, 50), 1, 5);
    assert_in_range(percent_packed(disk(4000, 1000, 256 * KIB), 800, 4), 1, 5);
}

static void flood_is_packed_on_a_slow_or_unknown_disk(void **state) {
    (void)state;
    assert_int_equal(percent_packed(disk(100, 125, 32 * MIB), 800, 0), 100);
    assert_int_equal(percent_packed(disk(4000, 250, 256 * KIB), 800, 0), 100);
    assert_int_equal(percent_packed(disk(100, 1000, 100), 800, 0), 100);
}

static void middling_disk_is_slow_only_for_replies_that_wait(void **state) {
    (void)state;
    struct packing_facts facts = disk(100, 600, MIB);
    assert_in_range(percent_packed(facts, 800, 0), 1, 5);
    facts.reply_waits = true;
    assert_int_equal(percent_packed(facts, 800, 0), 100);
}

static void flood_is_packed_while_syncs_are_behind(void **state) {
    (void)state;
    assert_int_equal(percent_packed(disk(100, 1000, MIB), 800, 400), 100);
}

static void flood_is_packed_when_room_is_short(void **state) {
    (void)state;
    struct packing_facts small = disk(100, 1000, MIB), outgrown = small;
    small.free_bytes = (uint64_t)1000 * MIB;
    outgrown.segment_bytes = outgrown.free_bytes / 2;
    assert_int_equal(percent_packed(small, 800, 0), 100);
    assert_int_equal(percent_packed(outgrown, 800, 0), 100);
}

static void disk_that_changes_speed_is_judged_anew(void **state) {
    (void)state;
    struct packing_facts facts = disk(100, 1000, MIB);
    for (int i = 0; i < 3; i++) disk_speed_note_sync(&facts.speed, MIB, 10000);
    assert_int_equal(percent_packed(facts, 800, 0), 100);
    for (int i = 0; i < 20; i++) disk_speed_note_sync(&facts.speed, MIB, 1000);
    assert_in_range(percent_packed(facts, 800, 0), 1, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_load_is_all_packed),
        cmocka_unit_test(flood_on_a_fast_disk_is_hardly_packed_whatever_its_latency),
        cmocka_unit_test(flood_is_packed_on_a_slow_or_unknown_disk),
        cmocka_unit_test(middling_disk_is_slow_only_for_replies_that_wait),
        cmocka_unit_test(flood_is_packed_while_syncs_are_behind),
        cmocka_unit_test(flood_is_packed_when_room_is_short),
        cmocka_unit_test(disk_that_changes_speed_is_judged_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
