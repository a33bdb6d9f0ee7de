/* Backups from one simulated disk to another, which may die at any step. */
#include "recovery/folder.h"
#include "recovery/rescue/backup.h"
#include "recovery/rescue/check.h"
#include "tests/unit/support/store_rig.h"
#include "tests/unit/support/unit.h"

static enum status back_up(struct store_rig *rig, struct sim_disk *to, bool follows,
                           struct backup_progress *progress) {
    struct recovery r = store_rig_recovery(rig);
    struct backup *b;
    enum status st = backup_open(&r, &to->fs, &b, &rig->err);
    if (st == STATUS_OK && follows) st = backup_catch_up(b, &rig->err);
    if (st == STATUS_OK) st = backup_complete(b, &rig->err);
    if (st == STATUS_OK) *progress = backup_progress(b);
    backup_close(b);
    recovery_free(&r);
    return st;
}

static struct backup_progress back_up_well(struct store_rig *rig, struct sim_disk *to) {
    struct backup_progress progress = {0};
    if (back_up(rig, to, false, &progress) != STATUS_OK) fail_msg("%s", rig->err.message);
    sim_disk_restart(to, SIM_POWER_CUT);
    assert_int_equal(progress.lsn, engine_lsn(rig->engine));
    return progress;
}

static uint64_t digest_at(struct store_rig *rig, struct sim_disk *disk, uint64_t lsn) {
    struct recovery r = store_rig_recovery(rig);
    r.fs = &disk->fs;
    assert_ok(recovery_survey(&r, &rig->err));
    assert_ok(recovery_load(&r, lsn, &rig->err));
    assert_ok(recovery_replay(&r, lsn, (struct replay_filter){0}, &rig->err));
    assert_int_equal(r.report.lsn, lsn);
    uint64_t digest = engine_digest(r.engine);
    recovery_free(&r);
    return digest;
}

/* Each LSN is in a frame of its own. `digests` gets the data's after each. */
static void work(struct store_rig *rig, struct buffer *digests) {
    for (uint64_t left = random_below(&rig->random, 40); left > 0; left--) {
        if (random_one_in(&rig->random, 50))
            store_rig_send(rig, "FLUSHALL");
        else
            store_rig_send(rig, "SET k%d %0*d", (int)random_below(&rig->random, 20),
                           (int)random_below(&rig->random, 3000), (int)left);
        store_rig_commit(rig);
        *ARRAY_PUSH(digests, uint64_t) = engine_digest(rig->engine);
        if (random_one_in(&rig->random, 15)) store_rig_checkpoint(rig);
        if (random_one_in(&rig->random, 60)) store_rig_assert_survives(rig, SIM_POWER_CUT);
    }
}

static uint64_t assert_starts(struct store_rig *rig, struct sim_disk *disk,
                              const struct buffer *digests) {
    struct recovery r = store_rig_recovery(rig);
    r.fs = &disk->fs;
    if (recovery_run(&r, &rig->err) != STATUS_OK) fail_msg("%s", rig->err.message);
    uint64_t lsn = r.report.lsn;
    assert_int_equal(engine_digest(r.engine), ARRAY_ITEMS(digests, uint64_t)[lsn]);
    recovery_free(&r);
    return lsn;
}

static void crash_updates(struct store_rig *rig, const char *history_keep) {
    struct sim_disk copy;
    struct buffer digests = {0};
    sim_disk_init(&copy, random_next(&rig->random));
    store_rig_set(rig, "history-keep", history_keep);
    store_rig_set(rig, "history-max-size", "60kb");
    store_rig_open(rig);
    *ARRAY_PUSH(&digests, uint64_t) = engine_digest(rig->engine);
    uint64_t safe_lsn = back_up_well(rig, &copy).lsn, crashes = 0;
    for (int round = 0; round < 400; round++) {
        work(rig, &digests);
        struct backup_progress progress;
        copy.is_restless = random_one_in(&rig->random, 2);
        copy.dies_in = 1 + random_below(&rig->random, random_one_in(&rig->random, 4) ? 300 : 40);
        enum status st = back_up(rig, &copy, random_one_in(&rig->random, 2), &progress);
        if (st != STATUS_OK && !copy.is_dead) fail_msg("%s", rig->err.message);
        if (st == STATUS_OK) safe_lsn = engine_lsn(rig->engine);
        crashes += st != STATUS_OK;
        sim_disk_restart(&copy, random_one_in(&rig->random, 3) ? SIM_KILL : SIM_POWER_CUT);
        assert_true(assert_starts(rig, &copy, &digests) >= safe_lsn);
    }
    assert_in_range(crashes, 50, 380);
    buffer_free(&digests);
    sim_disk_destroy(&copy);
}

static void an_update_that_dies_anywhere_leaves_a_folder_that_starts(void **state) {
    crash_updates(*state, "24h");
}

static void so_does_one_that_the_source_has_outrun(void **state) {
    store_rig_set(*state, "checkpoint-keep", "1");
    crash_updates(*state, "0");
}

