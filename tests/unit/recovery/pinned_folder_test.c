#include "tests/unit/support/store_rig.h"

#include "recovery/rescue/check.h"
#include "recovery/rescue/pinned_folder.h"
#include "recovery/rescue/rewind.h"
#include "recovery/rescue/salvage.h"

/* The rig's folder as a tool sees it: just before a chosen operation, the store gets a turn. */
struct live_folder {
    struct fs base;
    struct fs_driver driver;
    struct store_rig *rig;
    void (*interfere)(struct store_rig *);
    uint64_t operations_left;
    uint64_t log_bytes_read; /* other than zeros, which are mostly reserved room */
};

/* The files are the simulated disk's own, so a read has no other way to find this. */
static struct live_folder live;

static const struct fs_driver *disk_driver(void) {
    if (live.operations_left && --live.operations_left == 0) live.interfere(live.rig);
    return live.rig->disk.fs.driver;
}

static int live_list(struct fs *fs, struct buffer *names) {
    (void)fs;
    return disk_driver()->list(&live.rig->disk.fs, names);
}

static int live_open(struct fs *fs, const char *name, enum file_mode mode, struct file **out) {
    (void)fs;
    return disk_driver()->open(&live.rig->disk.fs, name, mode, out);
}

static int live_read(struct file *file, uint64_t offset, void *to, size_t size, size_t *done) {
    int code = disk_driver()->read(file, offset, to, size, done);
    if (strncmp(file_name(file), "log-", 4) != 0) return code;
    for (size_t i = 0; i < *done; i++) live.log_bytes_read += ((uint8_t *)to)[i] != 0;
    return code;
}

static int live_size(struct file *file, uint64_t *size) {
    return disk_driver()->size(file, size);
}

static void live_close_folder(struct fs *fs) {
    (void)fs;
}

static struct recovery pin(struct store_rig *rig, void (*interfere)(struct store_rig *),
                           uint64_t at_operation) {
    live = (struct live_folder){.base = {&live.driver, "live"},
                                .driver = *rig->disk.fs.driver,
                                .rig = rig,
                                .interfere = interfere,
                                .operations_left = at_operation};
    live.driver.list = live_list;
    live.driver.open = live_open;
    live.driver.read = live_read;
    live.driver.size = live_size;
    live.driver.close_folder = live_close_folder;
    struct recovery r = store_rig_recovery(rig);
    assert_ok(pinned_folder_new(&live.base, &r.fs, &rig->err));
    return r;
}

static void unpin(struct recovery *r) {
    recovery_free(r);
    fs_close(r->fs);
}

/* ---- What the store does meanwhile. Each write adds one key, so the LSN counts the keys. ---- */

static void append(struct store_rig *rig) {
    store_rig_send(rig, "SET key:%llu 1", (unsigned long long)rig->engine->effects.lsn);
    store_rig_commit(rig);
}

static void retire_everything(struct store_rig *rig) {
    for (int i = 0; i < 3; i++) {
        append(rig);
        store_rig_checkpoint(rig);
    }
    append(rig);
    append(rig);
}

static void restart(struct store_rig *rig) {
    store_rig_crash(rig, SIM_KILL);
    store_rig_open(rig);
    append(rig);
}

/* Until its checkpoint is done the new segment follows a gap, and then its frames vouch for that.
 */
static void begin_to_resume_logging(struct store_rig *rig) {
    store_rig_set(rig, "appendonly", "no");
    append(rig);
    store_rig_set(rig, "appendonly", "yes");
    store_rig_tick(rig);
}

static void finish_resuming_logging(struct store_rig *rig) {
    store_rig_settle(rig);
    append(rig);
    append(rig);
}

/* ---- The tools ---- */

static void check(struct recovery *r, struct error *err) {
    struct check c = {0};
    assert_ok(check_run(r, &c, err));
    assert_false(c.damaged);
    r->report = c.recovered;
    check_free(&c);
}

