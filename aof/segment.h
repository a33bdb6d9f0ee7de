/* The log is a chain of segments, each a file log-<first LSN>.aof: this header, frames, and perhaps
 * zeros that were reserved for more. Integers are little-endian.
 *
 *    0  8    "cairnlog"               36  u64  salt, never 0
 *    8  u32  format version, 2        44  u64  the predecessor's salt; 0 if there is none
 *   12  16   the folder's identity    52  u64  XXH3 of bytes 0..51
 *   28  u64  first LSN */
#pragma once

#include "aof/fs.h"

/* The versions differ only in what payloads may hold. */
enum { AOF_FORMAT_VERSION = 2, AOF_OLDEST_VERSION = 1 };
enum { AOF_SEGMENT_HEADER_SIZE = 60 };
/* No real LSN comes near it, so sums of LSNs and counts cannot wrap. */
#define AOF_LSN_LIMIT ((uint64_t)1 << 62)

/* Random bytes that every file of one data folder carries. All zeros means "not known". */
struct folder_id {
    uint8_t bytes[16];
};

static inline bool folder_id_equal(struct folder_id a, struct folder_id b) {
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

static inline bool folder_id_known(struct folder_id id) {
    return !folder_id_equal(id, (struct folder_id){0});
}

struct aof_segment_header {
    struct folder_id folder;
    uint64_t first_lsn;
    uint64_t salt;
    uint64_t previous_salt;
};

void aof_segment_encode(const struct aof_segment_header *header,
                        uint8_t bytes[AOF_SEGMENT_HEADER_SIZE]);
/* STATUS_DAMAGED, or STATUS_INVALID for a sound header of an unknown format version. */
MUST_USE enum status aof_segment_read_header(struct file *file, struct aof_segment_header *header,
                                             struct error *err);

struct fs_name aof_segment_name(uint64_t first_lsn);
MUST_USE bool aof_segment_parse_name(const char *name, uint64_t *first_lsn);
/* Replaces the contents of `first_lsns`, an array of uint64_t, with the folder's, ascending. */
MUST_USE enum status aof_segment_list(struct fs *fs, struct buffer *first_lsns, struct error *err);
