/* Writes one checkpoint file under a temporary name, and publishes it once it is verified and
 * synced. One thread at a time. After a failure only checkpoint_writer_close may follow. */
#pragma once

#include "recovery/checkpoint/format.h"

#define CHECKPOINT_DRAFT_NAME "checkpoint.tmp"

struct checkpoint_writer;

/* For the engine as it is now, whose sections it copies. Borrows `fs` until close. Does no I/O. */
struct checkpoint_writer *checkpoint_writer_new(struct fs *fs, struct folder_id folder,
                                                const struct engine *engine, int64_t time_ms);
/* Before any block: has it write to this borrowed name instead of CHECKPOINT_DRAFT_NAME. That file
 * is the caller's to rename or remove. */
void checkpoint_writer_write_to(struct checkpoint_writer *w, const char *name);
/* Removes the file unless it was published. Accepts NULL. */
void checkpoint_writer_close(struct checkpoint_writer *w);

/* Takes blocks in the snapshot's order. They are one LMDB transaction, whose pages stay on the
 * heap until it ends, so give about a megabyte at a time. */
MUST_USE enum status checkpoint_writer_add(struct checkpoint_writer *w,
                                           const struct snapshot_block *blocks, size_t count,
                                           struct error *err);
/* Completes the file, reads it back to verify it, and syncs it. */
MUST_USE enum status checkpoint_writer_seal(struct checkpoint_writer *w, uint64_t *size_bytes,
                                            struct error *err);
/* Gives the sealed file its name, which is durable once the caller has synced the folder. */
MUST_USE enum status checkpoint_writer_publish(struct checkpoint_writer *w, struct error *err);
