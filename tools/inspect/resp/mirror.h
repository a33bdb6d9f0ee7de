/* Writes the requests that make the selected keys of another server, the target, equal to those of
 * a model, and that touch no other key.
 *
 * A logged command is sent as it is only where it must do the same on the target. Otherwise the
 * keys that it wrote are sent by value, as RESTORE or DEL. With `a` selected and `b` not:
 *
 *   INCR a               as it is
 *   LMOVE b a LEFT LEFT  RESTORE a, since the command would pop the target's `b`
 *   FLUSHALL             DEL a
 *   PERSIST a            RESTORE a if its deadline was near, since the target's clock runs and `a`
 *                        may be gone by the time that the request arrives */
#pragma once

#include "tools/inspect/output/printer.h"
#include "tools/inspect/query/inspection.h"
#include "tools/inspect/query/selection.h"
#include "tools/inspect/resp/model.h"

/* Fill in the first fields, which are borrowed, and leave the rest zero. */
struct mirror {
    struct inspection *in;
    struct printer *printer;
    const struct selection *selection;
    struct model *model;

    uint64_t overdue_count; /* keys that were sent as DEL because their deadline has passed */
    struct buffer payload;
};

void mirror_free(struct mirror *m);

/* Sends every selected key of the model, and a DEL for each of `names` that it lacks. */
void mirror_send_all(struct mirror *m, const struct key_set *names);
/* Applies a change to the model, failing as model_apply does, and sends what it did. */
MUST_USE enum status mirror_apply(struct mirror *m, const struct change *c,
                                  const struct footprint *f, struct error *err);
