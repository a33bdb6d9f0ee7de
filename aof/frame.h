/* A frame holds one or more whole LSNs; the payload means nothing to this layer. No I/O here.
 * Integers are little-endian.
 *
 *    0  4    marker C4 46 52 4D           32  u64  size of the stored payload
 *    4  u32  number of LSNs, at least 1   40  u32  its size after lz4 expands it; 0 if not packed
 *    8  u64  first LSN                    44  u64  checksum of the stored payload
 *   16  u64  highest LSN known synced     52  u64  checksum of bytes 0..51
 *   24  i64  wall clock, ms since 1970    60  ...  stored payload
 *
 * Checksums are XXH3, seeded with the segment's salt plus the frame's offset. So no value can pass
 * for a frame, not even a copy of the very segment that it is in. */
#pragma once

#include "aof/packer.h"

enum { AOF_FRAME_HEADER_SIZE = 60 };
#define AOF_FRAME_MARKER                                                                           \
    SLICE("\xc4"                                                                                   \
          "FRM")

struct aof_frame {
    uint64_t first_lsn;
    uint32_t lsn_count;
    int64_t time_ms;
    struct slice payload;

    /* Set by the log, not by the caller of aof_writer_append. */
    uint64_t synced_lsn;  /* all up to here were on disk before this frame was written */
    uint64_t offset;      /* in its segment */
    uint64_t stored_size; /* of the payload on disk */
    uint32_t expanded_size;
    uint64_t payload_checksum;
};

static inline uint64_t aof_frame_last_lsn(const struct aof_frame *frame) {
    return frame->first_lsn + frame->lsn_count - 1;
}

static inline uint64_t aof_frame_end(const struct aof_frame *frame) {
    return frame->offset + AOF_FRAME_HEADER_SIZE + frame->stored_size;
}

/* Fills in the frame's last three fields and `header`. Returns what to store after the header: the
 * payload itself, or the packer's memory. Without a packer it is always the payload. */
struct slice aof_frame_encode(struct aof_frame *frame, uint64_t salt, struct aof_packer *packer,
                              uint8_t header[AOF_FRAME_HEADER_SIZE]);
/* The header alone, of a frame that has all its fields. */
void aof_frame_encode_header(const struct aof_frame *frame, uint64_t salt,
                             uint8_t header[AOF_FRAME_HEADER_SIZE]);

/* Both return NULL, or what is wrong. The first fills in all but the payload. The second checks
 * `stored` and points the payload at it, or at `scratch`. */
MUST_USE const char *aof_frame_decode_header(struct slice bytes, uint64_t salt, uint64_t offset,
                                             struct aof_frame *frame);
MUST_USE const char *aof_frame_decode_payload(struct aof_frame *frame, uint64_t salt,
                                              struct slice stored, struct buffer *scratch);