static void rewind_to_now(struct recovery *r, struct error *err) {
    struct rewind plan = {.goal = REWIND_TO_TIME, .until_ms = INT64_MAX};
    assert_ok(rewind_run(r, &plan, err));
    rewind_free(&plan);
}

static void salvage(struct recovery *r, struct error *err) {
    struct salvage s = {0};
    assert_ok(salvage_run(r, &s, err));
    assert_int_equal(s.log.gaps.size + s.keys_lost + r->bad.size, 0);
    salvage_free(&s);
}

static void every_tool_sees_a_sound_folder_whenever_the_store_acts(void **state) {
    static const struct {
        void (*prepare)(struct store_rig *), (*interfere)(struct store_rig *);
    } cases[] = {{append, append},
                 {append, retire_everything},
                 {append, restart},
                 {begin_to_resume_logging, finish_resuming_logging}};
    static void (*const tools[])(struct recovery *, struct error *) = {check, rewind_to_now,
                                                                       salvage};
    struct store_rig *rig = *state;
    struct sim_host tool_host; /* so that the tool's workers are not the store's to run */
    sim_host_init(&tool_host, 1);
    struct platform platform = {&tool_host.clock, &tool_host.scheduler, &rig->random, 1};
    store_rig_open(rig);
    for (size_t i = 0; i < COUNT_OF(cases) * COUNT_OF(tools); i++) {
        uint64_t at = 0;
        do {
            store_rig_settle(rig);
            retire_everything(rig);
            uint64_t lsn_before = rig->engine->effects.lsn;
            cases[i / COUNT_OF(tools)].prepare(rig);
            struct recovery r = pin(rig, cases[i / COUNT_OF(tools)].interfere, ++at);
            r.platform = &platform;
            tools[i % COUNT_OF(tools)](&r, &rig->err);
            assert_in_range(r.report.lsn, lsn_before, rig->engine->effects.lsn);
            assert_int_equal(r.report.keys, r.report.lsn);
            unpin(&r);
        } while (live.operations_left == 0);
        assert_true(at > 20);
    }
}

static void a_follower_keeps_the_segment_that_it_is_in(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    struct recovery r = pin(rig, NULL, 0);
    struct aof_reader *log;
    struct aof_frame frame;
    assert_ok(aof_reader_open(r.fs, &(struct aof_reader_options){0}, &log, &rig->err));
    assert_int_equal(aof_reader_next(log, &frame, &rig->err), STATUS_NOT_FOUND);
    for (uint64_t lsn = 1; lsn < 9; lsn += 2) {
        for (int i = 0; i < 2; i++) {
            append(rig);
            store_rig_checkpoint(rig);
        }
        assert_false(store_rig_has_file(rig, aof_segment_name(lsn).text));
        assert_int_equal(aof_reader_next(log, &frame, &rig->err), STATUS_NOT_FOUND);
        assert_ok(pinned_folder_advance(r.fs, &rig->err));
        for (uint64_t i = 0; i < 2; i++) {
            assert_ok(aof_reader_next(log, &frame, &rig->err));
            assert_int_equal(frame.first_lsn, lsn + i);
        }
    }
    aof_reader_close(log);
    unpin(&r);
}

static void check_reads_the_log_once(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    for (int i = 0; i < 100; i++) {
        store_rig_fill(rig, 10, 10000);
        if (i == 30) store_rig_checkpoint(rig);
    }
    store_rig_stop(rig);
    struct recovery r = pin(rig, NULL, 0);
    struct check c = {0};
    assert_ok(check_run(&r, &c, &rig->err));
    assert_int_equal(c.log.frames, 100);
    assert_int_equal(c.log.first_lsn, 1);
    assert_int_equal(c.log.last_lsn, 1000);
    assert_in_range(live.log_bytes_read, c.log.bytes * 9 / 10, c.log.bytes * 11 / 10);
    check_free(&c);
    unpin(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(every_tool_sees_a_sound_folder_whenever_the_store_acts),
        STORE_RIG_TEST(a_follower_keeps_the_segment_that_it_is_in),
        STORE_RIG_TEST(check_reads_the_log_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
