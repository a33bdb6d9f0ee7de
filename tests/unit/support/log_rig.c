#include "tests/unit/support/log_rig.h"

#include "base/alloc.h"

int log_rig_setup(void **state) {
    struct log_rig *rig = mem_zalloc(sizeof *rig);
    sim_disk_init(&rig->disk, 1);
    sim_host_init(&rig->host, 1);
    rig->fs = &rig->disk.fs;
    memcpy(rig->folder.bytes, "a folder's name!", sizeof rig->folder.bytes);
    *state = rig;
    return 0;
}

int log_rig_teardown(void **state) {
    struct log_rig *rig = *state;
    aof_writer_close(rig->writer);
    sim_disk_destroy(&rig->disk);
    mem_free(rig);
    return 0;
}

void log_rig_check_error(const struct error *err, const char *text, const char *file, int line) {
    if (strstr(err->message, text)) return;
    print_error("\"%s\" lacks \"%s\"\n", err->message, text);
    _fail(file, line);
}

static struct slice payload_of(uint64_t lsn, uint8_t bytes[RIG_PAYLOAD_SIZE]) {
    random_fill(&(struct random){lsn}, bytes, RIG_PAYLOAD_SIZE);
    bytes[RIG_PAYLOAD_SIZE - 1] = 0xff;
    return slice_make(bytes, RIG_PAYLOAD_SIZE);
}

void log_rig_check_frame(const struct aof_frame *frame) {
    uint8_t bytes[RIG_PAYLOAD_SIZE];
    assert_slice_equal(frame->payload, payload_of(frame->first_lsn, bytes));
}

static enum status read_all(struct log_rig *rig, uint64_t from_lsn, bool repairs) {
    struct aof_reader *reader;
    struct aof_reader_options options = {.from_lsn = from_lsn, .folder = rig->folder};
    enum status st = aof_reader_open(rig->fs, &options, &reader, &rig->err);
    if (st != STATUS_OK) return st;
    struct aof_frame frame;
    for (uint64_t lsn = from_lsn; (st = aof_reader_next(reader, &frame, &rig->err)) == STATUS_OK;) {
        assert_int_equal(frame.first_lsn, lsn++);
        log_rig_check_frame(&frame);
    }
    rig->stop = *aof_reader_stop(reader);
    if (repairs && st == STATUS_NOT_FOUND) st = aof_repair(reader, &rig->repair, &rig->err);
    aof_reader_close(reader);
    return st;
}

enum status log_rig_read(struct log_rig *rig, uint64_t from_lsn) {
    return read_all(rig, from_lsn, false);
}

void log_rig_start(struct log_rig *rig, uint64_t from_lsn, enum aof_policy policy) {
    assert_ok(read_all(rig, from_lsn, true));
    struct aof_writer_options options = {.fs = rig->fs,
                                         .clock = &rig->host.clock,
                                         .scheduler = &rig->host.scheduler,
                                         .folder = rig->folder,
                                         .origin = rig->repair.origin,
                                         .seed = ++rig->seed,
                                         .policy = policy};
    assert_ok(aof_writer_open(&options, &rig->writer, &rig->err));
    rig->lsn = options.origin.next_lsn - 1;
}

enum status log_rig_try_append(struct log_rig *rig) {
    uint8_t bytes[RIG_PAYLOAD_SIZE];
    struct aof_frame frame = {.first_lsn = rig->lsn + 1,
                              .lsn_count = 1,
                              .time_ms = clock_wall_ms(&rig->host.clock),
                              .payload = payload_of(rig->lsn + 1, bytes)};
    enum status st = aof_writer_append(rig->writer, &frame, false, &rig->err);
    rig->lsn += st == STATUS_OK;
    return st;
}

void log_rig_append(struct log_rig *rig, unsigned frames) {
    for (unsigned i = 0; i < frames; i++) assert_ok(log_rig_try_append(rig));
}

void log_rig_append_synced(struct log_rig *rig, unsigned frames) {
    for (unsigned i = 0; i < frames; i++) {
        log_rig_append(rig, 1);
        assert_ok(aof_writer_sync(rig->writer, &rig->err));
    }
}

void log_rig_rotate(struct log_rig *rig) {
    assert_ok(aof_writer_rotate(rig->writer, &rig->err));
}

uint64_t log_rig_poll(struct log_rig *rig) {
    assert_ok(aof_writer_poll(rig->writer, false, &rig->err));
    return aof_writer_committed_lsn(rig->writer);
}

void log_rig_finish(struct log_rig *rig) {
    assert_ok(aof_writer_finish(rig->writer, &rig->err));
    log_rig_crash(rig, SIM_KILL);
}

void log_rig_crash(struct log_rig *rig, enum sim_crash crash) {
    rig->disk.is_dead = true;
    aof_writer_close(rig->writer);
    rig->writer = NULL;
    sim_disk_restart(&rig->disk, crash);
}

uint64_t log_rig_offset(uint64_t segment_lsn, uint64_t lsn) {
    return AOF_SEGMENT_HEADER_SIZE + (lsn - segment_lsn) * RIG_FRAME_SIZE;
}

void log_rig_spoil(struct log_rig *rig, uint64_t segment_lsn, uint64_t offset) {
    sim_disk_flip_bit(&rig->disk, aof_segment_name(segment_lsn).text, 8 * offset);
}

void log_rig_cut(struct log_rig *rig, uint64_t segment_lsn, uint64_t size) {
    struct fs_name name = aof_segment_name(segment_lsn);
    struct slice kept = slice_prefix(sim_disk_contents(&rig->disk, name.text), size);
    sim_disk_put(&rig->disk, name.text, kept);
}

void log_rig_remove(struct log_rig *rig, uint64_t segment_lsn) {
    assert_ok(fs_remove(rig->fs, aof_segment_name(segment_lsn).text, &rig->err));
}
