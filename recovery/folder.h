/* The data folder as a whole: which checkpoints it has, and whose they are. */
#pragma once

#include "recovery/checkpoint/format.h"

/* Replaces the contents of `lsns`, an array of uint64_t, with the checkpoints', ascending. */
MUST_USE enum status folder_list_checkpoints(struct fs *fs, struct buffer *lsns, struct error *err);
/* The identity of the log, or else of the oldest readable checkpoint; unknown if there is none. */
struct folder_id folder_identify(struct fs *fs, const struct buffer *checkpoint_lsns);
bool folder_checkpoint_is_foreign(struct fs *fs, uint64_t lsn, struct folder_id id);
/* STATUS_DAMAGED, naming the file, if a checkpoint belongs to another folder. */
MUST_USE enum status folder_refuse_foreign(struct fs *fs, const struct buffer *checkpoint_lsns,
                                           struct folder_id id, struct error *err);
/* For a folder that has no data of cairn's: STATUS_INVALID if it has Redis's. */
MUST_USE enum status folder_refuse_redis_files(struct fs *fs, struct error *err);

#define ROLE_FILE_NAME "REPLICATION" /* role/role_file.h */

/* A tool keeps this file in a new folder until all the data is there. */
#define FOLDER_UNFINISHED_NAME "UNFINISHED"
/* STATUS_INVALID if it is still there. */
MUST_USE enum status folder_refuse_unfinished(struct fs *fs, struct error *err);
/* A first backup has this one instead from when it holds an earlier state of its source. */
#define FOLDER_PARTIAL_NAME "PARTIAL"

/* Renames a bad checkpoint, adding ".bad", so that it no longer counts. */
MUST_USE enum status folder_set_aside(struct fs *fs, uint64_t lsn, struct error *err);
/* Reads all of it. */
MUST_USE enum status folder_verify_checkpoint(struct fs *fs, uint64_t lsn, struct error *err);
/* By the file's date, so no earlier than its cut. 0 if that is unknown. */
int64_t folder_checkpoint_written_ms(struct fs *fs, uint64_t lsn);
