/* A folder's log, read, salvaged and repaired. An input is a byte of flags, the LSN that HEAD
 * vouches for, the first LSN of a second segment, the size of the first, and their bytes. Checksums
 * are made right unless a flag says otherwise, so that the fuzzer gets past them. */
#include "aof/head.h"
#include "aof/repair.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "fuzz/harness.h"
#include "tools/crashtest/sim_disk.h"

enum { KEEP_CHECKSUMS = 1, WITH_HEAD = 2, IGNORE_FOREIGN = 4, FROM_LSN_SHIFT = 5 };
enum { CHECKSUM_AT = 52 }; /* in both kinds of header */

static void seal(uint8_t *header, uint64_t seed) {
    store_le(header + CHECKSUM_AT, hash_checksum(seed, slice_make(header, CHECKSUM_AT)), 8);
}

/* Backwards, so that a frame inside a payload is final before that payload is summed. */
static void mend_checksums(struct buffer *segment) {
    if (segment->size < AOF_SEGMENT_HEADER_SIZE) return;
    uint64_t salt = load_le(segment->data + 36, 8);
    seal(segment->data, 0);
    for (size_t at = segment->size - AOF_FRAME_HEADER_SIZE; at >= AOF_SEGMENT_HEADER_SIZE; at--) {
        uint8_t *header = segment->data + at;
        if (!slice_equal(slice_make(header, 4), AOF_FRAME_MARKER)) continue;
        struct slice rest = slice_after(buffer_slice(segment), at + AOF_FRAME_HEADER_SIZE);
        struct slice stored = slice_prefix(rest, load_le(header + 32, 8));
        store_le(header + 44, hash_checksum(salt + at, stored), 8);
        seal(header, salt + at);
    }
}

static void put_segment(struct sim_disk *disk, uint64_t first_lsn, struct slice bytes, bool mend) {
    struct buffer segment = {0};
    buffer_append(&segment, bytes);
    if (mend) mend_checksums(&segment);
    sim_disk_put(disk, aof_segment_name(first_lsn).text, buffer_slice(&segment));
    buffer_free(&segment);
}

static void put_head(struct sim_disk *disk, uint8_t synced_lsn) {
    struct aof_head_file file;
    struct error err;
    struct aof_head head = {.segment_lsn = 1, .segment_salt = 7, .synced_lsn = synced_lsn};
    FUZZ_CHECK(aof_head_open(&file, &disk->fs, head.folder, &err) == STATUS_OK);
    FUZZ_CHECK(aof_head_write(&file, &head, &err) == STATUS_OK);
    file_close(file.file);
}

struct run {
    enum status status;
    uint64_t next_lsn, digest;
};

/* Reads until it cannot, checking that no LSN is skipped or repeated. */
static struct run read_run(struct aof_reader *reader, uint64_t at_least_lsn) {
    struct run run = {0};
    struct aof_frame frame;
    struct error err;
    while ((run.status = aof_reader_next(reader, &frame, &err)) == STATUS_OK) {
        FUZZ_CHECK(frame.first_lsn >= at_least_lsn && frame.lsn_count > 0);
        FUZZ_CHECK(!run.next_lsn || frame.first_lsn == run.next_lsn);
        FUZZ_CHECK(frame.payload.size == MAX(frame.stored_size, frame.expanded_size));
        run.next_lsn = aof_frame_last_lsn(&frame) + 1;
        run.digest = hash_checksum(run.digest, frame.payload);
    }
    const struct aof_stop *stop = aof_reader_stop(reader);
    if (run.status == STATUS_NOT_FOUND) FUZZ_CHECK(stop->vouched_lsn < stop->next_lsn);
    return run;
}

static void check_salvage(struct aof_reader *reader) {
    struct error err;
    uint64_t next_lsn = read_run(reader, 0).next_lsn;
    for (size_t skips = 0; aof_reader_skip_damage(reader, &err) == STATUS_OK; skips++) {
        FUZZ_CHECK(skips < 1000);
        uint64_t reached = read_run(reader, next_lsn).next_lsn;
        next_lsn = MAX(next_lsn, reached);
    }
}

