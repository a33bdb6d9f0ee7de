/* Who made the records of a log's frames, for a reader that may start or resume anywhere. */
#pragma once

#include "aof/reader.h"
#include "engine/core/roster.h"

/* Set `log`, but for its `from_lsn`, as for the reader of the frames; the rest starts as zeros. */
struct log_authors {
    struct fs *fs; /* borrowed */
    struct aof_reader_options log;
    struct roster roster;
    uint64_t sought_lsn; /* the last roster that it went back for */
};

/* Call for each frame, and then log_authors_next for each of its records. If the frame's roster
 * began in frames that were not given, it reads those: a few megabytes, and at most 64. Where they
 * are gone or damaged, the authors are unknown until the next roster. */
void log_authors_enter(struct log_authors *a, const struct aof_frame *frame);

/* Never NULL; good until the next call of either. */
static inline const struct author *log_authors_next(struct log_authors *a) {
    return roster_next(&a->roster);
}

void log_authors_free(struct log_authors *a);
