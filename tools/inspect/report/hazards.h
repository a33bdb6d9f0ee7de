/* A log's hazards: the latest flushes and swaps, and the largest incidents. */
#pragma once

#include "tools/inspect/report/bursts.h"
#include "tools/inspect/source/source.h"

enum { WIPES_KEPT = 100 };

struct hazards {
    struct buffer wipes; /* of struct hazard, in the order of the log */
    uint64_t wipe_count; /* kept or not */
    struct bursts bursts;

    uint64_t last_lsn;
    uint64_t lacks_through;
    uint32_t highest_db;
};

/* For a source whose log is yet to be read. It may read the oldest checkpoint. */
void hazards_begin(struct hazards *h, struct source *source);
void hazards_add(struct hazards *h, const struct change *c, const struct footprint *f);
/* `is_cut_short` if the data goes on past the last command that was added. */
void hazards_finish(struct hazards *h, bool is_cut_short);
void hazards_free(struct hazards *h);
