/* The shape that a segment's header and a slot of HEAD share: 8 bytes of magic, the format version,
 * the folder's identity, three numbers, and a checksum of all that. No I/O here. */
#pragma once

#include "aof/segment.h"

enum { AOF_STAMP_SIZE = AOF_SEGMENT_HEADER_SIZE };

struct aof_stamp {
    struct folder_id folder;
    uint64_t numbers[3];
};

void aof_stamp_encode(const struct aof_stamp *stamp, struct slice magic,
                      uint8_t bytes[AOF_STAMP_SIZE]);
/* STATUS_DAMAGED, or STATUS_INVALID for a sound stamp of another version. Either way `stamp` holds
 * what the bytes say. */
MUST_USE enum status aof_stamp_decode(struct slice bytes, struct slice magic,
                                      struct aof_stamp *stamp, struct error *err);
