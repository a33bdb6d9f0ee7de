#include "engine/script/libraries.h"

#include <stdlib.h>

#include "base/data.h"
#include "engine/keyspace/disposal.h"
#include "engine/rdb/libraries.h"
#include "engine/rdb/rdb.h"
#include "engine/script/function.h"

enum { LEVEL_WARNING = 3 };

static struct slice name_of(const void *library) {
    return ((const struct library *)library)->name;
}

static const struct table_type library_table_type = {.key = name_of};

static struct library *library_new(struct libraries *l, struct slice code, struct buffer *refusal) {
    struct buffer name = {0};
    struct library *library = NULL;
    if (library_parse_name(code, &name, refusal)) {
        int64_t *account = data_charge_to(disposal_account(l->engine->disposal));
        library = data_alloc(sizeof *library + name.size + code.size);
        data_charge_to(account);
        uint8_t *text = (uint8_t *)(library + 1);
        *library = (struct library){.name = slice_make(text, name.size),
                                    .code = slice_make(text + name.size, code.size)};
        slice_copy(slice_copy(text, buffer_slice(&name)), code);
        link_init(&library->uncompiled);
    }
    buffer_free(&name);
    return library;
}

static void library_free(struct libraries *l, struct library *library) {
    library_drop_functions(l, library);
    link_remove(&library->uncompiled);
    int64_t *account = data_charge_to(disposal_account(l->engine->disposal));
    data_free(library);
    data_charge_to(account);
}

/* Sets. */

static void set_init(struct library_set *set, const struct engine *engine) {
    table_init(&set->by_name, &library_table_type, &engine->secret);
    table_init(&set->functions, &function_table_type, &engine->secret);
}

static void set_forget_all(struct library_set *set) {
    table_clear(&set->by_name, NULL);
    table_clear(&set->functions, NULL);
}

static void set_clear(struct libraries *l, struct library_set *set) {
    struct table_iterator it = {0};
    for (struct library *library; (library = table_next(&set->by_name, &it));)
        library_free(l, library);
    set_forget_all(set);
}

static bool set_delete(struct libraries *l, struct library_set *set, struct slice name) {
    struct library *library = table_take(&set->by_name, name, table_hash(&set->by_name, name));
    if (!library) return false;
    for (size_t i = 0; i < library_function_count(library); i++) {
        struct slice folded = library_function(library, i)->folded_name;
        table_take(&set->functions, folded, table_hash(&set->functions, folded));
    }
    library_free(l, library);
    return true;
}

static void set_add_functions(struct library_set *set, const struct library *library) {
    for (size_t i = 0; i < library_function_count(library); i++) {
        struct function *f = library_function(library, i);
        table_insert(&set->functions, f, table_hash(&set->functions, f->folded_name));
    }
}

static void set_put(struct libraries *l, struct library_set *set, struct library *library) {
    set_delete(l, set, library->name);
    table_insert(&set->by_name, library, table_hash(&set->by_name, library->name));
    set_add_functions(set, library);
}

/* Whether the names of the library's functions are free in `set`, once the libraries that it and
 * any `companions` replace have gone. */
static bool functions_fit(const struct library_set *set, const struct library *library,
                          const struct library_set *companions, struct buffer *refusal) {
    for (size_t i = 0; i < library_function_count(library); i++) {
        const struct function *f = library_function(library, i);
        const struct function *rival = table_get(&set->functions, f->folded_name);
        if (!rival || slice_equal(rival->library->name, library->name) ||
            (companions && table_get(&companions->by_name, rival->library->name)))
            continue;
        buffer_printf(refusal, "Function %s already exists", f->script.name);
        return false;
    }
    return true;
}

static const struct library *set_load(struct libraries *l, struct library_set *set,
                                      struct slice code, bool replace, struct buffer *refusal) {
    struct library *library = library_new(l, code, refusal);
    if (!library) return NULL;
    if (!replace && table_get(&set->by_name, library->name)) {
        buffer_printf(refusal, "Library '%.*s' already exists", SLICE_ARGS(library->name));
    } else if (library_compile(l, library, true, refusal) &&
               functions_fit(set, library, NULL, refusal)) {
        set_put(l, set, library);
        return library;
    }
    library_free(l, library);
    return NULL;
}

/* The engine's libraries. */

struct libraries *libraries_new(struct engine *engine) {
    struct libraries *l = mem_zalloc(sizeof *l);
    l->engine = engine;
    set_init(&l->set, engine);
    link_init(&l->uncompiled);
    return l;
}

void libraries_flush(struct libraries *l) {
    set_clear(l, &l->set);
    scripts_free(l->interpreter);
    l->interpreter = NULL;
}

void libraries_free(struct libraries *l) {
    libraries_flush(l);
    buffer_free(&l->folded_name);
    mem_free(l);
}

static int compare_names(const void *a, const void *b) {
    return slice_compare(name_of(*(const void *const *)a), name_of(*(const void *const *)b));
}

size_t libraries_list(const struct libraries *l, struct buffer *list) {
    struct table_iterator it = {0};
    for (const struct library *library; (library = libraries_next(l, &it));)
        *ARRAY_PUSH(list, const struct library *) = library;
    if (list->size)
        qsort(list->data, l->set.by_name.count, sizeof(struct library *), compare_names);
    return l->set.by_name.count;
}

void libraries_dump(const struct libraries *l, struct buffer *out) {
    struct buffer list = {0};
    size_t start = out->size, count = libraries_list(l, &list);
    for (size_t i = 0; i < count; i++)
        rdb_put_library(out, ARRAY_ITEMS(&list, const struct library *)[i]->code);
    rdb_seal(out, start, RDB_VERSION_PORTABLE);
    buffer_free(&list);
}

