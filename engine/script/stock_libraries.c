/* Lua's own libraries, with stand-ins for the functions that are unsafe in 5.1.5, that Redis has
 * changed, or that scripts call often and can be quicker. */
#include <lualib.h>

#include "engine/script/interpreter.h"

enum {
    /* The matcher recurses for each repeat and capture, with no limit. This takes under 1 MB. */
    PATTERN_DEPTH_MAX = 5000,
    RANDOM_BITS = 48,
};

/* Errors */

/* An error from redis.call is a table, and is caught as its text. */
static int pcall(lua_State *lua) {
    luaL_checkany(lua, 1);
    bool failed = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0) != 0;
    if (failed && lua_istable(lua, 1) && push_field_of_type(lua, "err", LUA_TSTRING))
        lua_replace(lua, 1);
    lua_pushboolean(lua, !failed);
    lua_insert(lua, 1);
    return lua_gettop(lua);
}

/* The error that stops a script is raised in a hook, where a handler would run unsupervised. */
static int handle_unless_stopping(lua_State *lua) {
    if (scripts_of(lua)->run.stop_error) return 1;
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, 1, 1);
    return 1;
}

static int xpcall(lua_State *lua) {
    if (lua_isfunction(lua, 2)) {
        lua_settop(lua, 2);
        lua_pushcclosure(lua, handle_unless_stopping, 1);
    }
    return call_stock(lua);
}

/* Limits */

/* The stock function counts its results in an int, which overflows (CVE-2025-46817). */
static int unpack(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    int64_t first = luaL_optint(lua, 2, 1);
    int64_t last = lua_isnoneornil(lua, 3) ? (int)lua_objlen(lua, 1) : luaL_checkint(lua, 3);
    int64_t count = MAX(last - first + 1, 0);
    if (count > LUAI_MAXCSTACK || !lua_checkstack(lua, (int)count))
        return luaL_error(lua, "too many results to unpack");
    for (int64_t i = first; i <= last; i++) lua_rawgeti(lua, 1, (int)i);
    return (int)count;
}

static int match_unless_too_deep(lua_State *lua) {
    if (UNLIKELY(lua_objlen(lua, 2) > PATTERN_DEPTH_MAX) && lua_isstring(lua, 2)) {
        struct slice pattern = lua_slice(lua, 2);
        size_t depth = 0;
        for (size_t i = 0; i < pattern.size; i += pattern.data[i] == '%' ? 2 : 1)
            depth += strchr("?*+-()", pattern.data[i]) != NULL;
        if (depth > PATTERN_DEPTH_MAX) return luaL_error(lua, "pattern too complex");
    }
    return call_stock(lua);
}

static int find(lua_State *lua) {
    bool is_plain = lua_toboolean(lua, 4);
    return is_plain ? call_stock(lua) : match_unless_too_deep(lua);
}

/* What a script sets lasts until it ends. */
static int collectgarbage(lua_State *lua) {
    const char *option = luaL_optstring(lua, 1, "collect");
    if (strcmp(option, "stop") == 0 || strncmp(option, "set", 3) == 0)
        scripts_of(lua)->heap.needs_settling = true;
    return call_stock(lua);
}

/* Coroutines. Lua ends the process when it is refused memory for one that is not running, as when
 * `resume` makes room for its arguments. So that room is made here, with the limit lifted. */

static int resume(lua_State *lua) {
    struct script_heap *heap = &scripts_of(lua)->heap;
    lua_State *coroutine = lua_tothread(lua, 1);
    size_t limit = heap->limit;
    if (heap->bytes > limit) return luaL_error(lua, "not enough memory");
    heap->limit = SIZE_MAX;
    if (coroutine) lua_checkstack(coroutine, lua_gettop(lua));
    heap->limit = limit;
    return call_stock(lua);
}

/* Its upvalues are the stock `resume` and the coroutine. */
static int resume_wrapped(lua_State *lua) {
    lua_pushvalue(lua, lua_upvalueindex(2));
    lua_insert(lua, 1);
    int count = resume(lua);
    if (lua_toboolean(lua, -count)) return count - 1;
    if (lua_isstring(lua, -1)) {
        luaL_where(lua, 1);
        lua_insert(lua, -2);
        lua_concat(lua, 2);
    }
    return lua_error(lua);
}

