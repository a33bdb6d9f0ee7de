#include "engine/script/function.h"

#include <assert.h>

#include "base/alloc.h"
#include "base/words.h"
#include "engine/script/interpreter.h"

enum { LOAD_TIME_MAX_US = 500000, INSTRUCTIONS_PER_CHECK = 100000 };
/* Stored code is not timed, or a slow machine could lose a library. This many checks are more than
 * new code can reach in its time, and stop only what came from a damaged or foreign file. */
enum { LOAD_CHECKS_MAX = 10000 };
#define STORED_CODE_MEMORY GIB /* at least, whatever `script-max-memory` is by now */

#define BAD_NAME_ERROR                                                                             \
    "Library names can only contain letters, numbers, or underscores(_) and must be at least one " \
    "character long"

/* The library that is being compiled. */
struct registration {
    struct library *library;
    struct table functions;
    bool is_timed;
    int64_t began_us;
    unsigned checks;
    const char *stage; /* for an error */
};

static struct slice folded_name_of(const void *function) {
    return ((const struct function *)function)->folded_name;
}

const struct table_type function_table_type = {.key = folded_name_of};

static bool is_name(struct slice name) {
    for (size_t i = 0; i < name.size; i++) {
        uint8_t c = ascii_lower(name.data[i]);
        if (!(c >= 'a' && c <= 'z') && !(c >= '0' && c <= '9') && c != '_') return false;
    }
    return name.size > 0;
}

/* The first line. */

static bool refuse(struct buffer *refusal, const char *text) {
    buffer_append(refusal, slice_of(text));
    return false;
}

static bool find_name(const struct slice *words, size_t count, struct buffer *name,
                      struct buffer *refusal) {
    const struct slice *given = NULL;
    for (const struct slice *word = words + 1; word < words + count; word++) {
        if (!slice_is(slice_prefix(*word, 5), "name=")) {
            buffer_printf(refusal, "Invalid metadata value given: %.*s", SLICE_ARGS(*word));
            return false;
        }
        if (given)
            return refuse(refusal,
                          "Invalid metadata value, name argument was given multiple times");
        given = word;
    }
    if (!given) return refuse(refusal, "Library name was not given");
    if (!is_name(slice_after(*given, 5))) return refuse(refusal, BAD_NAME_ERROR);
    struct slice language = slice_after(words[0], 2);
    if (!slice_is(language, "lua")) {
        buffer_printf(refusal, "Engine '%.*s' not found", SLICE_ARGS(language));
        return false;
    }
    buffer_append(name, slice_after(*given, 5));
    return true;
}

static struct slice first_line(struct slice code) {
    const uint8_t *end = memchr(code.data, '\n', code.size);
    return slice_prefix(code, end ? (size_t)(end - code.data) : code.size);
}

bool library_parse_name(struct slice code, struct buffer *name, struct buffer *refusal) {
    if (!slice_equal(slice_prefix(code, 2), SLICE("#!")))
        return refuse(refusal, "Missing library metadata");
    struct slice line = first_line(code);
    struct buffer room = {0}, words = {0};
    bool found;
    if (line.size < code.size && !memchr(line.data, 0, line.size) &&
        words_split(line, buffer_extend(&room, line.size), &words))
        found = find_name(ARRAY_ITEMS(&words, struct slice), ARRAY_COUNT(&words, struct slice),
                          name, refusal);
    else
        found = refuse(refusal, "Invalid library metadata");
    buffer_free(&room);
    buffer_free(&words);
    return found;
}

/* redis.register_function. */

/* Where its arguments are on the stack, once they have been put in order. */
enum { NAME_AT = 1, CALLBACK_AT, DESCRIPTION_AT, TABLE_AT };

/* From the table on top. Returns false if one is unknown. */
static bool read_flags(lua_State *lua, unsigned *flags) {
    for (int i = 1;; i++) {
        lua_rawgeti(lua, -1, i);
        bool is_end = lua_isnil(lua, -1);
        unsigned flag = lua_isstring(lua, -1) ? script_flag_named(lua_slice(lua, -1)) : 0;
        lua_pop(lua, 1);
        if (!flag) return is_end;
        *flags |= flag;
    }
}

