/* `dump --resp`: runs the history in a model, and has a mirror send the selected keys.
 *
 * Without --since, the keys are sent by value once the model has reached --until or the log's end,
 * and later changes follow. With it, only the changes from there on are sent.
 *
 * The values of just some keys of a folder come from an excerpt, and the model then stays empty.
 *
 * Of a folder's history it reads only the part from the last checkpoint before the point, and the
 * recent part, for the names of the keys that the server has now. */
#pragma once

#include "tools/inspect/resp/mirror.h"

struct rebuild;

/* Whether the source has all that a model needs: a lone segment, for one, does not. */
bool rebuild_is_possible(const struct source *source);

/* Borrows all three. */
struct rebuild *rebuild_new(struct inspection *in, struct printer *printer,
                            const struct selection *selection);
void rebuild_free(struct rebuild *r); /* Accepts NULL. */

/* These two report what goes wrong, and return whether to go on with the log's next change. */
MUST_USE bool rebuild_start(struct rebuild *r);
MUST_USE bool rebuild_take(struct rebuild *r, const struct change *c);
/* At the log's end: reports changes that were asked for, but that only a checkpoint has. */
void rebuild_end(struct rebuild *r);