/* What is left is refused if it has no data, and otherwise an earlier state that says so. */
static void crash_first_backups(struct store_rig *rig, int checkpoint_count) {
    struct buffer digests = {0};
    store_rig_set(rig, "history-keep", "24h");
    store_rig_open(rig);
    *ARRAY_PUSH(&digests, uint64_t) = engine_digest(rig->engine);
    uint64_t least_lsn = 1, partial_count = 0;
    for (int i = 0; i < 40; i++) {
        store_rig_send(rig, "SET k%d %d", i % 7, i);
        store_rig_commit(rig);
        *ARRAY_PUSH(&digests, uint64_t) = engine_digest(rig->engine);
        if (i % 10 == 8) store_rig_assert_survives(rig, SIM_KILL); /* for another segment */
        if (i % 10 != 4 || i / 10 >= checkpoint_count) continue;
        store_rig_checkpoint(rig);
        least_lsn = engine_lsn(rig->engine);
    }
    for (uint64_t step = 2, is_done = false; !is_done; step++) {
        struct sim_disk copy;
        struct backup_progress progress;
        sim_disk_init(&copy, step);
        copy.dies_in = step / 2;
        is_done = back_up(rig, &copy, false, &progress) == STATUS_OK;
        sim_disk_restart(&copy, step % 2 ? SIM_KILL : SIM_POWER_CUT);
        if (fs_lacks(&copy.fs, FOLDER_UNFINISHED_NAME) && !fs_lacks(&copy.fs, "HEAD")) {
            bool is_partial = !fs_lacks(&copy.fs, FOLDER_PARTIAL_NAME);
            uint64_t lsn = assert_starts(rig, &copy, &digests);
            assert_in_range(lsn, is_partial ? least_lsn : 40, 40);
            partial_count += lsn < 40;
        }
        back_up_well(rig, &copy);
        assert_true(fs_lacks(&copy.fs, FOLDER_PARTIAL_NAME));
        for (uint64_t lsn = 1; lsn <= 40; lsn += 13)
            assert_int_equal(digest_at(rig, &copy, lsn), ARRAY_ITEMS(&digests, uint64_t)[lsn]);
        sim_disk_destroy(&copy);
    }
    assert_true(partial_count > 10);
    buffer_free(&digests);
}

static void a_first_backup_that_dies_starts_from_the_newest_checkpoint(void **state) {
    crash_first_backups(*state, 3);
}

static void or_from_the_log_if_there_is_none(void **state) {
    crash_first_backups(*state, 0);
}

static void an_update_copies_only_what_is_new_and_keeps_the_history(void **state) {
    struct store_rig *rig = *state;
    struct sim_disk copy;
    sim_disk_init(&copy, 1);
    store_rig_set(rig, "history-keep", "24h");
    store_rig_open(rig);
    store_rig_fill(rig, 100, 1000);
    uint64_t digest = engine_digest(rig->engine);
    for (int i = 0; i < 4; i++) {
        store_rig_checkpoint(rig);
        store_rig_fill(rig, 100, 1000);
    }
    back_up_well(rig, &copy);
    assert_int_equal(back_up_well(rig, &copy).copied_bytes, 0);
    store_rig_fill(rig, 1, 1000);
    assert_in_range(back_up_well(rig, &copy).copied_bytes, 1000, 1200);
    assert_int_equal(digest_at(rig, &copy, 100), digest);
    sim_disk_destroy(&copy);
}

static void a_pause_in_logging_is_copied_as_no_damage(void **state) {
    struct store_rig *rig = *state;
    struct sim_disk copy;
    sim_disk_init(&copy, 1);
    store_rig_set(rig, "history-keep", "24h");
    store_rig_open(rig);
    for (int i = 0; i < 5; i++) {
        store_rig_set(rig, "appendonly", i % 2 ? "no" : "yes");
        store_rig_fill(rig, 10, 10);
        store_rig_checkpoint(rig);
        store_rig_fill(rig, i % 2 ? 0 : 10, 10);
        back_up_well(rig, &copy);
        struct recovery r = store_rig_recovery(rig);
        struct check check = {0};
        r.fs = &copy.fs;
        assert_ok(check_run(&r, &check, &rig->err));
        assert_true(!check.damaged && check.recovered.lsn == engine_lsn(rig->engine));
        check_free(&check);
        recovery_free(&r);
    }
    sim_disk_destroy(&copy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(an_update_that_dies_anywhere_leaves_a_folder_that_starts),
        STORE_RIG_TEST(so_does_one_that_the_source_has_outrun),
        STORE_RIG_TEST(a_first_backup_that_dies_starts_from_the_newest_checkpoint),
        STORE_RIG_TEST(or_from_the_log_if_there_is_none),
        STORE_RIG_TEST(an_update_copies_only_what_is_new_and_keeps_the_history),
        STORE_RIG_TEST(a_pause_in_logging_is_copied_as_no_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
