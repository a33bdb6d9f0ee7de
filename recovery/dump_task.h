/* Writes one dump in Redis's name for it, from the blocks of a checkpoint's snapshot. All but the
 * first and the last call are for a worker. Failure sticks, and frees the draft's room at once.
 *
 * The order of publishing keeps the dump known (known_files.h) through a crash at any point:
 *
 *   sync the draft -> note it beside the old dump -> move the old one aside, unless it is cairn's
 *                  -> rename the draft -> forget the old one, so that putting it back is noticed */
#pragma once

#include "recovery/redis/rdb_writer.h"
#include "recovery/redis_files.h"

struct dump_task;

struct dump_options {
    struct redis_files *files; /* borrowed */
    const char *name;          /* NULL for a file with none, which is neither synced nor known */
    struct rdb_format format;
    uint64_t most_bytes; /* beyond which it gives up, with STATUS_FULL */
};

/* At the cut. Does no I/O. */
struct dump_task *dump_task_new(const struct dump_options *options, const struct engine *engine);
void dump_task_add(struct dump_task *t, const struct rdb_input *input);
void dump_task_seal(struct dump_task *t);
void dump_task_publish(struct dump_task *t);
/* Fails it for that reason, unless it has failed already. */
void dump_task_refuse(struct dump_task *t, const char *reason);
void dump_task_discard(struct dump_task *t); /* Does nothing to a published dump. */

struct dump_result {
    /* STATUS_BUSY if the file is another server's, and STATUS_NOT_FOUND if it was discarded. */
    enum status status;
    struct error error;
    struct fs_name name;
    struct fs_name kept_as; /* the dump that it replaced; or empty */
    struct rdb_summary summary;
    uint64_t lsn;
    struct file *file; /* of a good dump with no name, for the caller to close */
};

/* After it was published or discarded. Frees the task. */
void dump_task_end(struct dump_task *t, struct dump_result *result);
