/* The simulated disk has to be as unkind as it claims, and no more. */
#include "tests/unit/support/log_rig.h"

enum { ROUNDS = 200, SIZE = 2 * SIM_SECTOR_SIZE };

static void fill(struct log_rig *rig, struct file *file, size_t offset, int byte) {
    uint8_t bytes[SIZE];
    memset(bytes, byte, sizeof bytes);
    assert_ok(file_write(file, offset, slice_make(bytes, SIZE - offset), &rig->err));
}

/* The file "a": all 'o' and synced, then from byte 100 on all 'n' and not. */
static struct file *overwritten(struct log_rig *rig) {
    struct file *file;
    assert_ok(fs_open(rig->fs, "new", FILE_CREATE, &file, &rig->err));
    fill(rig, file, 0, 'o');
    assert_ok(fs_publish(rig->fs, file, "a", &rig->err));
    fill(rig, file, 100, 'n');
    return file;
}

static void power_cut_loses_reorders_and_tears_only_what_is_unsynced(void **state) {
    struct log_rig *rig = *state;
    bool kept = false, lost = false, reordered = false, torn = false;
    for (int round = 0; round < ROUNDS; round++) {
        file_close(overwritten(rig));
        sim_disk_restart(&rig->disk, SIM_POWER_CUT);
        struct slice a = sim_disk_contents(&rig->disk, "a");
        assert_int_equal(a.size, SIZE);
        for (size_t i = 0; i < 100; i++) assert_int_equal(a.data[i], 'o');
        kept |= !memchr(a.data + 100, 'o', SIZE - 100);
        lost |= !memchr(a.data, 'n', SIZE);
        reordered |= a.data[SIM_SECTOR_SIZE - 1] == 'o' && a.data[SIM_SECTOR_SIZE] == 'n';
        torn |= a.data[SIM_SECTOR_SIZE] != a.data[SIZE - 1];
    }
    assert_true(kept && lost && reordered && torn);
}

static void second_sync_succeeds_and_saves_nothing(void **state) {
    struct log_rig *rig = *state;
    bool lost = false;
    for (int round = 0; round < ROUNDS; round++) {
        struct file *file = overwritten(rig);
        rig->disk.sync_fails_in = 1;
        assert_int_equal(file_sync(file, &rig->err), STATUS_IO);
        assert_ok(file_sync(file, &rig->err));
        file_close(file);
        assert_int_equal(sim_disk_contents(&rig->disk, "a").data[200], 'n');
        sim_disk_restart(&rig->disk, SIM_POWER_CUT);
        lost |= sim_disk_contents(&rig->disk, "a").data[200] == 'o';
    }
    assert_true(lost);
}

static void unsynced_changes_of_names_survive_in_every_combination(void **state) {
    struct log_rig *rig = *state;
    unsigned outcomes = 0;
    for (int round = 0; round < ROUNDS; round++) {
        fs_discard(rig->fs, "renamed");
        sim_disk_put(&rig->disk, "a", SLICE("a"));
        sim_disk_put(&rig->disk, "b", SLICE("b"));
        assert_ok(fs_rename(rig->fs, "a", "renamed", &rig->err));
        assert_ok(fs_remove(rig->fs, "b", &rig->err));
        sim_disk_restart(&rig->disk, SIM_POWER_CUT);
        size_t has_a = sim_disk_contents(&rig->disk, "a").size;
        assert_int_equal(has_a + sim_disk_contents(&rig->disk, "renamed").size, 1);
        outcomes |= 1U << (2 * has_a + sim_disk_contents(&rig->disk, "b").size);
    }
    assert_int_equal(outcomes, 0xf);
}

static void writes_by_real_path_are_unsynced_until_a_sync(void **state) {
    struct log_rig *rig = *state;
    bool lost = false;
    for (int round = 0; round < ROUNDS; round++) {
        struct file *file;
        sim_disk_put(&rig->disk, "a", SLICE("old"));
        assert_ok(fs_open(rig->fs, "a", FILE_UPDATE, &file, &rig->err));
        FILE *stream = fopen(file_real_path(file), "a");
        fputs("new", stream);
        fclose(stream);
        if (round % 2) assert_ok(file_sync(file, &rig->err));
        file_close(file);
        sim_disk_restart(&rig->disk, SIM_POWER_CUT);
        bool whole = slice_equal(sim_disk_contents(&rig->disk, "a"), SLICE("oldnew"));
        assert_true(whole || round % 2 == 0);
        lost |= !whole;
    }
    assert_true(lost);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOG_RIG_TEST(power_cut_loses_reorders_and_tears_only_what_is_unsynced),
        LOG_RIG_TEST(second_sync_succeeds_and_saves_nothing),
        LOG_RIG_TEST(unsynced_changes_of_names_survive_in_every_combination),
        LOG_RIG_TEST(writes_by_real_path_are_unsynced_until_a_sync),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
