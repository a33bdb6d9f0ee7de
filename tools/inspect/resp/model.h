/* The data of a source, rebuilt in the source's engine one command at a time. Nothing expires in
 * it but by a logged DEL. */
#pragma once

#include "engine/client/client.h"
#include "engine/keyspace/entry.h"
#include "recovery/key_set.h"
#include "tools/inspect/source/source.h"

struct model {
    struct source *source;
    const struct engine *engine; /* whose keys it gives: the source's, unless another is put here */
    struct client client;
};

/* The struct must then stay where it is. */
void model_init(struct model *m, struct source *source);
void model_destroy(struct model *m);

void model_clear(struct model *m);
/* Adds the key of a checkpoint that the source is visiting. */
MUST_USE enum status model_add_stored(struct model *m, const struct stored_key *key,
                                      struct error *err);
/* STATUS_INVALID, saying why, if the command cannot be run or fails. */
MUST_USE enum status model_apply(struct model *m, const struct change *c, struct error *err);

/* NULL if there is no such key. Good until the model changes. */
const struct entry *model_find(const struct model *m, struct db_key key);
/* The keys of one database; NULL if the model has no such database. */
const struct table *model_entries(const struct model *m, uint32_t db);
