/* Function libraries: Lua code that is stored like data, and whose functions FCALL runs.
 *
 * Only a library's name and code are durable. Recovery stores them without running any Lua, and
 * they are compiled when a function is first asked for. That gives the same functions every time,
 * since code that is being loaded can see neither the data, the time nor chance. Libraries have an
 * interpreter of their own, which SCRIPT FLUSH leaves alone. */
#pragma once

#include "base/error.h"
#include "engine/core/state.h"
#include "engine/struct/table.h"

struct library {
    struct slice name, code; /* which follow the struct */
    struct buffer functions; /* of struct function *, as they were registered */
    struct link uncompiled;  /* in the list of that name, until it is compiled */
};

/* Libraries whose names differ, and whose functions' names differ in more than letter case. */
struct library_set {
    struct table by_name;
    struct table functions; /* by name in lower case */
};

struct libraries {
    struct engine *engine;
    struct library_set set;
    struct link uncompiled;
    struct scripts *interpreter; /* NULL until there is something to compile */
    uint64_t lsn;                /* of the last change: their slot, as in core/visibility.h */
    struct buffer folded_name;
};

struct libraries *libraries_new(struct engine *engine);
void libraries_free(struct libraries *l);

static inline const struct library *libraries_next(const struct libraries *l,
                                                   struct table_iterator *it) {
    return table_next(&l->set.by_name, it);
}

/* Fills an empty array of const struct library *, in order of name. Returns how many there are. */
size_t libraries_list(const struct libraries *l, struct buffer *list);
void libraries_dump(const struct libraries *l, struct buffer *out); /* as FUNCTION DUMP gives it */
uint64_t libraries_digest(const struct libraries *l);               /* 0 if there are none */

/* Adds or replaces a library that was found good before. Only its first line is checked. */
MUST_USE enum status libraries_store(struct libraries *l, struct slice code, struct error *err);
bool libraries_delete(struct libraries *l, struct slice name); /* Returns whether it was there. */
void libraries_flush(struct libraries *l);

/* Compiles those that were only stored. One that fails stays, without functions, and the listener
 * hears why. */
void libraries_compile(struct libraries *l);
/* In any letter case. NULL if there is none. */
struct function *libraries_find_function(struct libraries *l, struct slice name);

/* What to do about the libraries that are there. */
enum library_policy { LIBRARIES_APPEND, LIBRARIES_REPLACE, LIBRARIES_FLUSH };

struct restoration {
    struct slice codes; /* a run of sized bytes */
    enum library_policy policy;
    bool is_recorded; /* The codes were found good before, and are taken as stored ones are. */
    /* After a success, for the caller to free: the sized names of the replaced libraries that have
     * lost a function to another. */
    struct buffer displaced;
};

/* These two compile new code, and change nothing if they fail. They then append Redis's error to
 * `refusal`, and the first returns NULL. */
const struct library *libraries_load(struct libraries *l, struct slice code, bool replace,
                                     struct buffer *refusal);
MUST_USE bool libraries_restore(struct libraries *l, struct restoration *r, struct buffer *refusal);

struct libraries_usage {
    size_t library_count, function_count;
    size_t code_bytes;        /* which count as data */
    size_t interpreter_bytes; /* which do not */
};

struct libraries_usage libraries_usage(struct libraries *l);
