/* What the files of the interpreter share. A Lua error unwinds through C frames, so code that Lua
 * calls owns no memory: its buffers are here. */
#pragma once

#include <lauxlib.h>
#include <lua.h>
#include <math.h>

#include "engine/client/client.h"
#include "engine/script/scripts.h"

enum script_flag {
    SCRIPT_DECLARES_FLAGS = 1 << 0, /* has a "#!lua" line */
    SCRIPT_NO_WRITES = 1 << 1,
    SCRIPT_ALLOW_OOM = 1 << 2,
};

struct script {
    struct link by_use; /* unless it is pinned */
    char sha[SHA_TEXT_SIZE + 1];
    int function; /* in Lua's registry */
    unsigned flags;
    bool is_one_line;
};

/* The script that is running. */
struct run {
    struct call *call; /* NULL if there is none */
    struct script *script;
    size_t key_count;
    int64_t began_us;
    uintptr_t stack_start; /* of the C stack, as the script began */
    unsigned check_count;
    bool read_only, wrote;
    bool returned_error;
    const char *stop_error; /* once set, every instruction raises it */
    int failed_line;        /* 0 if unknown */
};

struct scripts {
    struct engine *engine;
    lua_State *lua;
    size_t lua_bytes;
    /* Only in protected mode: elsewhere LuaJIT ends the process if it is refused memory. */
    bool memory_is_limited, met_limit;
    int globals, runner, error_handler; /* in Lua's registry */

    struct table by_sha;
    struct link by_use; /* the least recently used first */
    size_t unpinned_count;

    struct run run;
    struct client client; /* on whose behalf redis.call runs commands */
    struct buffer arguments, text;
};

static inline struct scripts *scripts_of(lua_State *lua) {
    void *scripts;
    lua_getallocf(lua, &scripts);
    return scripts;
}

/* The value must be a string or a number, which becomes one. */
static inline struct slice lua_slice(lua_State *lua, int index) {
    size_t size;
    const char *text = lua_tolstring(lua, index, &size);
    return slice_make(text, size);
}

static inline void lua_push_slice(lua_State *lua, struct slice bytes) {
    lua_pushlstring(lua, bytes.size ? (const char *)bytes.data : "", bytes.size);
}

/* Pushes the float or double, of 4 or 8 bytes, that has these bits. */
static inline void lua_push_real_bits(lua_State *lua, uint64_t bits, size_t size) {
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    double number = size == sizeof narrow ? narrow : double_from_bits(bits);
    /* LuaJIT keeps its other types in the bits of a NaN. */
    lua_pushnumber(lua, isnan(number) ? NAN : number);
}

/* Adds `size` unset bytes to `text`, or raises an error that names `what` is too big. */
void *scripts_extend_text(lua_State *lua, size_t size, const char *what);

void sha1_text(struct slice bytes, char text[SHA_TEXT_SIZE + 1]);
/* The same program, in a form that LuaJIT reads as Lua 5.1 would. It may lie in `scratch`. */
struct slice drop_unknown_escapes(struct slice source, struct buffer *scratch);
/* After a call in protected mode: drops its results, lifts the limit and frees what is spare. */
void scripts_tidy(struct scripts *s);

/* These are called in protected mode. */
int sandbox_open(lua_State *lua); /* Sets `globals`. */
int runner_open(lua_State *lua);  /* Sets `runner` and `error_handler`. */
int redis_library_open(lua_State *lua);
int cjson_library_open(lua_State *lua);
int struct_library_open(lua_State *lua);
int cmsgpack_library_open(lua_State *lua);

/* Pushes the next reply of `in` as a Lua value. */
void convert_reply_to_lua(lua_State *lua, struct cursor *in);
/* Replies with the value on top of the stack, and pops it. */
void convert_lua_to_reply(lua_State *lua, struct reply *reply);
/* Pushes {err = message}. */
void push_error_table(lua_State *lua, struct slice message);
/* For the error table at the top: INFO counts an error once, though a script may pass it on. */
void mark_error_counted(lua_State *lua);
bool error_is_counted(lua_State *lua);
/* Whether the table at the top has a field `name` of this Lua type. If so, pushes it. */
bool push_field_of_type(lua_State *lua, const char *name, int type);
