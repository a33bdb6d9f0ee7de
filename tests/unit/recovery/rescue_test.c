#include "tests/unit/support/store_rig.h"

#include "engine/keyspace/db.h"
#include "engine/script/libraries.h"
#include "recovery/rescue/check.h"
#include "recovery/rescue/rewind.h"
#include "recovery/rescue/salvage.h"

/* A command in a frame of its own. */
#define WRITE(rig, ...) (store_rig_send(rig, __VA_ARGS__), store_rig_commit(rig))

static void rewinding_gives_the_state_at_any_retained_lsn_or_time(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    struct {
        uint64_t lsn, digest;
        int64_t time_ms;
    } points[30];
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        store_rig_churn(rig, 30);
        store_rig_send(rig, "SET marker %zu", i);
        points[i].lsn = rig->engine->effects.lsn;
        points[i].digest = engine_digest(rig->engine);
        points[i].time_ms = clock_wall_ms(&rig->host.clock);
        /* Odd points lie inside a frame, where only an LSN can reach them. */
        if (i % 2) store_rig_send(rig, "SET marker gone");
        store_rig_commit(rig);
        if (i == 10 || i == 20) store_rig_checkpoint(rig);
        sim_host_pass_ms(&rig->host, 1);
    }
    for (size_t i = 0; i < 2 * COUNT_OF(points); i++) {
        size_t point = i / 2;
        if (i % 2 && point % 2) continue;
        struct recovery r = store_rig_recovery(rig);
        struct rewind plan = {.goal = i % 2 ? REWIND_TO_TIME : REWIND_TO_LSN,
                              .until_lsn = i % 2 ? 0 : points[point].lsn,
                              .until_ms = points[point].time_ms};
        assert_int_equal(rewind_run(&r, &plan, &rig->err), point < 10 ? STATUS_INVALID : STATUS_OK);
        if (point < 10) {
            assert_true(plan.too_early);
            assert_int_equal(plan.earliest_lsn, points[10].lsn);
        } else {
            assert_int_equal(r.engine->effects.lsn, points[point].lsn);
            assert_int_equal(engine_digest(r.engine), points[point].digest);
        }
        rewind_free(&plan);
        recovery_free(&r);
    }
}

static bool has_key(const struct engine *engine, const char *key) {
    const struct table *entries = &engine->dbs[0]->entries;
    return table_find(entries, slice_of(key), table_hash(entries, slice_of(key)), NULL) != NULL;
}

static void assert_keys(const struct buffer *list, const char *expected) {
    struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_COUNT(list, struct db_key); i++)
        buffer_printf(&names, "%s%.*s", i ? " " : "",
                      SLICE_ARGS(ARRAY_ITEMS(list, struct db_key)[i].name));
    assert_string_equal(buffer_string(&names), expected);
    buffer_free(&names);
}

static void corrupt_at(struct store_rig *rig, const char *name, const char *text) {
    struct slice file = sim_disk_contents(&rig->disk, name);
    const uint8_t *found = memmem(file.data, file.size, text, strlen(text));
    assert_non_null(found);
    sim_disk_flip_bit(&rig->disk, name, 8 * (uint64_t)(found - file.data));
}

static void salvage_follows_taint_through_later_commands(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    WRITE(rig, "MSET a 1 b 1 c 1 untouched 1");
    WRITE(rig, "MSET a DAMAGE b 2 c 2 new 2");
    WRITE(rig, "SET a 3");
    WRITE(rig, "INCR a");
    WRITE(rig, "RENAME b heir");
    WRITE(rig, "RENAME new newer");
    store_rig_stop(rig);
    corrupt_at(rig, aof_segment_name(1).text, "DAMAGE");

    struct recovery r = store_rig_recovery(rig);
    struct salvage found = {0};
    assert_ok(salvage_run(&r, &found, &rig->err));
    assert_int_equal(found.lsns_lost, 1);
    assert_int_equal(ARRAY_ITEMS(&found.log.gaps, struct log_gap)->first_lsn, 2);
    assert_int_equal(found.failed.count, 1);
    assert_keys(&found.named_keys, "b c heir new newer");
    assert_keys(&found.unsure_keys, "c heir untouched");
    salvage_free(&found);
    recovery_free(&r);
}

