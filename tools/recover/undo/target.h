/* The server on which an undo is carried out.
 *
 * Keys go in batches. The batch is watched, the log is read as far as the server had written by
 * then, and the keys that are still to be put back go in one transaction. So a write by someone
 * else is either in the log that was read, or makes the transaction fail, which is then retried. */
#pragma once

#include "base/cli/terminal.h"
#include "tools/recover/undo/connection.h"
#include "tools/recover/undo/plan.h"

/* Set the first three fields, which are borrowed, and leave the rest zero. */
struct target {
    const struct endpoint *endpoint;
    const char *folder;
    struct progress_line *progress;

    struct connection connection;
    uint64_t lsn; /* the server's, when it was last asked */
    size_t request_bytes_max;
    bool is_replica; /* It has refused a write for that reason. */
};

/* Connects, and makes sure that the server runs on the folder. */
MUST_USE enum status target_connect(struct target *t, struct error *err);
void target_close(struct target *t);
/* Gives every key of the plan a final fate, and `lsn` the last that may be the undo's. */
MUST_USE enum status target_carry_out(struct target *t, struct plan *plan, struct error *err);
