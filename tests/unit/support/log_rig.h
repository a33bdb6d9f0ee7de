/* A log on a simulated disk, for the tests of aof/. Each frame holds one LSN, and its payload
 * follows from that LSN. The helpers fail the test on any status that they do not return. */
#pragma once

#include "aof/writer.h"
#include "tests/unit/support/unit.h"
#include "tools/crashtest/sim_disk.h"
#include "tools/crashtest/sim_host.h"

enum { RIG_PAYLOAD_SIZE = 100, RIG_FRAME_SIZE = AOF_FRAME_HEADER_SIZE + RIG_PAYLOAD_SIZE };

struct log_rig {
    struct sim_disk disk;
    struct sim_host host;
    struct fs *fs;
    struct folder_id folder;
    struct aof_writer *writer;
    uint64_t lsn, seed;
    struct aof_stop stop;     /* of the last read */
    struct aof_repair repair; /* of the last start */
    struct error err;
};

int log_rig_setup(void **state);
int log_rig_teardown(void **state);
#define LOG_RIG_TEST(test) cmocka_unit_test_setup_teardown(test, log_rig_setup, log_rig_teardown)

#define assert_ok(status) assert_int_equal(status, STATUS_OK)
#define assert_error_has(err, text) log_rig_check_error(err, text, __FILE__, __LINE__)
void log_rig_check_error(const struct error *err, const char *text, const char *file, int line);

/* Reads all, repairs, and opens the writer. */
void log_rig_start(struct log_rig *rig, uint64_t from_lsn, enum aof_policy policy);
enum status log_rig_try_append(struct log_rig *rig);
void log_rig_append(struct log_rig *rig, unsigned frames);
void log_rig_append_synced(struct log_rig *rig, unsigned frames); /* A sync after each. */
void log_rig_rotate(struct log_rig *rig);
uint64_t log_rig_poll(struct log_rig *rig); /* Without blocking. Returns the committed LSN. */
void log_rig_finish(struct log_rig *rig);
void log_rig_crash(struct log_rig *rig, enum sim_crash crash);

/* Reads to the end, checking the sequence and the payloads. Sets `stop`, and returns the status. */
enum status log_rig_read(struct log_rig *rig, uint64_t from_lsn);
void log_rig_check_frame(const struct aof_frame *frame);

uint64_t log_rig_offset(uint64_t segment_lsn, uint64_t lsn); /* Of that LSN's frame. */
void log_rig_spoil(struct log_rig *rig, uint64_t segment_lsn, uint64_t offset);
void log_rig_cut(struct log_rig *rig, uint64_t segment_lsn, uint64_t size);
void log_rig_remove(struct log_rig *rig, uint64_t segment_lsn);
