/* Redis's AOF and its manifest. An input that starts with "file" is a manifest, up to a NUL, and
 * then the bytes of the files a and b. Any other is a single AOF, which must give the same commands
 * when it arrives in two pieces, and end cleanly when it is cut where the reader stopped. */
#include "base/hash.h"
#include "fuzz/harness.h"
#include "recovery/redis/locate.h"
#include "recovery/redis/rdb_file.h"
#include "tools/crashtest/sim_disk.h"

struct reading {
    uint64_t digest, unit;
    enum status status;
    uint64_t stop_offset, torn_bytes;
};

/* Each argument must lie in the file, between the line ends that frame it. */
static void check_command(const struct redis_item *item, struct slice file) {
    FUZZ_CHECK(item->argc > 0 && item->offset + item->size <= file.size);
    struct slice rest = slice_make(file.data + item->offset, item->size);
    FUZZ_CHECK(rest.data[0] == '*');
    for (size_t i = 0; i < item->argc; i++) {
        const uint8_t *header = memchr(rest.data, '$', rest.size);
        FUZZ_CHECK(header);
        const uint8_t *end = memchr(header, '\n', rest.size - (size_t)(header - rest.data));
        FUZZ_CHECK(end);
        rest = slice_after(rest, (size_t)(end + 1 - rest.data));
        FUZZ_CHECK(slice_equal(slice_prefix(rest, item->argv[i].size), item->argv[i]));
        rest = slice_after(rest, item->argv[i].size + 2);
    }
    FUZZ_CHECK(rest.size == 0);
}

static void read_on(struct redis_reader *reader, struct slice file, struct reading *r) {
    const struct redis_item *item;
    struct error err;
    while ((r->status = redis_reader_next(reader, &item, &err)) == STATUS_OK) {
        if (item->kind != REDIS_COMMAND) continue;
        check_command(item, file);
        FUZZ_CHECK(item->unit >= r->unit);
        r->unit = item->unit;
        uint64_t facts[] = {item->offset, item->size, item->unit, item->db,
                            (uint64_t)item->time_ms};
        r->digest = hash_checksum(r->digest, slice_make(facts, sizeof facts));
    }
    r->stop_offset = redis_reader_stop(reader)->offset;
    r->torn_bytes = redis_reader_stop(reader)->torn_bytes;
}

/* The file has `first_size` bytes at first, and the rest once the reader has met its end. */
static struct reading read_growing(struct slice bytes, size_t first_size) {
    struct sim_disk disk;
    sim_disk_init(&disk, 1);
    struct reading r = {0};
    struct redis_reader *reader;
    struct file *file;
    struct error err;
    FUZZ_CHECK(fs_open(&disk.fs, "appendonly.aof", FILE_CREATE, &file, &err) == STATUS_OK);
    FUZZ_CHECK(file_write(file, 0, slice_prefix(bytes, first_size), &err) == STATUS_OK);
    FUZZ_CHECK(redis_reader_open_folder(&disk.fs, (struct redis_names){0}, &reader, &err) ==
               STATUS_OK);
    read_on(reader, bytes, &r);
    FUZZ_CHECK(file_write(file, first_size, slice_after(bytes, first_size), &err) == STATUS_OK);
    if (r.status == STATUS_NOT_FOUND) read_on(reader, bytes, &r);
    redis_reader_close(reader);
    file_close(file);
    sim_disk_destroy(&disk);
    return r;
}

static void check_single(struct slice input) {
    struct reading whole = read_growing(input, input.size);
    if (!rdb_has_magic(input)) {
        struct reading pieces = read_growing(input, hash_checksum(0, input) % (input.size + 1));
        FUZZ_CHECK(pieces.status == whole.status && pieces.digest == whole.digest);
        FUZZ_CHECK(pieces.stop_offset == whole.stop_offset);
    }
    if (whole.status != STATUS_NOT_FOUND) return;
    FUZZ_CHECK(whole.stop_offset + whole.torn_bytes == input.size);
    struct reading cut = read_growing(slice_prefix(input, whole.stop_offset), whole.stop_offset);
    FUZZ_CHECK(cut.status == STATUS_NOT_FOUND && cut.torn_bytes == 0 && cut.digest == whole.digest);
}

static void check_manifest(struct slice input) {
    struct slice manifest = slice_prefix(input, strnlen((const char *)input.data, input.size));
    struct slice bytes = slice_after(input, MIN(manifest.size + 1, input.size));
    struct sim_disk disk;
    sim_disk_init(&disk, 1);
    sim_disk_put(&disk, "appendonly.aof.manifest", manifest);
    sim_disk_put(&disk, "a", bytes);
    sim_disk_put(&disk, "b", bytes);
    struct redis_reader *reader;
    struct reading r = {0};
    struct error err;
    enum status st = redis_reader_open_file(&disk.fs, "appendonly.aof.manifest", &reader, &err);
    FUZZ_CHECK(st == STATUS_OK || st == STATUS_DAMAGED);
    if (st == STATUS_OK) {
        read_on(reader, bytes, &r);
        FUZZ_CHECK(redis_reader_done_bytes(reader) <= redis_reader_total_bytes(reader));
    }
    struct buffer files = {0};
    enum status found = redis_locate_parts(&disk.fs, &files, &err);
    FUZZ_CHECK(found == STATUS_OK || found == STATUS_DAMAGED);
    buffer_free(&files);
    redis_reader_close(reader);
    sim_disk_destroy(&disk);
}

void fuzz_one(struct slice input) {
    if (slice_equal(slice_prefix(input, 4), SLICE("file")))
        check_manifest(input);
    else
        check_single(input);
}

#define COMMANDS                                                                                   \
    "#TS:1700000000\r\n*2\r\n$6\r\nSELECT\r\n$1\r\n3\r\n*1\r\n$5\r\nMULTI\r\n*2\r\n$4\r\nincr\r\n" \
    "$1\r\nk\r\n*1\r\n$4\r\nEXEC\r\n*3\r\n$3\r\nSET\r\n$0\r\n\r\n$2\r\n\r\n\r\n"

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const targets[] = {"base/resp_array.c", "recovery/redis/aof_file.c",
                                          "recovery/redis/locate.c", "recovery/redis/reader.c",
                                          "recovery/redis/window.c"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) fuzz_target(plan, targets[i]);
    fuzz_seed(plan, SLICE(COMMANDS));
    fuzz_seed(plan, SLICE("REDIS0009\x00\x01k\x01v\xff\0\0\0\0\0\0\0\0" COMMANDS));
    fuzz_seed(plan, SLICE("file a seq 1 type b\n#\nfile \"b\" seq 1 type i startoffset 0\n"
                          "file c seq 2 type h\n\0" COMMANDS));
    fuzz_seed(plan, SLICE("file a seq 1 type b\n\0REDIS0009\xff\0\0\0\0\0\0\0\0"));
    fuzz_word(plan, SLICE("*1\r\n$5\r\nMULTI\r\n"));
    fuzz_word(plan, SLICE("*1\r\n$4\r\nEXEC\r\n"));
    fuzz_word(plan, SLICE("file a seq 3 type i\n"));
}
