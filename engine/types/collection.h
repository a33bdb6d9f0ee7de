/* What sets, sorted sets and hashes share: each is one block of bytes while small, and then an
 * item_table. */
#pragma once

#include "engine/struct/item_table.h"
#include "engine/struct/listpack.h"
#include "engine/types/value.h"

/* Whether `added` more bytes keep a listpack well within what its header can describe. */
static inline bool collection_has_room(const struct listpack *lp, size_t added) {
    return listpack_size(lp) + added <= GIB;
}

/* listpack_splice, on a value whose object is a listpack. */
void collection_splice(struct value *v, size_t at, size_t removed, const struct element *added,
                       size_t count);

/* The `save` of a value whose object is one block, and of one whose object is a table. */
bool collection_save_block(const struct value *v, struct buffer *out);
bool collection_save_table(const struct value *v, struct save_cursor *at, size_t budget,
                           struct buffer *out);
struct version *collection_freeze_table(const struct value *v, const struct save_cursor *at);

/* A copy of the listpack that fills the untrusted `in`, or NULL unless it is one or more rows of
 * `stride` elements, each starting with a different one. */
struct listpack *collection_load_listpack(struct cursor *in, size_t stride,
                                          const struct value_env *env);
/* The `load` of a table, once the first chunk's encoding has been read. */
MUST_USE bool collection_load_table(struct value *v, const struct item_type *type,
                                    struct cursor *in, size_t size_hint,
                                    const struct value_env *env);
