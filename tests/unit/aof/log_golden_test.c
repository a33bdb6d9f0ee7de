/* golden/ has a folder for each format version. If these fail, logs that users hold cannot be read.
 */
#include <stdio.h>

#include "aof/head.h"
#include "tests/unit/support/log_rig.h"

static const uint8_t zeros[1000];
static const struct aof_frame frames[] = {
    {.first_lsn = 1, .lsn_count = 1, .time_ms = 1700000000000, .payload = {zeros, 0}},
    {.first_lsn = 2, .lsn_count = 3, .time_ms = 1700000000001, .payload = {(uint8_t *)"plain", 5}},
    {.first_lsn = 5, .lsn_count = 1, .time_ms = 1700000000002, .payload = {zeros, sizeof zeros}},
};

static struct fs *open_golden(struct log_rig *rig, int version) {
    struct fs *fs;
    char path[sizeof CAIRN_SOURCE_DIR + 64];
    snprintf(path, sizeof path, "%s/tests/unit/aof/golden/%d", CAIRN_SOURCE_DIR, version);
    assert_ok(fs_open_folder(path, FS_FOLDER_EXISTING, &fs, &rig->err));
    return fs;
}

static void expect_frames(struct log_rig *rig, int version) {
    struct fs *fs = open_golden(rig, version);
    struct aof_reader *reader;
    struct aof_frame frame;
    assert_ok(aof_reader_open(fs, &(struct aof_reader_options){0}, &reader, &rig->err));
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        assert_ok(aof_reader_next(reader, &frame, &rig->err));
        assert_int_equal(frame.first_lsn, frames[i].first_lsn);
        assert_int_equal(frame.lsn_count, frames[i].lsn_count);
        assert_int_equal(frame.time_ms, frames[i].time_ms);
        assert_int_equal(frame.synced_lsn, frames[i].first_lsn - 1);
        assert_slice_equal(frame.payload, frames[i].payload);
    }
    assert_int_equal(frame.expanded_size, sizeof zeros);
    assert_int_equal(aof_reader_next(reader, &frame, &rig->err), STATUS_NOT_FOUND);
    assert_int_equal(aof_reader_stop(reader)->vouched_lsn, 5);
    assert_true(folder_id_equal(aof_reader_folder(reader), rig->folder));
    aof_reader_close(reader);
    fs_close(fs);
}

static void golden_log_is_read(void **state) {
    for (int version = AOF_OLDEST_VERSION; version <= AOF_FORMAT_VERSION; version++)
        expect_frames(*state, version);
}

static void expect_same_start(struct log_rig *rig, const char *name, size_t size) {
    struct fs *fs = open_golden(rig, AOF_FORMAT_VERSION);
    struct file *file;
    struct slice golden;
    assert_ok(fs_open(fs, name, FILE_READ, &file, &rig->err));
    assert_ok(file_map(file, &golden, &rig->err));
    assert_slice_equal(slice_prefix(sim_disk_contents(&rig->disk, name), size),
                       slice_prefix(golden, size));
    file_close(file);
    fs_close(fs);
}

static void golden_log_is_written(void **state) {
    struct log_rig *rig = *state;
    log_rig_start(rig, 1, AOF_ALWAYS);
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        if (i == 2) log_rig_rotate(rig);
        assert_ok(aof_writer_append(rig->writer, &frames[i], false, &rig->err));
        assert_ok(aof_writer_sync(rig->writer, &rig->err));
    }
    log_rig_finish(rig);
    expect_same_start(rig, AOF_HEAD_NAME, SIZE_MAX);
    expect_same_start(rig, aof_segment_name(1).text, SIZE_MAX);
    /* What lz4 makes of a payload may change with its version. */
    expect_same_start(rig, aof_segment_name(5).text, AOF_SEGMENT_HEADER_SIZE + 32);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOG_RIG_TEST(golden_log_is_read),
        LOG_RIG_TEST(golden_log_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
