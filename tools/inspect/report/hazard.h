/* Something in a log that may have been a mistake: a flush, a swap, the removal of function
 * libraries, or an *incident*, which is one client's burst of deletes, overwrites and edits. */
#pragma once

#include "tools/inspect/source/change.h"

enum { HAZARD_PREFIX_MAX = 64 };

struct hazard {
    uint64_t first_lsn, last_lsn;
    int64_t first_ms, last_ms;
    uint32_t db;            /* of its first command */
    struct buffer text;     /* that command, printable, without values */
    struct buffer author;   /* of that command, encoded */
    uint64_t lacks_through; /* the last LSN before it that the log does not have, or 0 */

    /* Of a flush, a swap or a removal of libraries. */
    bool is_of_libraries;
    bool shares_unit;    /* with other commands, which skipping it skips too */
    uint64_t replay_end; /* the LSN that a gap follows, or 0 if none does */

    /* Of an incident. */
    uint64_t deleted, overwritten, edited; /* keys */
    uint64_t removals;                     /* commands that took elements out of a key */
    bool may_have_created;                 /* some of those that count as overwritten */
    uint64_t units, connections;
    bool owns_name; /* No other connection wrote under its name. */
    size_t prefix_size;
    char prefix[HAZARD_PREFIX_MAX]; /* of all its keys; printable, and not special in a glob */
};

struct hazard hazard_begin(const struct change *c, uint64_t lacks_through);
void hazard_free(struct hazard *hazard);

static inline uint64_t hazard_key_count(const struct hazard *hazard) {
    return hazard->deleted + hazard->overwritten + hazard->edited;
}

static inline struct author hazard_author(const struct hazard *hazard) {
    struct cursor in = cursor_over(buffer_slice(&hazard->author));
    return author_decode(&in);
}

/* These append printable text: "Deleted 3 keys and overwrote 40" or "FLUSHALL"; and who did it. */
void hazard_append_title(struct buffer *out, const struct hazard *hazard);
void hazard_append_author(struct buffer *out, const struct hazard *hazard);
