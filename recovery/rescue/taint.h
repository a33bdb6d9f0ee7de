/* Which keys may be wrong once some LSNs are lost. Strictly, any key may be that has not been
 * overwritten whole since. The damaged bytes often still show which keys those really are. */
#pragma once

#include "recovery/footprint.h"
#include "recovery/key_set.h"
#include "recovery/rescue/history.h"

struct taint {
    const struct engine *engine;
    bool active;                /* something has been lost, and no FLUSHALL has followed */
    struct key_set sure;        /* overwritten or deleted since the last loss */
    struct key_set named;       /* by damaged bytes, which nothing verifies, and not sure */
    struct footprint footprint; /* of the record at hand */
};

/* Borrows the engine, whose secret and commands it uses. */
void taint_init(struct taint *taint, const struct engine *engine);
void taint_free(struct taint *taint);

/* Call these in the order of the log. `gap` is NULL for a loss from a checkpoint. */
void taint_note_loss(struct taint *taint, struct fs *fs, const struct log_gap *gap);
void taint_note_record(struct taint *taint, const struct record *record);

/* Both append to an array of struct db_key, in order. The first gives the named keys, whether they
 * exist or not; the second every key of the engine that is not sure. */
void taint_list_named(const struct taint *taint, struct buffer *keys);
void taint_list_unsure(struct taint *taint, struct buffer *keys);