/* Takes the value on top as the argument `key`. These return an error, or NULL. */
static const char *read_named_argument(lua_State *lua, struct slice key, unsigned *flags) {
    if (slice_is(key, "function_name")) {
        if (!lua_isstring(lua, -1))
            return "ERR function_name argument given to redis.register_function must be a string";
        lua_replace(lua, NAME_AT);
    } else if (slice_is(key, "description")) {
        if (!lua_isstring(lua, -1))
            return "ERR description argument given to redis.register_function must be a string";
        lua_replace(lua, DESCRIPTION_AT);
    } else if (slice_is(key, "callback")) {
        if (!lua_isfunction(lua, -1))
            return "ERR callback argument given to redis.register_function must be a function";
        lua_replace(lua, CALLBACK_AT);
    } else if (slice_is(key, "flags")) {
        if (!lua_istable(lua, -1))
            return "ERR flags argument to redis.register_function must be a table representing "
                   "function flags";
        if (!read_flags(lua, flags)) return "ERR unknown flag given";
        lua_pop(lua, 1);
    } else {
        return "ERR unknown argument given to redis.register_function";
    }
    return NULL;
}

static const char *read_named_arguments(lua_State *lua, unsigned *flags) {
    if (!lua_istable(lua, 1))
        return "ERR calling redis.register_function with a single argument is only applicable to "
               "Lua table (representing named arguments).";
    while (lua_gettop(lua) < TABLE_AT) {
        lua_pushnil(lua);
        lua_insert(lua, 1);
    }
    for (lua_pushnil(lua); lua_next(lua, TABLE_AT);) {
        if (!lua_isstring(lua, -2))
            return "ERR named argument key given to redis.register_function is not a string";
        const char *error = read_named_argument(lua, lua_slice(lua, -2), flags);
        if (error) return error;
    }
    if (lua_isnil(lua, NAME_AT))
        return "ERR redis.register_function must get a function name argument";
    if (lua_isnil(lua, CALLBACK_AT))
        return "ERR redis.register_function must get a callback argument";
    return NULL;
}

static const char *read_arguments(lua_State *lua, unsigned *flags) {
    if (lua_gettop(lua) == 1) return read_named_arguments(lua, flags);
    if (lua_gettop(lua) != 2) return "ERR wrong number of arguments to redis.register_function";
    if (!lua_isstring(lua, NAME_AT))
        return "ERR first argument to redis.register_function must be a string";
    if (!lua_isfunction(lua, CALLBACK_AT))
        return "ERR second argument to redis.register_function must be a function";
    lua_settop(lua, DESCRIPTION_AT);
    return NULL;
}

/* A function and its texts are one block of Lua's, so they count towards its limit and an error
 * cannot leak them. */
static struct function *push_function(lua_State *lua, struct slice name) {
    bool is_described = !lua_isnil(lua, DESCRIPTION_AT);
    struct slice description = is_described ? lua_slice(lua, DESCRIPTION_AT) : SLICE("");
    struct function *f = lua_newuserdata(lua, sizeof *f + 2 * name.size + 1 + description.size);
    uint8_t *folded = (uint8_t *)(f + 1), *text = folded + name.size;
    *f = (struct function){.script.name = (const char *)text,
                           .folded_name = slice_make(folded, name.size)};
    for (size_t i = 0; i < name.size; i++) folded[i] = ascii_lower(name.data[i]);
    text = slice_copy(text, name);
    *text++ = '\0';
    slice_copy(text, description);
    if (is_described) f->description = slice_make(text, description.size);
    return f;
}

