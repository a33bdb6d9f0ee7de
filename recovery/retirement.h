/* Removes the files that recovery/retention.h lets go, and says what is left. It may run on any
 * thread beside the log's writer, and a crash may stop it anywhere. */
#pragma once

#include "recovery/retention.h"

/* How far back the data can be rebuilt, and what that takes on the disk. */
struct reach {
    uint64_t oldest_lsn;             /* from which the log is unbroken */
    int64_t oldest_ms;               /* a time as of which the data is known; 0 if there is none */
    int64_t first_unsaved_ms;        /* of the first write after the newest checkpoint, or 0 */
    uint64_t log_bytes;              /* before the newest checkpoint */
    uint64_t base_count, base_bytes; /* of the checkpoints before it */
    uint64_t flushes_apart;          /* stretches before `oldest_lsn` that stay for a flush */
    bool has_plain_history;          /* without a flush */
    bool has_loose_files;            /* history or spares, which a lack of room can take */
};

struct retirement {
    struct fs *fs;
    struct folder_id folder;
    uint64_t newest_lsn; /* of the newest durable checkpoint; 0 if there is none */
    bool is_fresh;       /* That was verified just now, and has made a spare of another. */
    struct retention rules;

    /* The outcome, which starts as zeros. */
    struct reach reach;
    int64_t next_expiry_ms;
    uint64_t freed_bytes;
    bool dropped_spare;
    bool failed, warned;
    bool folder_sync_failed; /* so nothing more that is written there can be trusted */
    struct error warning;    /* of a bad checkpoint, or of why old files had to stay */
};

/* Before recovery is left to depend on an older checkpoint than it did, or on fewer, the oldest of
 * those is verified. A bad one is set aside. */
void retirement_run(struct retirement *r);
/* Only finds `reach`. */
void retirement_survey(struct retirement *r);
