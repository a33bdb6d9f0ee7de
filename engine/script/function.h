/* From a library's code to its functions. */
#pragma once

#include "engine/script/libraries.h"
#include "engine/script/scripts.h"

struct function {
    struct script script;
    const struct library *library;
    struct slice folded_name; /* in lower case */
    struct slice description; /* `data` is NULL if it has none */
    int anchor;               /* in Lua's registry, since all this is in Lua's memory */
};

extern const struct table_type function_table_type; /* by folded name */

/* Appends the name that a library's first line gives it, as in "#!lua name=tools". */
MUST_USE bool library_parse_name(struct slice code, struct buffer *name, struct buffer *refusal);

/* Runs the library's code, which registers its functions. After a failure it has none. With
 * `is_new`, the code has only the time and memory that a client's may take. */
MUST_USE bool library_compile(struct libraries *l, struct library *library, bool is_new,
                              struct buffer *refusal);
void library_drop_functions(struct libraries *l, struct library *library);

static inline size_t library_function_count(const struct library *library) {
    return ARRAY_COUNT(&library->functions, struct function *);
}

static inline struct function *library_function(const struct library *library, size_t index) {
    return ARRAY_ITEMS(&library->functions, struct function *)[index];
}