static void salvage_of_a_lone_checkpoint_keeps_only_whole_values(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "appendonly", "no");
    store_rig_open(rig);
    store_rig_fill(rig, 1500, 100);
    struct slice code = SLICE("#!lua name=a\nredis.register_function('f', redis.log)");
    assert_ok(libraries_store(rig->engine->libraries, code, &rig->err));
    for (int i = 0; i < 8000; i++)
        store_rig_send(rig, "RPUSH list:%d %016lx%016lx%016lx", i % 2, random_next(&rig->random),
                       random_next(&rig->random), random_next(&rig->random));
    struct fs_name name = checkpoint_name(store_rig_checkpoint(rig));
    struct slice file = sim_disk_contents(&rig->disk, name.text);
    struct buffer bits = {0}; /* in the header and the body of every piece, and in the trailer */
    *ARRAY_PUSH(&bits, uint64_t) = 8 * (file.size - 20);
    for (size_t at = 0; at + 100 < file.size; at++) {
        if (!slice_equal(slice_make(file.data + at, 4), PIECE_MARKER)) continue;
        *ARRAY_PUSH(&bits, uint64_t) = 8 * (at + 10);
        *ARRAY_PUSH(&bits, uint64_t) = 8 * (at + PIECE_HEADER_SIZE);
    }

    size_t library_losses = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&bits, uint64_t); i++) {
        sim_disk_flip_bit(&rig->disk, name.text, ARRAY_ITEMS(&bits, uint64_t)[i]);
        struct recovery r = store_rig_recovery(rig);
        struct salvage found = {0};
        assert_ok(salvage_run(&r, &found, &rig->err));
        assert_true(found.scavenged);
        assert_int_equal(r.report.keys + found.keys_lost, 1502);
        assert_int_equal(libraries_digest(r.engine->libraries) == 0, found.libraries_lost);
        library_losses += found.libraries_lost;
        bool loses_keys = i > 0 && !found.libraries_lost;
        assert_in_range(found.keys_lost, loses_keys, loses_keys ? 1400 : 0);
        struct table_iterator it = {0};
        for (const struct entry *e; (e = table_next(&r.engine->dbs[0]->entries, &it));) {
            struct value value = entry_value(e);
            if (value.type == TYPE_LIST) assert_int_equal(value_count(&value), 4000);
        }
        salvage_free(&found);
        recovery_free(&r);
        sim_disk_flip_bit(&rig->disk, name.text, ARRAY_ITEMS(&bits, uint64_t)[i]);
    }
    assert_int_equal(library_losses, 2);
    buffer_free(&bits);
}

static void salvage_goes_past_a_missing_segment(void **state) {
    struct store_rig *rig = *state;
    const char *keys[] = {"before", "lost", "after"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        store_rig_open(rig);
        WRITE(rig, "SET %s 1", keys[i]);
        store_rig_stop(rig);
    }
    fs_discard(&rig->disk.fs, aof_segment_name(2).text);
    struct recovery r = store_rig_recovery(rig);
    struct salvage found = {0};
    assert_ok(salvage_run(&r, &found, &rig->err));
    assert_int_equal(found.lsns_lost, 1);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_int_equal(has_key(r.engine, keys[i]), i != 1);
    salvage_free(&found);
    recovery_free(&r);
}

static void check_tells_a_pause_in_logging_from_damage(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    WRITE(rig, "SET a DAMAGE");
    store_rig_set(rig, "appendonly", "no");
    WRITE(rig, "SET b 1");
    store_rig_set(rig, "appendonly", "yes");
    store_rig_settle(rig);
    WRITE(rig, "SET c 1");
    store_rig_stop(rig);
    for (int damaged = 0; damaged < 2; damaged++) {
        if (damaged) corrupt_at(rig, aof_segment_name(1).text, "DAMAGE");
        struct recovery r = store_rig_recovery(rig);
        struct check check = {0};
        assert_ok(check_run(&r, &check, &rig->err));
        assert_ok(check.startup);
        assert_int_equal(check.damaged, damaged);
        assert_int_equal(check.earliest_lsn, 2);
        assert_int_equal(check.spare_count, 0);
        check_free(&check);
        recovery_free(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(rewinding_gives_the_state_at_any_retained_lsn_or_time),
        STORE_RIG_TEST(salvage_follows_taint_through_later_commands),
        STORE_RIG_TEST(salvage_of_a_lone_checkpoint_keeps_only_whole_values),
        STORE_RIG_TEST(salvage_goes_past_a_missing_segment),
        STORE_RIG_TEST(check_tells_a_pause_in_logging_from_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
