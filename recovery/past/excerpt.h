/* Some keys as they were at a point of a folder's history, and from there on, record by record.
 *
 * It loads only the keys that are needed (needs.h) from the last checkpoint before the point, and
 * runs only the records that write them. So its memory follows those keys, and not the data.
 * Nothing expires in it but by a logged delete.
 *
 *     excerpt_init(&e, folder, &globs);
 *     needs_want_name(&e.needs, SLICE("user:42"));
 *     if (excerpt_reach(&e, lsn, lsn, err) == STATUS_OK) entry = excerpt_find(&e, 0, name); */
#pragma once

#include "engine/keyspace/entry.h"
#include "recovery/past/needs.h"
#include "recovery/past/walk.h"

struct excerpt {
    const struct recovery *folder;
    struct hash_secret secret;
    struct needs needs;

    struct engine *engine; /* It may have keys that were not wanted, whose values may be wrong. */
    struct replay *replay;
    struct walk walk; /* with authors */
    uint64_t last_lsn, place;
};

/* Borrows the folder, which has been surveyed, and the globs of needs_init. The struct must then
 * stay where it is. */
void excerpt_init(struct excerpt *e, const struct recovery *folder, const struct buffer *globs);
void excerpt_free(struct excerpt *e);

/* Gives the wanted keys their values after the unit `lsn`, ready to go on through `last_lsn`.
 * STATUS_INVALID if the history does not reach that far back, or has a gap on the way. */
MUST_USE enum status excerpt_reach(struct excerpt *e, uint64_t lsn, uint64_t last_lsn,
                                   struct error *err);
/* Moves `walk` to the next record, or returns STATUS_NOT_FOUND after `last_lsn`. Follow each with
 * excerpt_apply. `writes_wanted_key` may be false in any case; if true, it spares a look-up. */
MUST_USE enum status excerpt_next(struct excerpt *e, struct error *err);
MUST_USE enum status excerpt_apply(struct excerpt *e, bool writes_wanted_key, struct error *err);

/* A wanted key, or NULL if it does not exist. Good until the next record is applied. */
const struct entry *excerpt_find(const struct excerpt *e, uint32_t db, struct slice name);
