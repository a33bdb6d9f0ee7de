/* Lists. `object` is a struct quicklist, and `encoding` is always 0: the quicklist knows its own
 * form, which is reported as "quicklist" with a spine and as "listpack" without.
 *
 * A saved list's first chunk starts with a byte that is 1 if it has a spine, and otherwise 0. The
 * rest of it, and each later chunk, is one or more nodes from head to tail. A node is a varint size
 * and that many bytes: 1 to 65535 elements, uncompressed, as element.h describes them. */
#pragma once

#include "engine/struct/quicklist.h"
#include "engine/types/value.h"

static inline struct value list_new(void) {
    return (struct value){.object = quicklist_new(), .type = TYPE_LIST};
}

static inline struct quicklist_limits list_limits(const struct value_env *env) {
    return (struct quicklist_limits){.node_size = env->settings->list_max_listpack_size,
                                     .compress_depth = (size_t)env->settings->list_compress_depth};
}

static inline size_t list_count(const struct value *list) {
    return quicklist_count(list->object);
}

/* The quicklist's edits, on a value. */
void list_push(struct value *list, enum list_end end, const struct slice *texts, size_t count,
               const struct value_env *env);
void list_drop(struct value *list, enum list_end end, size_t count, const struct value_env *env);
void list_rotate(struct value *list, enum list_end from, enum list_end to,
                 const struct value_env *env);
void list_expect(struct value *list, struct slice text, const struct value_env *env);
void list_insert(struct value *list, size_t pivot, enum list_end side, struct slice text,
                 const struct value_env *env);
void list_replace(struct value *list, size_t index, struct slice text, const struct value_env *env);
size_t list_remove(struct value *list, enum list_end from, struct slice text, size_t most,
                   const struct value_env *env);
