/* The log of a backup: the source's segments under their own names and salts, with each frame at
 * its own offset, so that a later run can tell that they are the source's and go on from there.
 *
 * A frame of the source vouches for what the source had synced. In the copy it may vouch only for
 * what the copy has, or a power cut would leave damage where there should be a torn tail. */
#pragma once

#include "aof/frame.h"
#include "aof/head.h"

/* Set the first three fields, and leave the rest zero. Both folders are borrowed. */
struct log_copy {
    struct fs *from, *to;
    struct folder_id folder;

    struct aof_frame last; /* without its payload; all zeros while the copy has no frame */
    uint64_t copied_bytes;

    struct aof_segment_header header; /* of the last segment; all zeros if there is none */
    struct file *source, *file;       /* that segment in each folder, once it is being added to */
    bool is_draft;                    /* It has yet to get its name. */
    struct buffer pending;            /* frames that are not yet written */
    uint64_t written_size, synced_size, synced_lsn;
    struct aof_head_file head;
};

/* Finds the last frame of an earlier copy, which may have been cut off anywhere. Only reads. */
MUST_USE enum status log_copy_find_end(struct log_copy *c, struct error *err);
/* Removes what follows that frame. */
MUST_USE enum status log_copy_resume(struct log_copy *c, struct error *err);
/* `frame` has been read from the source's file `segment`, and follows the last or a checkpoint. */
MUST_USE enum status log_copy_add(struct log_copy *c, const char *segment,
                                  const struct aof_frame *frame, struct error *err);
/* Makes all that was added durable, reads it back, and has HEAD vouch for it. */
MUST_USE enum status log_copy_sync(struct log_copy *c, struct error *err);
/* After a sync: lets go of the last segment, which a checkpoint covers, so that it may be removed.
 */
MUST_USE enum status log_copy_leave_segment(struct log_copy *c, struct error *err);
void log_copy_close(struct log_copy *c);