/* Repair keeps just what was read, and leaves a clean end. */
static void check_repair(struct aof_reader *reader, const struct aof_reader_options *options) {
    struct error err;
    struct aof_repair repair;
    struct run before = read_run(reader, 0);
    if (before.status != STATUS_NOT_FOUND) return;
    FUZZ_CHECK(aof_repair(reader, &repair, &err) == STATUS_OK);

    struct aof_reader *again;
    FUZZ_CHECK(aof_reader_open(aof_reader_fs(reader), options, &again, &err) == STATUS_OK);
    struct run after = read_run(again, 0);
    FUZZ_CHECK(after.status == STATUS_NOT_FOUND);
    FUZZ_CHECK(aof_reader_stop(again)->torn_bytes == 0);
    FUZZ_CHECK(after.next_lsn == before.next_lsn && after.digest == before.digest);
    aof_reader_close(again);
}

void fuzz_one(struct slice input) {
    struct cursor c = cursor_over(input);
    uint8_t flags = cursor_u8(&c), synced_lsn = cursor_u8(&c), second_lsn = cursor_u8(&c);
    size_t split = cursor_le(&c, 2);
    struct slice first = cursor_take(&c, MIN(split, c.left)), second = cursor_take(&c, c.left);

    struct sim_disk disk;
    sim_disk_init(&disk, 1);
    put_segment(&disk, 1, first, !(flags & KEEP_CHECKSUMS));
    if (second_lsn > 1) put_segment(&disk, second_lsn, second, !(flags & KEEP_CHECKSUMS));
    if (flags & WITH_HEAD) put_head(&disk, synced_lsn);

    struct aof_reader_options options = {.from_lsn = flags >> FROM_LSN_SHIFT,
                                         .ignore_foreign = flags & IGNORE_FOREIGN};
    for (int pass = 0; pass < (options.ignore_foreign ? 1 : 2); pass++) {
        struct aof_reader *reader;
        struct error err;
        if (aof_reader_open(&disk.fs, &options, &reader, &err) != STATUS_OK) break;
        if (pass == 0)
            check_salvage(reader);
        else
            check_repair(reader, &options);
        aof_reader_close(reader);
    }
    sim_disk_destroy(&disk);
}

/* Two frames of one LSN each, the second packed. */
static void append_segment(struct buffer *seed, struct aof_segment_header header) {
    static const uint8_t zeros[600];
    size_t start = seed->size;
    struct aof_packer packer = {0};
    aof_segment_encode(&header, buffer_extend(seed, AOF_SEGMENT_HEADER_SIZE));
    for (uint64_t i = 0; i < 2; i++) {
        struct aof_frame frame = {.first_lsn = header.first_lsn + i,
                                  .lsn_count = 1,
                                  .payload = i ? slice_make(zeros, sizeof zeros) : SLICE("plain"),
                                  .offset = seed->size - start};
        uint8_t *bytes = buffer_extend(seed, AOF_FRAME_HEADER_SIZE);
        buffer_append(seed, aof_frame_encode(&frame, header.salt, &packer, bytes));
    }
    buffer_free(&packer.packed);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const targets[] = {"aof/frame.c",   "aof/packer.c", "aof/reader.c",
                                          "aof/scanner.c", "aof/repair.c", "aof/stamp.c"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) fuzz_target(plan, targets[i]);
    fuzz_word(plan, AOF_FRAME_MARKER);
    fuzz_max_size(plan, 1024);

    struct buffer seed = {0};
    buffer_append(&seed, SLICE("\0\1\3\0\0"));
    append_segment(&seed, (struct aof_segment_header){.first_lsn = 1, .salt = 7});
    store_le(seed.data + 3, seed.size - 5, 2);
    append_segment(&seed,
                   (struct aof_segment_header){.first_lsn = 3, .salt = 9, .previous_salt = 7});
    for (uint8_t flags = 0; flags < 4; flags++) {
        seed.data[0] = flags;
        fuzz_seed(plan, slice_prefix(buffer_slice(&seed), seed.size - flags));
    }
    buffer_free(&seed);
}
