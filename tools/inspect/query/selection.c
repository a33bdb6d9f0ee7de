#include "tools/inspect/query/selection.h"

#include "base/glob.h"

void selection_free(struct selection *s) {
    buffer_free(&s->globs);
    buffer_free(&s->dbs);
}

bool selection_has_db(const struct selection *s, uint32_t db) {
    for (size_t i = 0; i < ARRAY_COUNT(&s->dbs, uint64_t); i++)
        if (ARRAY_ITEMS(&s->dbs, uint64_t)[i] == db) return true;
    return s->dbs.size == 0;
}

bool selection_has_name(const struct selection *s, struct slice name) {
    return s->globs.size ? globs_accept(&s->globs, name) : !s->has_no_keys;
}
