/* A folder's past, as a row of stretches. Each is a base checkpoint and the log from there to the
 * next base, and so gives the data as of any LSN in between. The log from LSN 1 needs no base.
 *
 * An empty file flush-<LSN> marks a stretch in which a database was flushed. The LSN is that of the
 * first cut after the flush. */
#pragma once

#include "aof/segment.h"

struct stretch {
    uint64_t base_lsn; /* 0 for the log before the first checkpoint */
    uint64_t base_bytes, log_bytes;
    /* Unix times of its first and last writes; 0 where that is unknown. */
    int64_t first_ms, last_ms;
    bool has_flush;
    bool lacks_start; /* Its log does not begin at its base. */
    bool is_broken;   /* Its log does not lead from its base to the next. */
};

/* Replaces the contents of `stretches`, oldest first. Checkpoints of other folders, and any after
 * `newest_lsn`, do not count. A last write takes a search to find, so one after `horizon_ms` is
 * given as some time after that. Only reads, and may run beside the log's writer. */
MUST_USE enum status stretch_survey(struct fs *fs, struct folder_id folder, uint64_t newest_lsn,
                                    int64_t horizon_ms, struct buffer *stretches,
                                    struct error *err);

struct fs_name flush_mark_name(uint64_t lsn);
MUST_USE bool flush_mark_parse_name(const char *name, uint64_t *lsn);
/* It is durable once the folder is synced. */
MUST_USE enum status flush_mark_create(struct fs *fs, uint64_t lsn, struct error *err);
/* Whether the log that is missing up to a checkpoint, from `first_lsn` through `last_lsn`, has
 * given way while the stretch before it stayed for its flush. */
bool flush_mark_explains_gap(struct fs *fs, const struct buffer *checkpoint_lsns,
                             uint64_t first_lsn, uint64_t last_lsn);