static int register_function(lua_State *lua) {
    struct registration *r = scripts_of(lua)->registration;
    if (!r)
        return raise_error(
            lua, "ERR redis.register_function can only be called on FUNCTION LOAD command");
    unsigned flags = SCRIPT_DECLARES_FLAGS;
    const char *error = read_arguments(lua, &flags);
    if (error) return raise_error(lua, error);
    if (!is_name(lua_slice(lua, NAME_AT))) return raise_error(lua, "ERR " BAD_NAME_ERROR);
    struct function *f = push_function(lua, lua_slice(lua, NAME_AT));
    uint64_t hash = table_hash(&r->functions, f->folded_name);
    if (table_find(&r->functions, f->folded_name, hash, NULL))
        return raise_error(lua, "ERR Function already exists in the library");
    f->library = r->library;
    f->script.flags = flags;
    f->script.interpreter = scripts_of(lua);
    f->script.function = LUA_NOREF;
    f->anchor = luaL_ref(lua, LUA_REGISTRYINDEX);
    *ARRAY_PUSH(&r->library->functions, struct function *) = f;
    table_insert(&r->functions, f, hash);
    lua_pushvalue(lua, CALLBACK_AT);
    f->script.function = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

void library_drop_functions(struct libraries *l, struct library *library) {
    for (size_t i = 0; i < library_function_count(library); i++) {
        const struct function *f = library_function(library, i);
        luaL_unref(l->interpreter->lua, LUA_REGISTRYINDEX, f->script.function);
        luaL_unref(l->interpreter->lua, LUA_REGISTRYINDEX, f->anchor);
    }
    if (library_function_count(library))
        script_heap_note_release(&l->interpreter->heap,
                                 (size_t)l->engine->settings.script_max_memory);
    buffer_free(&library->functions);
}

/* Loading. */

/* Makes the globals that code sees while it is loaded: `redis`, with little in it. */
static int open_loading_globals(lua_State *lua) {
    static const char *const shared[] = {
        "log",         "LOG_DEBUG",     "LOG_VERBOSE",       "LOG_NOTICE",
        "LOG_WARNING", "REDIS_VERSION", "REDIS_VERSION_NUM", NULL};
    lua_newtable(lua);
    lua_push_library(lua, (const luaL_Reg[]){{"register_function", register_function}, {0}});
    redis_library_open(lua);
    sandbox_copy_fields(lua, shared);
    sandbox_refuse_unknown_names(lua);
    sandbox_add_redis(lua);
    sandbox_refuse_unknown_names(lua);
    scripts_of(lua)->other_globals = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

/* Functions keep the view of the globals that their code had, so what lies behind it changes. */
static void swap_globals(struct scripts *s) {
    lua_State *lua = s->lua;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, s->globals);
    lua_getmetatable(lua, -1);
    lua_getfield(lua, -1, "__index");
    lua_rawgeti(lua, LUA_REGISTRYINDEX, s->other_globals);
    lua_setfield(lua, -3, "__index");
    lua_rawseti(lua, LUA_REGISTRYINDEX, s->other_globals);
    lua_pop(lua, 2);
}

static void limit_loading(lua_State *lua, lua_Debug *where) {
    (void)where;
    struct scripts *s = scripts_of(lua);
    struct registration *r = s->registration;
    script_heap_keep_room(&s->heap, lua);
    if (++r->checks > LOAD_CHECKS_MAX ||
        (r->is_timed && scripts_steady_us(s) - r->began_us > LOAD_TIME_MAX_US))
        raise_error(lua, "ERR FUNCTION LOAD timeout");
}

static int run_code(lua_State *lua) {
    struct registration *r = scripts_of(lua)->registration;
    struct slice code = r->library->code;
    r->stage = "Error compiling function: ";
    if (!chunk_compile(lua, slice_after(code, first_line(code).size), "@user_function"))
        return lua_error(lua);
    r->stage = "Error registering functions: ERR ";
    lua_call(lua, 0, 0);
    return 0;
}

static void describe_failure(lua_State *lua, int lua_status, const char *stage,
                             struct buffer *refusal) {
    buffer_append(refusal, slice_of(stage));
    if (lua_status == LUA_ERRMEM)
        refuse(refusal, "the library needs more than script-max-memory");
    else if (lua_istable(lua, -1) && push_field_of_type(lua, "err", LUA_TSTRING))
        buffer_append(refusal, slice_after(lua_slice(lua, -1), strlen("ERR ")));
    else
        buffer_append(refusal, lua_slice(lua, -1));
}

static struct scripts *open_interpreter(struct engine *engine) {
    struct scripts *s = scripts_new(engine, true);
    bool opened = lua_cpcall(s->lua, open_loading_globals, NULL) == 0;
    assert(opened);
    return s;
}

bool library_compile(struct libraries *l, struct library *library, bool is_new,
                     struct buffer *refusal) {
    if (!l->interpreter) l->interpreter = open_interpreter(l->engine);
    struct scripts *s = l->interpreter;
    struct registration r = {.library = library, .is_timed = is_new, .stage = ""};
    if (is_new) r.began_us = scripts_steady_us(s);
    table_init(&r.functions, &function_table_type, &l->engine->secret);
    s->registration = &r;
    swap_globals(s);
    lua_sethook(s->lua, limit_loading, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
    scripts_enter(s);
    if (!is_new) s->heap.limit = MAX(s->heap.limit, s->heap.bytes + STORED_CODE_MEMORY);
    int lua_status = lua_cpcall(s->lua, run_code, NULL);
    s->heap.limit = SIZE_MAX;
    if (lua_status != 0) {
        describe_failure(s->lua, lua_status, r.stage, refusal);
        library_drop_functions(l, library);
    } else if (r.functions.count == 0) {
        refuse(refusal, "No functions registered");
    }
    runner_supervise(s);
    swap_globals(s);
    scripts_leave(s);
    s->registration = NULL;
    table_clear(&r.functions, NULL);
    return library_function_count(library) > 0;
}
