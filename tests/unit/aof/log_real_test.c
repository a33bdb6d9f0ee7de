/* The parts that the simulation replaces: real folders and real threads. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/support/log_rig.h"

static int setup(void **state) {
    log_rig_setup(state);
    struct log_rig *rig = *state;
    char parent[] = "/tmp/cairn-test-XXXXXX", path[64];
    assert_non_null(mkdtemp(parent));
    assert_ok(rmdir(parent));
    snprintf(path, sizeof path, "%s/data", parent);
    return (int)fs_open_folder(path, FS_FOLDER_CREATE, &rig->fs, &rig->err);
}

static int teardown(void **state) {
    struct log_rig *rig = *state;
    log_rig_crash(rig, SIM_KILL);
    struct buffer names = {0};
    assert_ok(fs_list(rig->fs, &names, &rig->err));
    for (size_t i = 0; i < ARRAY_COUNT(&names, struct fs_name); i++)
        fs_discard(rig->fs, ARRAY_ITEMS(&names, struct fs_name)[i].text);
    buffer_free(&names);
    struct fs_name path = fs_name_of(fs_path(rig->fs));
    fs_close(rig->fs);
    assert_ok(rmdir(path.text));
    *strrchr(path.text, '/') = 0;
    assert_ok(rmdir(path.text));
    return log_rig_teardown(state);
}

#define REAL_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

static void folder_and_files_are_private(void **state) {
    struct log_rig *rig = *state;
    struct file *file;
    struct stat facts;
    assert_ok(fs_open(rig->fs, "a", FILE_CREATE, &file, &rig->err));
    assert_ok(stat(file_real_path(file), &facts));
    assert_int_equal(facts.st_mode & 0777, 0600);
    assert_ok(stat(fs_path(rig->fs), &facts));
    assert_int_equal(facts.st_mode & 0777, 0700);
    file_close(file);
}

static void lock_keeps_a_second_user_out_even_if_its_file_is_deleted(void **state) {
    struct log_rig *rig = *state;
    struct fs *second;
    assert_ok(fs_lock(rig->fs, &rig->err));
    assert_ok(fs_open_folder(fs_path(rig->fs), FS_FOLDER_EXISTING, &second, &rig->err));
    assert_int_equal(fs_lock(second, &rig->err), STATUS_BUSY);
    assert_ok(fs_remove(rig->fs, "LOCK", &rig->err));
    assert_int_equal(fs_lock(second, &rig->err), STATUS_BUSY);
    fs_close(second);
}

static void moved_or_replaced_file_is_no_longer_linked(void **state) {
    struct log_rig *rig = *state;
    struct file *file, *other;
    assert_ok(fs_open(rig->fs, "a", FILE_CREATE, &file, &rig->err));
    assert_ok(fs_publish(rig->fs, file, "b", &rig->err));
    assert_true(file_is_linked(file));
    assert_ok(fs_rename(rig->fs, "b", "c", &rig->err));
    assert_false(file_is_linked(file));
    assert_ok(fs_open(rig->fs, "b", FILE_CREATE, &other, &rig->err));
    assert_false(file_is_linked(file));
    file_close(file);
    file_close(other);
}

static void real_path_follows_the_open_file(void **state) {
    struct log_rig *rig = *state;
    struct file *file;
    struct stat facts;
    assert_ok(fs_open(rig->fs, "a", FILE_CREATE, &file, &rig->err));
    assert_ok(file_write(file, 0, SLICE("mine"), &rig->err));
    assert_ok(fs_rename(rig->fs, "a", "b", &rig->err));
    assert_ok(stat(file_real_path(file), &facts));
    assert_int_equal(facts.st_size, 4);
    file_close(file);
}

static void limit_on_file_size_is_a_full_disk(void **state) {
    struct log_rig *rig = *state;
    log_rig_start(rig, 1, AOF_NO);
    struct rlimit before;
    assert_ok(getrlimit(RLIMIT_FSIZE, &before));
    signal(SIGXFSZ, SIG_IGN);
    assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){log_rig_offset(1, 11), before.rlim_max}));
    enum status st = STATUS_OK;
    while (st == STATUS_OK && rig->lsn < 20) st = log_rig_try_append(rig);
    assert_ok(setrlimit(RLIMIT_FSIZE, &before));
    assert_int_equal(st, STATUS_FULL);
    assert_int_equal(rig->lsn, 10);
    log_rig_append(rig, 1);
}

enum { FOLLOWED_FRAMES = 3000 };

struct follower {
    struct fs *fs;
    uint64_t seen;
    enum status status;
};

static void follow(void *context) {
    struct follower *f = context;
    struct aof_reader *reader;
    struct aof_frame frame;
    struct error err;
    f->status = aof_reader_open(f->fs, &(struct aof_reader_options){0}, &reader, &err);
    while (f->seen < FOLLOWED_FRAMES && (f->status == STATUS_OK || f->status == STATUS_NOT_FOUND)) {
        f->status = aof_reader_next(reader, &frame, &err);
        if (f->status == STATUS_OK && frame.first_lsn != ++f->seen) f->status = STATUS_INVALID;
    }
    aof_reader_close(reader);
}

static void writer_syncer_and_reader_work_side_by_side(void **state) {
    struct log_rig *rig = *state;
    struct aof_writer_options options = {.fs = rig->fs,
                                         .clock = &system_clock,
                                         .scheduler = &thread_scheduler,
                                         .folder = rig->folder,
                                         .origin = {.next_lsn = 1}};
    assert_ok(aof_writer_open(&options, &rig->writer, &rig->err));
    struct follower follower = {.fs = rig->fs};
    struct worker *worker = worker_start(&thread_scheduler, "follower", (struct job){0});
    uint64_t ticket = worker_submit(worker, follow, &follower);
    while (rig->lsn < FOLLOWED_FRAMES) {
        log_rig_append(rig, 1);
        if (rig->lsn % 250 == 0) log_rig_rotate(rig);
        assert_ok(aof_writer_poll(rig->writer, rig->lsn % 50 == 0, &rig->err));
        assert_true(aof_writer_committed_lsn(rig->writer) <= aof_writer_synced_lsn(rig->writer));
    }
    worker_wait(worker, ticket);
    assert_int_equal(worker_finished(worker), ticket);
    assert_ok(follower.status);
    worker_stop(worker);
    assert_ok(aof_writer_finish(rig->writer, &rig->err));
    assert_int_equal(aof_writer_committed_lsn(rig->writer), FOLLOWED_FRAMES);
}

#define BIG_FILE_BYTES (20 * MIB)

static struct file *create_big_file(struct log_rig *rig, const char *name) {
    struct file *file;
    assert_ok(fs_open(rig->fs, name, FILE_CREATE, &file, &rig->err));
    assert_ok(file_reserve(file, 0, BIG_FILE_BYTES, &rig->err));
    return file;
}

static void assert_whole_and_close(struct log_rig *rig, struct file *file) {
    uint64_t size;
    assert_ok(file_size(file, &size, &rig->err));
    assert_int_equal(size, BIG_FILE_BYTES);
    file_close(file);
}

/* O_PATH lets the test watch the file without counting as its user. */
static void big_file_that_nobody_uses_is_freed_in_steps(void **state) {
    struct log_rig *rig = *state;
    struct file *file = create_big_file(rig, "a");
    int watcher = open(file_real_path(file), O_PATH);
    file_close(file);
    assert_ok(fs_remove(rig->fs, "a", &rig->err));
    struct stat facts;
    assert_ok(fstat(watcher, &facts));
    assert_in_range(facts.st_size, 1, BIG_FILE_BYTES / 2);
    close(watcher);
}

