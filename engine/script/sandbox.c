/* What a script can see. It gets no files, debug library or environments, and can leave nothing
 * behind for the next: the globals, the libraries and the metatable of strings are read-only, and
 * it cannot give the other basic types one (CVE-2025-46818). */
#include "engine/script/interpreter.h"

static int refuse_unknown_global(lua_State *lua) {
    const char *name = lua_isstring(lua, 2) ? lua_tostring(lua, 2) : luaL_typename(lua, 2);
    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'", name);
}

void sandbox_refuse_unknown_names(lua_State *lua) {
    lua_push_library(lua, (const luaL_Reg[]){{"__index", refuse_unknown_global}, {NULL, NULL}});
    lua_setmetatable(lua, -2);
}

void sandbox_copy_fields(lua_State *lua, const char *const *names) {
    for (; *names; names++) {
        lua_getfield(lua, -1, *names);
        lua_setfield(lua, -3, *names);
    }
    lua_pop(lua, 1);
}

/* Moves the table on top into the globals, which are below it. */
static void add_library(lua_State *lua, const char *name) {
    make_read_only(lua);
    lua_setfield(lua, -2, name);
}

void sandbox_add_redis(lua_State *lua) {
    add_library(lua, "redis");
    lua_getfield(lua, -1, "redis");
    lua_setfield(lua, -2, "server"); /* Valkey's name for it */
}

static void add_stock(lua_State *lua) {
    static const char *const basics[] = {
        "_VERSION", "assert",       "collectgarbage", "error",    "gcinfo", "getmetatable",
        "ipairs",   "load",         "loadstring",     "next",     "pairs",  "pcall",
        "rawequal", "rawget",       "rawset",         "select",   "type",   "unpack",
        "xpcall",   "setmetatable", "tonumber",       "tostring", NULL};
    static const char *const whole_libraries[] = {"coroutine", "math", "string", "table"};
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    sandbox_copy_fields(lua, basics);
    for (size_t i = 0; i < COUNT_OF(whole_libraries); i++) {
        lua_getglobal(lua, whole_libraries[i]);
        add_library(lua, whole_libraries[i]);
    }
    lua_newtable(lua);
    lua_getglobal(lua, "os");
    sandbox_copy_fields(lua, (const char *const[]){"clock", NULL});
    add_library(lua, "os");
}

static void add_own_libraries(lua_State *lua) {
    static const luaL_Reg libraries[] = {{"bit", bit_library_open},
                                         {"cjson", cjson_library_open},
                                         {"cmsgpack", cmsgpack_library_open},
                                         {"struct", struct_library_open}};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        libraries[i].func(lua);
        add_library(lua, libraries[i].name);
    }
    redis_library_open(lua);
    sandbox_add_redis(lua);
}

/* getmetatable('') gives a read-only likeness. The globals are on top. */
static void hide_string_metatable(lua_State *lua) {
    lua_pushliteral(lua, "");
    lua_getmetatable(lua, -1);
    lua_newtable(lua);
    lua_getfield(lua, -4, "string");
    lua_setfield(lua, -2, "__index");
    make_read_only(lua);
    lua_setfield(lua, -2, "__metatable");
    lua_pop(lua, 2);
}

/* getmetatable(_G) gives a read-only table too, as in Redis. The view is on top. */
static void hide_globals_metatable(lua_State *lua) {
    lua_getmetatable(lua, -1);
    lua_newtable(lua);
    make_read_only(lua);
    lua_setfield(lua, -2, "__metatable");
    lua_pop(lua, 1);
}

int sandbox_open(lua_State *lua) {
    stock_libraries_open(lua);
    read_only_open(lua);

    lua_newtable(lua);
    add_stock(lua);
    add_own_libraries(lua);
    hide_string_metatable(lua);
    sandbox_refuse_unknown_names(lua);

    lua_pushvalue(lua, -1);
    make_read_only(lua);
    hide_globals_metatable(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -3, "_G");
    scripts_of(lua)->globals = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}