uint64_t libraries_digest(const struct libraries *l) {
    uint64_t sum = 0;
    struct table_iterator it = {0};
    for (const struct library *library; (library = libraries_next(l, &it));)
        sum += digest_bytes(0, library->code);
    return sum;
}

enum status libraries_store(struct libraries *l, struct slice code, struct error *err) {
    struct buffer refusal = {0};
    struct library *library = library_new(l, code, &refusal);
    buffer_free(&refusal);
    if (!library) return error_set(err, STATUS_DAMAGED, "its first line names no Lua library");
    set_put(l, &l->set, library);
    link_before(&l->uncompiled, &library->uncompiled);
    return STATUS_OK;
}

bool libraries_delete(struct libraries *l, struct slice name) {
    return set_delete(l, &l->set, name);
}

static void compile_stored(struct libraries *l, struct library_set *set, struct library *library) {
    struct buffer warning = {0};
    buffer_printf(&warning, "The library %.*s has no functions: ", SLICE_ARGS(library->name));
    if (library_compile(l, library, false, &warning) &&
        functions_fit(set, library, NULL, &warning)) {
        set_add_functions(set, library);
    } else {
        library_drop_functions(l, library);
        const struct engine_listener *listener = &l->engine->listener;
        if (listener->log) listener->log(listener->context, LEVEL_WARNING, buffer_slice(&warning));
    }
    buffer_free(&warning);
}

void libraries_compile(struct libraries *l) {
    while (UNLIKELY(!link_alone(&l->uncompiled))) {
        struct library *library = CONTAINER_OF(l->uncompiled.next, struct library, uncompiled);
        link_remove(&library->uncompiled);
        compile_stored(l, &l->set, library);
    }
}

struct function *libraries_find_function(struct libraries *l, struct slice name) {
    libraries_compile(l);
    buffer_reset(&l->folded_name, KIB);
    uint8_t *folded = buffer_extend(&l->folded_name, name.size);
    for (size_t i = 0; i < name.size; i++) folded[i] = ascii_lower(name.data[i]);
    return table_get(&l->set.functions, buffer_slice(&l->folded_name));
}

const struct library *libraries_load(struct libraries *l, struct slice code, bool replace,
                                     struct buffer *refusal) {
    libraries_compile(l);
    return set_load(l, &l->set, code, replace, refusal);
}

static bool can_join(const struct library_set *set, const struct library_set *incoming,
                     bool replace, struct buffer *refusal) {
    const struct library *library;
    for (struct table_iterator it = {0}; (library = table_next(&incoming->by_name, &it));) {
        if (replace || !table_get(&set->by_name, library->name)) continue;
        buffer_printf(refusal, "Library %.*s already exists", SLICE_ARGS(library->name));
        return false;
    }
    for (struct table_iterator it = {0}; (library = table_next(&incoming->by_name, &it));)
        if (!functions_fit(set, library, incoming, refusal)) return false;
    return true;
}

/* Deletes the libraries that have one of its functions, but for the one that it replaces. */
static void displace_rivals(struct libraries *l, const struct library *library,
                            struct buffer *names) {
    for (size_t i = 0; i < library_function_count(library); i++) {
        const struct function *rival =
            table_get(&l->set.functions, library_function(library, i)->folded_name);
        if (!rival || slice_equal(rival->library->name, library->name)) continue;
        buffer_append_sized(names, rival->library->name);
        set_delete(l, &l->set, rival->library->name);
    }
}

static void join(struct libraries *l, struct library_set *incoming, struct buffer *displaced) {
    struct library *library;
    for (struct table_iterator it = {0}; (library = table_next(&incoming->by_name, &it));)
        displace_rivals(l, library, displaced);
    for (struct table_iterator it = {0}; (library = table_next(&incoming->by_name, &it));)
        set_put(l, &l->set, library);
    set_forget_all(incoming);
}

static const struct library *set_store(struct libraries *l, struct library_set *set,
                                       struct slice code, struct buffer *refusal) {
    struct library *library = library_new(l, code, refusal);
    if (!library) return NULL;
    set_put(l, set, library);
    compile_stored(l, set, library);
    return library;
}

bool libraries_restore(struct libraries *l, struct restoration *r, struct buffer *refusal) {
    libraries_compile(l);
    struct library_set incoming;
    set_init(&incoming, l->engine);
    bool fits = true;
    for (struct cursor in = cursor_over(r->codes); in.left && fits;) {
        struct slice code = cursor_sized(&in);
        fits = r->is_recorded ? set_store(l, &incoming, code, refusal)
                              : set_load(l, &incoming, code, false, refusal);
    }
    if (fits && r->policy == LIBRARIES_FLUSH) set_clear(l, &l->set);
    fits = fits && can_join(&l->set, &incoming, r->policy == LIBRARIES_REPLACE, refusal);
    if (fits) join(l, &incoming, &r->displaced);
    set_clear(l, &incoming);
    return fits;
}

struct libraries_usage libraries_usage(struct libraries *l) {
    libraries_compile(l);
    struct libraries_usage usage = {.library_count = l->set.by_name.count,
                                    .function_count = l->set.functions.count,
                                    .interpreter_bytes = scripts_memory(l->interpreter)};
    struct table_iterator it = {0};
    for (const struct library *library; (library = libraries_next(l, &it));)
        usage.code_bytes += data_size(library);
    return usage;
}