static void big_file_that_goes_stays_whole_for_its_reader(void **state) {
    struct log_rig *rig = *state;
    struct file *removed, *replaced;
    file_close(create_big_file(rig, "a"));
    file_close(create_big_file(rig, "b"));
    assert_ok(fs_open(rig->fs, "a", FILE_READ, &replaced, &rig->err));
    assert_ok(fs_open(rig->fs, "b", FILE_READ, &removed, &rig->err));
    assert_ok(fs_rename(rig->fs, "b", "a", &rig->err));
    assert_ok(fs_remove(rig->fs, "a", &rig->err));
    assert_whole_and_close(rig, removed);
    assert_whole_and_close(rig, replaced);
}

static void big_file_that_goes_stays_whole_under_another_name(void **state) {
    struct log_rig *rig = *state;
    struct file *file;
    file_close(create_big_file(rig, "a"));
    int folder = open(fs_path(rig->fs), O_RDONLY);
    assert_ok(linkat(folder, "a", folder, "backup", 0));
    close(folder);
    assert_ok(fs_remove(rig->fs, "a", &rig->err));
    assert_int_equal(fs_rename(rig->fs, "a", "backup", &rig->err), STATUS_NOT_FOUND);
    assert_ok(fs_open(rig->fs, "backup", FILE_READ, &file, &rig->err));
    assert_whole_and_close(rig, file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TEST(folder_and_files_are_private),
        REAL_TEST(lock_keeps_a_second_user_out_even_if_its_file_is_deleted),
        REAL_TEST(moved_or_replaced_file_is_no_longer_linked),
        REAL_TEST(real_path_follows_the_open_file),
        REAL_TEST(limit_on_file_size_is_a_full_disk),
        REAL_TEST(big_file_that_nobody_uses_is_freed_in_steps),
        REAL_TEST(big_file_that_goes_stays_whole_for_its_reader),
        REAL_TEST(big_file_that_goes_stays_whole_under_another_name),
        REAL_TEST(writer_syncer_and_reader_work_side_by_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
