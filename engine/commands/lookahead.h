/* Fetching the members of a set or the fields of a hash before they are needed. */
#pragma once

#include "engine/call/command.h"
#include "engine/types/hash_value.h"
#include "engine/types/set_value.h"

/* Starts fetching both ends of a value that is one block. */
void lookahead_block(const struct value *v);
/* A step of a prefetch hook that reaches the member or field `name`. */
bool lookahead_step(struct prefetch *p, struct slice name);
/* The hook of commands that read all of a small value, or the member or field in argv[2]. */
bool lookahead_hook(struct prefetch *p);

#define LOOKAHEAD(type) .prefetch = lookahead_hook, .prefetch_type = type

static inline bool lookahead_is_table(const struct value *v) {
    return v->encoding == (v->type == TYPE_SET ? (int)SET_TABLE : (int)HASH_TABLE);
}

/* item_table_look_ahead, for a set or hash in any encoding. */
static inline void lookahead(const struct value *v, const struct slice *names, size_t i,
                             size_t count, size_t step) {
    if (lookahead_is_table(v)) item_table_look_ahead(v->object, names, i, count, step);
}
