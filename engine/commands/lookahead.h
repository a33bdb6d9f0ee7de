/* Fetching the members of a set or the fields of a hash before they are needed. */
#pragma once

#include "engine/commands/command.h"
#include "engine/keyspace/hash_value.h"
#include "engine/keyspace/set_value.h"

/* The prefetch hook of commands that read the key's value at the member or field in argv[2]. */
bool lookahead_hook(struct prefetch *p);

#define LOOKAHEAD(type) .prefetch = lookahead_hook, .prefetch_type = type

static inline bool lookahead_is_table(const struct value *v) {
    return v->encoding == (v->type == TYPE_SET ? (int)SET_TABLE : (int)HASH_TABLE);
}

/* For a loop over `count` names that are `step` apart, to call before name number `i`. Now and
 * then it fetches the next several. */
static inline void lookahead(const struct value *v, const struct slice *names, size_t i,
                             size_t count, size_t step) {
    if (count > 1 && i % ITEM_TABLE_BATCH == 0 && lookahead_is_table(v))
        item_table_prefetch(v->object, names + i * step, MIN(count - i, (size_t)ITEM_TABLE_BATCH),
                            step);
}
