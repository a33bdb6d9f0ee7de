/* The folder's memory of Redis's files. An input is the file without its checksum, which a fuzzer
 * could not find. What decodes must encode to the same bytes. */
#include "base/hash.h"
#include "fuzz/harness.h"
#include "recovery/redis/known_files.h"

void fuzz_one(struct slice input) {
    struct buffer file = {0}, again = {0};
    struct known_files known;
    struct error err;
    if (known_files_decode(input, &known, &err) == STATUS_OK) known_files_free(&known);
    buffer_append(&file, input);
    buffer_append_le(&file, hash_checksum(0, input), 8);
    if (known_files_decode(buffer_slice(&file), &known, &err) == STATUS_OK) {
        known_files_encode(&known, &again);
        FUZZ_CHECK(slice_equal(buffer_slice(&file), buffer_slice(&again)));
    } else {
        FUZZ_CHECK(known.files.size == 0 && known.quiet_lsn == 0);
    }
    known_files_free(&known);
    buffer_free(&file);
    buffer_free(&again);
}

void fuzz_describe(struct fuzz_plan *plan) {
    struct known_files known = {.quiet_lsn = NO_CLIENT_WRITE, .dump_names = {{"a.rdb"}, {"b"}}};
    struct buffer seed = {0};
    known_files_add(&known, &(struct known_file){.name = {"a.rdb"}, .lsn = 7, .is_own = true});
    known_files_add(&known, &(struct known_file){.place = IN_WORKING_DIRECTORY, .print.size = 9});
    known_files_encode(&known, &seed);
    fuzz_target(plan, "recovery/redis/known_files.c");
    fuzz_seed(plan, slice_make(seed.data, seed.size - 8));
    fuzz_max_size(plan, 1024);
    known_files_free(&known);
    buffer_free(&seed);
}