/* Its upvalues are the stock `create` and `resume`. */
static int wrap(lua_State *lua) {
    call_stock(lua);
    lua_pushvalue(lua, lua_upvalueindex(2));
    lua_insert(lua, -2);
    lua_pushcclosure(lua, resume_wrapped, 2);
    return 1;
}

static void guard_coroutines(lua_State *lua) {
    lua_getglobal(lua, "coroutine");
    lua_getfield(lua, -1, "create");
    lua_getfield(lua, -2, "resume");
    lua_pushcclosure(lua, wrap, 2);
    lua_setfield(lua, -2, "wrap");
    lua_pop(lua, 1);
    replace_stock(lua, "coroutine", "resume", resume);
}

/* Lua makes these strings outside protected mode. If they exist already, that cannot fail. */
static void keep_error_texts(lua_State *lua) {
    lua_pushliteral(lua, "C stack overflow");
    luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_pushliteral(lua, "error in error handling");
    luaL_ref(lua, LUA_REGISTRYINDEX);
}

/* Numbers as text, mostly without printf and strtod */

static int tostring(lua_State *lua) {
    if (lua_type(lua, 1) != LUA_TNUMBER) return call_stock(lua);
    struct double_text room;
    lua_push_slice(lua, rounded_text(&room, lua_tonumber(lua, 1), LUA_DIGITS));
    return 1;
}

static int tonumber(lua_State *lua) {
    double number;
    if (lua_gettop(lua) != 1 || lua_type(lua, 1) != LUA_TSTRING ||
        !parse_double(lua_slice(lua, 1), &number))
        return call_stock(lua);
    lua_pushnumber(lua, number);
    return 1;
}

/* Random numbers. Lua's come from rand(), which belongs to the host. These are lrand48's, so a seed
 * gives the sequence that it gives in Redis. */

static double random_fraction(struct scripts *s) {
    s->random_state = (s->random_state * 0x5deece66d + 0xb) & (((uint64_t)1 << RANDOM_BITS) - 1);
    return (double)((s->random_state >> (RANDOM_BITS - 31)) % INT32_MAX) / INT32_MAX;
}

static int math_random(lua_State *lua) {
    double number = random_fraction(scripts_of(lua));
    int count = lua_gettop(lua);
    if (count > 2) return luaL_error(lua, "wrong number of arguments");
    if (count > 0) {
        double least = count == 2 ? luaL_checkint(lua, 1) : 1, most = luaL_checkint(lua, count);
        luaL_argcheck(lua, least <= most, count, "interval is empty");
        number = floor(number * (most - least + 1)) + least;
    }
    lua_pushnumber(lua, number);
    return 1;
}

static int math_randomseed(lua_State *lua) {
    scripts_of(lua)->random_state = (uint64_t)(uint32_t)luaL_checkint(lua, 1) << 16 | 0x330e;
    return 0;
}

void replace_stock(lua_State *lua, const char *library, const char *name, lua_CFunction function) {
    lua_getglobal(lua, library);
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, function, 1);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
}

void stock_libraries_open(lua_State *lua) {
    static const lua_CFunction openers[] = {luaopen_base, luaopen_math, luaopen_os, luaopen_string,
                                            luaopen_table};
    static const struct {
        const char *library, *name;
        lua_CFunction function;
    } stand_ins[] = {
        {"_G", "collectgarbage", collectgarbage},
        {"_G", "load", chunk_load},
        {"_G", "loadstring", chunk_loadstring},
        {"_G", "pcall", pcall},
        {"_G", "tonumber", tonumber},
        {"_G", "tostring", tostring},
        {"_G", "unpack", unpack},
        {"_G", "xpcall", xpcall},
        {"math", "random", math_random},
        {"math", "randomseed", math_randomseed},
        {"string", "find", find},
        {"string", "gfind", match_unless_too_deep},
        {"string", "gmatch", match_unless_too_deep},
        {"string", "gsub", match_unless_too_deep},
        {"string", "match", match_unless_too_deep},
    };
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        lua_pushcfunction(lua, openers[i]);
        lua_call(lua, 0, 0);
    }
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        replace_stock(lua, stand_ins[i].library, stand_ins[i].name, stand_ins[i].function);
    guard_coroutines(lua);
    keep_error_texts(lua);
    lua_getglobal(lua, "string");
    lua_pushnil(lua);
    lua_setfield(lua, -2, "dump"); /* Nothing could load what it makes. */
    lua_pop(lua, 1);
}
