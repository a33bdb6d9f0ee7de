/* A log's destructive commands, and how to undo each. Memory is bounded: it keeps the latest
 * flushes and swaps, and the biggest runs of deletes. */
#pragma once

#include "tools/inspect/source/source.h"

enum { WIPES_KEPT = 100, DELETES_KEPT = 20 };

struct hazard {
    uint64_t first_lsn, last_lsn;
    int64_t time_ms;
    uint32_t db;
    bool in_transaction;
    uint64_t key_count;     /* of deletes; 0 for a flush or a swap */
    bool shares_unit;       /* with other commands, which skipping it skips too */
    uint64_t lacks_through; /* the last LSN before it that the log does not have, or 0 */
    uint64_t replay_end;    /* the LSN that a gap follows, or 0 if none does */
    struct buffer text;     /* of its first command, printable */
};

/* All zeros is an empty one. */
struct hazards {
    struct buffer wipes, deletes;      /* of struct hazard, in the order of the log */
    uint64_t wipe_count, delete_count; /* kept or not */

    struct hazard run; /* of deletes, which the next command may continue; or all zeros */
    uint64_t last_lsn;
    uint64_t lacks_through;
    uint32_t highest_db;
};

void hazards_add(struct hazards *h, const struct change *c, const struct footprint *f);
/* `is_cut_short` if the data goes on past the last command that was added. */
void hazards_finish(struct hazards *h, bool is_cut_short);
void hazards_free(struct hazards *h);

/* Appends a shell command that rebuilds the data without the hazard. `path` is the source's.
 * Returns false, having appended the reason instead, if there is none. */
bool hazard_append_undo(const struct hazards *h, const struct hazard *hazard,
                        const struct source *source, const char *path, struct buffer *out);
