/* What the files of the interpreter share. A Lua error unwinds through C frames, so code that Lua
 * calls owns no memory: its buffers are here. */
#pragma once

#include <lauxlib.h>
#include <lua.h>
#include <math.h>

#include "base/real.h"
#include "engine/client/client.h"
#include "engine/script/heap.h"
#include "engine/script/scripts.h"

/* The script that is running. */
struct run {
    struct call *call; /* NULL if there is none */
    struct script *script;
    size_t key_count;
    int64_t began_us; /* on the steady clock */
    bool wrote;
    bool returned_error;
    const char *stop_error; /* once set, every instruction raises it */
};

struct scripts {
    struct engine *engine;
    lua_State *lua;
    struct script_heap heap;
    int globals, runner, error_handler; /* in Lua's registry */
    uint64_t random_state;              /* of math.random */

    /* The interpreter of function libraries has these, and no cache. */
    bool is_for_functions;
    int other_globals; /* in Lua's registry: those of loading, or while loading the usual ones */
    struct registration *registration; /* NULL unless a library is being loaded */

    struct table by_sha;
    struct link by_use; /* the least recently used first */
    size_t unpinned_count;

    struct run run;
    struct client client; /* on whose behalf redis.call runs commands */
    struct buffer arguments, text;
};

static inline struct scripts *scripts_of(lua_State *lua) {
    void *heap;
    lua_getallocf(lua, &heap);
    return CONTAINER_OF(heap, struct scripts, heap);
}

/* The value must be a string or a number, which becomes one. */
static inline struct slice lua_slice(lua_State *lua, int index) {
    size_t size;
    const char *text = lua_tolstring(lua, index, &size);
    return slice_make(text, size);
}

/* The same for an argument, which raises an error if it is neither. A NUL follows the bytes. */
static inline struct slice lua_check_slice(lua_State *lua, int argument) {
    size_t size;
    const char *text = luaL_checklstring(lua, argument, &size);
    return slice_make(text, size);
}

static inline void lua_push_slice(lua_State *lua, struct slice bytes) {
    lua_pushlstring(lua, bytes.size ? (const char *)bytes.data : "", bytes.size);
}

/* Pushes the float or double, of 4 or 8 bytes, that has these bits. */
static inline void lua_push_real_bits(lua_State *lua, uint64_t bits, size_t size) {
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    lua_pushnumber(lua, size == sizeof narrow ? narrow : double_from_bits(bits));
}

/* Pushes a table for `count` items, with the room that adding them one by one would leave. Once an
 * array has holes its length depends on that room, and scripts must see the same as in Redis. */
static inline void lua_push_array(lua_State *lua, size_t count) {
    size_t room = count <= 2 ? count : (size_t)2 << (63 - __builtin_clzll(count - 1));
    lua_createtable(lua, (int)MIN(room, (size_t)INT_MAX), 0);
}

/* Pushes a table of `functions`, which end with a NULL name. */
static inline void lua_push_library(lua_State *lua, const luaL_Reg *functions) {
    lua_newtable(lua);
    luaL_register(lua, NULL, functions);
}

static inline void lua_set_text(lua_State *lua, const char *name, const char *text) {
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, name);
}

/* Adds `size` unset bytes to `text`, or raises an error that names `what` is too big. */
static inline void *scripts_extend_text(struct scripts *s, lua_State *lua, size_t size,
                                        const char *what) {
    if (UNLIKELY(s->text.size + size > s->heap.limit / 2))
        luaL_error(lua, "the %s would be bigger than script-max-memory allows", what);
    return buffer_extend(&s->text, size);
}

struct scripts *scripts_new(struct engine *engine, bool is_for_functions);
int64_t scripts_steady_us(const struct scripts *s); /* Asks the host. TIME stands still. */
unsigned script_flag_named(struct slice name);      /* 0 if there is none */
void runner_supervise(struct scripts *s);           /* Sets the hook that stops a runaway. */
void sha1_text(struct slice bytes, char text[SHA_TEXT_SIZE + 1]);
/* These go around each call into Lua. The second drops its results and frees what is spare. */
void scripts_enter(struct scripts *s);
void scripts_leave(struct scripts *s);
/* Lets go of the last KEYS and ARGV, which a script may have filled with anything. */
void runner_forget_arguments(struct scripts *s);

enum { LUA_DIGITS = 14 }; /* that Lua prints of a number */
/* What printf makes of "%.*g", for up to LUA_DIGITS digits. */
struct slice rounded_text(struct double_text *room, double number, int digits);

/* All below are called in protected mode. */

int sandbox_open(lua_State *lua); /* Sets `globals`. */
int runner_open(lua_State *lua);  /* Sets `runner` and `error_handler`. */
/* Copies fields from the table on top to the one below it, and pops the first. */
void sandbox_copy_fields(lua_State *lua, const char *const *names);
/* Moves the table on top into the globals below it, as `redis` and `server`. */
void sandbox_add_redis(lua_State *lua);
/* Makes it an error to read a field that the table on top lacks. */
void sandbox_refuse_unknown_names(lua_State *lua);
/* Each pushes its table. */
int bit_library_open(lua_State *lua);
int cjson_library_open(lua_State *lua);
int cmsgpack_library_open(lua_State *lua);
int redis_library_open(lua_State *lua);
int struct_library_open(lua_State *lua);
/* Opens Lua's own libraries among the state's globals, and mends them. */
void stock_libraries_open(lua_State *lua);

/* Puts `function` in the place of `library.name`, which it can then call through call_stock. */
void replace_stock(lua_State *lua, const char *library, const char *name, lua_CFunction function);

/* In the caller's frame, so that errors name the function and the script's line. */
static inline int call_stock(lua_State *lua) {
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

/* Replaces the table on top with a view of it that scripts can read but not change. */
void make_read_only(lua_State *lua);
/* Teaches the stock functions that go around metatables about such views. */
void read_only_open(lua_State *lua);

/* Pushes `source` as a function that sees the scripts' globals, or pushes an error and fails. */
MUST_USE bool chunk_compile(lua_State *lua, struct slice source, const char *name);
int chunk_load(lua_State *lua);       /* the `load` of scripts */
int chunk_loadstring(lua_State *lua); /* their `loadstring` */

/* Pushes the next reply of `in` as a Lua value. */
void convert_reply_to_lua(lua_State *lua, struct cursor *in);
/* Replies with the value on top of the stack, and pops it. */
void convert_lua_to_reply(lua_State *lua, struct reply *reply);
/* Pushes {err = message}. */
void push_error_table(lua_State *lua, struct slice message);
static inline int raise_error(lua_State *lua, const char *message) {
    push_error_table(lua, slice_of(message));
    return lua_error(lua);
}

/* For the error table at the top: INFO counts an error once, though a script may pass it on. */
void mark_error_counted(lua_State *lua);
bool error_is_counted(lua_State *lua);
/* Whether the table at the top has a field `name` of this Lua type. If so, pushes it. */
bool push_field_of_type(lua_State *lua, const char *name, int type);
