/* The data folder as a whole: which checkpoints it has, whose they are, and which files may go. */
#pragma once

#include "recovery/checkpoint/format.h"

/* Replaces the contents of `lsns`, an array of uint64_t, with the checkpoints', ascending. */
MUST_USE enum status folder_list_checkpoints(struct fs *fs, struct buffer *lsns, struct error *err);
/* The identity of the log, or else of the oldest readable checkpoint; unknown if there is none. */
struct folder_id folder_identify(struct fs *fs, const struct buffer *checkpoint_lsns);
/* STATUS_DAMAGED, naming the file, if a checkpoint belongs to another folder. */
MUST_USE enum status folder_refuse_foreign(struct fs *fs, const struct buffer *checkpoint_lsns,
                                           struct folder_id id, struct error *err);
/* For a folder that has no data of cairn's: STATUS_INVALID if it has Redis's. */
MUST_USE enum status folder_refuse_redis_files(struct fs *fs, struct error *err);

/* A tool keeps this file in a new folder until all the data is there. */
#define FOLDER_UNFINISHED_NAME "UNFINISHED"
/* STATUS_INVALID if it is still there. */
MUST_USE enum status folder_refuse_unfinished(struct fs *fs, struct error *err);

/* Renames a bad checkpoint, adding ".bad", so that it no longer counts. */
MUST_USE enum status folder_set_aside(struct fs *fs, uint64_t lsn, struct error *err);

struct retirement {
    bool warned;
    struct error warning; /* of a bad checkpoint, or of why old files had to stay */
};

/* Once `newest` is durable: keeps `keep` checkpoints and the log since the oldest of them, which it
 * verifies first, and removes the rest. May run on any thread beside the log's writer. */
void folder_retire(struct fs *fs, const struct checkpoint_label *newest, uint64_t keep,
                   struct retirement *out);
/* The same with `keep` 1, for a `newest` that was written some time ago: it verifies that first. */
void folder_remove_spare(struct fs *fs, const struct checkpoint_label *newest,
                         struct retirement *out);
bool folder_has_older_checkpoint(struct fs *fs, uint64_t lsn);
