/* Which keys a partial replay must hold, and for how long, so that the wanted ones come out right.
 *
 * A wanted key may be made from others, and those from others again. With `c` wanted:
 *
 *   1  SET a 1        a is needed through record 2, since b is made from it,
 *   2  RENAME a b     and b through record 3.
 *   3  COPY b c
 *   4  INCR b         This one can be left out.
 *
 * A name is needed in every database at once, so that a swap cannot bring in a key that was not
 * followed. A record's *place* is its number in the replay, from 1; the checkpoint's is 0. */
#pragma once

#include "engine/struct/table.h"
#include "recovery/recover.h"

enum { NEEDS_DB_LIMIT = 1 << 16 }; /* the most that `databases` can be */

struct needs {
    struct table names;
    const struct buffer *globs; /* of struct slice; with none, every name */
    bool has_all_dbs;           /* all keys are needed that the globs match */
    struct buffer db_places;    /* of uint64_t: or a database's are, at places below this */
    uint32_t db_count;          /* that the traced records use */
};

/* Borrows both. */
void needs_init(struct needs *n, const struct hash_secret *secret, const struct buffer *globs);
void needs_free(struct needs *n);

void needs_want_name(struct needs *n, struct slice name);
/* These two want the keys that the globs match. */
void needs_want_db(struct needs *n, uint32_t db);
void needs_want_all_dbs(struct needs *n);

/* Adds what the wanted keys are made from by the units after `base_lsn`, through `last_lsn`. */
MUST_USE enum status needs_trace(struct needs *n, const struct recovery *folder, uint64_t base_lsn,
                                 uint64_t last_lsn, struct error *err);

bool needs_key(const struct needs *n, uint32_t db, struct slice name, uint64_t place);
/* Whether the keys of `db` that are needed at first are just those with the names below. */
bool needs_only_names(const struct needs *n, uint32_t db);
/* Gives each once. Start the iterator from all zeros. */
MUST_USE bool needs_next_name(const struct needs *n, struct table_iterator *it, struct slice *name);
