/* What a script can see. It gets no files, os, debug, FFI, bytecode or environments, and cannot
 * leave anything behind: the globals and the libraries are empty tables that read through to the
 * real ones, and the few functions that would go around that are guarded. */
#include <lualib.h>

#include "engine/script/interpreter.h"

int luaopen_cjson(lua_State *lua); /* The library installs no header. */

enum { JSON_DEPTH_MAX = 1000, JSON_VALUE_SIZE = 16 };

/* Runs with the full standard library, and returns the globals of scripts. */
static const char builder[] =
    "local libraries, check_json_size, seed = ...\n"
    "local G, behind = {}, {}\n"
    "local function refuse() error('Attempt to modify a readonly table', 2) end\n"
    "local function read_only(t)\n"
    "  local front = setmetatable({}, {__index = t, __newindex = refuse, __metatable = false})\n"
    "  behind[front] = t\n"
    "  return front\n"
    "end\n"
    "local function guarded(write)\n"
    "  return function(t, ...)\n"
    "    if behind[t] then error('Attempt to modify a readonly table', 2) end\n"
    "    return write(t, ...)\n"
    "  end\n"
    "end\n"
    "local globals = read_only(G)\n"
    "for name in ([[assert error gcinfo getmetatable ipairs next rawequal select setmetatable\n"
    "               tonumber tostring type unpack xpcall _VERSION]]):gmatch('%S+') do\n"
    "  G[name] = _G[name]\n"
    "end\n"
    "G._G = globals\n"
    "G.rawset = guarded(rawset)\n"
    "function G.rawget(t, key) return rawget(behind[t] or t, key) end\n"
    "local function copy(t) local c = {} for k, v in next, t do c[k] = v end return c end\n"
    "function G.pairs(t) return pairs(behind[t] and copy(behind[t]) or t) end\n"
    "function G.load(source, name) return load(source, name, 't', globals) end\n"
    "G.loadstring = G.load\n"
    "function G.collectgarbage(what)\n"
    "  assert(not what or what == 'collect' or what == 'count' or what == 'step',\n"
    "         'scripts cannot set the collector')\n"
    "  return collectgarbage(what)\n"
    "end\n"
    /* An error from redis.call is a table, and is caught as its text. */
    "local function caught(ok, ...)\n"
    "  local err = not ok and type((...)) == 'table' and rawget((...), 'err')\n"
    "  if type(err) == 'string' then return false, err end\n"
    "  return ok, ...\n"
    "end\n"
    "function G.pcall(...) return caught(pcall(...)) end\n"
    "string.dump, table.move, libraries.cjson.new = nil\n"
    "table.insert = guarded(table.insert)\n"
    "local encode = libraries.cjson.encode\n"
    "function libraries.cjson.encode(...) check_json_size(...) return encode(...) end\n"
    "libraries.cjson.encode_keep_buffer(false)\n"
    "math.mod, string.gfind = math.fmod, string.gmatch\n"
    "math.randomseed(seed)\n"
    "getmetatable('').__metatable = false\n"
    "for name in ('bit coroutine math string table'):gmatch('%S+') do libraries[name] = _G[name] "
    "end\n"
    "for name, library in pairs(libraries) do G[name] = read_only(library) end\n"
    "setmetatable(G, {__index = function(_, name)\n"
    "  error(\"Script attempted to access nonexistent global variable '\" .. tostring(name) .. "
    "\"'\", 2)\n"
    "end})\n"
    "return globals\n";

/* Takes the size of the value on top of the stack off `room`, until that is negative. */
static void spend_json_size(lua_State *lua, int64_t *room, int depth) {
    int type = lua_type(lua, -1);
    *room -= JSON_VALUE_SIZE + (type == LUA_TSTRING ? (int64_t)lua_objlen(lua, -1) : 0);
    if (type != LUA_TTABLE) return;
    if (depth > JSON_DEPTH_MAX) luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);
    luaL_checkstack(lua, 3, NULL);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        spend_json_size(lua, room, depth + 1);
        lua_pop(lua, 1);
        if (lua_type(lua, -1) == LUA_TSTRING) *room -= (int64_t)lua_objlen(lua, -1);
        if (*room < 0) luaL_error(lua, "the JSON would be bigger than script-max-memory allows");
    }
}

/* cjson writes outside Lua's memory, and a table that holds another twice doubles at each level. */
static int check_json_size(lua_State *lua) {
    int64_t room = scripts_of(lua)->engine->settings.script_max_memory / 2;
    lua_settop(lua, 1);
    spend_json_size(lua, &room, 1);
    return 0;
}

static void open_library(lua_State *lua, lua_CFunction open, int results) {
    lua_pushcfunction(lua, open);
    lua_call(lua, 0, results);
}

int sandbox_open(lua_State *lua) {
    static const lua_CFunction standard[] = {luaopen_base, luaopen_table, luaopen_string,
                                             luaopen_math, luaopen_bit};
    static const luaL_Reg added[] = {{"redis", redis_library_open},
                                     {"cjson", luaopen_cjson},
                                     {"cmsgpack", cmsgpack_library_open}};
    struct scripts *s = scripts_of(lua);
    for (size_t i = 0; i < COUNT_OF(standard); i++) open_library(lua, standard[i], 0);
    if (luaL_loadbuffer(lua, builder, sizeof builder - 1, "=sandbox")) return lua_error(lua);
    lua_newtable(lua);
    for (size_t i = 0; i < COUNT_OF(added); i++) {
        open_library(lua, added[i].func, 1);
        lua_setfield(lua, -2, added[i].name);
    }
    lua_pushcfunction(lua, check_json_size);
    lua_pushinteger(lua, (uint32_t)random_next(&s->engine->random));
    lua_call(lua, 3, 1);
    s->globals = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}
