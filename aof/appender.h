/* The segment that is being written, and the room reserved at its end. It never syncs frames. */
#pragma once

#include "aof/frame.h"
#include "aof/segment.h"

struct aof_appender {
    struct fs *fs;
    struct file *file; /* the caller closes it */
    struct aof_segment_header header;
    uint64_t size;       /* of the header and the frames */
    uint64_t reserved;   /* the file's size */
    uint64_t zeroed;     /* the file has really been written this far */
    uint64_t usual_size; /* a moving average of the frames' */
    uint64_t free_bytes; /* on the disk, when room was last reserved */

    /* The file is known to be synced up to `synced`, and will be up to `awaited` once `awaited_lsn`
     * is. Up to `uncached` it has been dropped from the system's cache. */
    uint64_t uncached, synced, awaited, awaited_lsn;
};

/* The file gets its name with its header in place, and with `synced`, on the disk. A failure leaves
 * nothing behind. */
MUST_USE enum status aof_appender_create(struct aof_appender *a, struct fs *fs,
                                         const struct aof_segment_header *header, bool synced,
                                         struct error *err);

static inline bool aof_appender_has_room(const struct aof_appender *a, uint64_t payload_bytes) {
    return a->size + AOF_FRAME_HEADER_SIZE + payload_bytes <= a->reserved;
}

/* If it must allocate, it takes up to `most_spare` more than the payload needs. */
MUST_USE enum status aof_appender_reserve(struct aof_appender *a, uint64_t payload_bytes,
                                          uint64_t most_spare, struct error *err);
/* Gives the reserve back, if the disk lets it. */
void aof_appender_trim(struct aof_appender *a);
/* Reserves what it needs. `synced_often` says that about every frame will get a sync of its own.
 * `packer` is NULL when frames come too fast to be packed. */
MUST_USE enum status aof_appender_write(struct aof_appender *a, struct aof_frame *frame,
                                        struct aof_packer *packer, bool synced_often,
                                        struct error *err);
