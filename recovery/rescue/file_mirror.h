/* The rest of a backup, beside its log: copies the checkpoints and flush marks that it lacks, and
 * then removes the files that the source has retired. That is planned on one thread and may be
 * carried out on another, so that a big checkpoint does not hold up the log. */
#pragma once

#include "aof/segment.h"
#include "base/observer.h"

/* Set the first three fields, and leave the rest zero. Both folders are borrowed. */
struct file_mirror {
    struct fs *from, *to;
    struct folder_id folder;
    struct observer observer; /* hears of progress, on the thread that copies */

    struct buffer bad_lsns; /* of uint64_t: the source's damaged checkpoints, which are left out */
    struct buffer warnings; /* of struct error, about those; the caller empties it */
    uint64_t copied_bytes;

    /* The plan. */
    struct buffer checkpoints;    /* of struct file *, open in the source */
    struct buffer marks, retired; /* of uint64_t, and of struct fs_name */
    uint64_t newest_lsn;
};

/* For a copy whose log and checkpoints reach `lsn`. Its segment `live_segment_lsn` stays. */
MUST_USE enum status file_mirror_plan(struct file_mirror *m, uint64_t lsn,
                                      uint64_t live_segment_lsn, struct error *err);
MUST_USE enum status file_mirror_run(struct file_mirror *m, struct error *err);
/* Copies one checkpoint now, if the copy lacks it. STATUS_DAMAGED if the source's is bad. */
MUST_USE enum status file_mirror_copy_checkpoint(struct file_mirror *m, uint64_t lsn,
                                                 struct error *err);
void file_mirror_free(struct file_mirror *m);
