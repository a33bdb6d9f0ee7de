/* What a script can see. It gets no files, os, debug, FFI, bytecode or environments, and cannot
 * leave anything behind: the globals and the libraries are empty tables that read through to the
 * real ones, and the few functions that would go around that are guarded. */
#include <lualib.h>

#include "engine/script/interpreter.h"

/* Runs with the full standard library, and returns the globals of scripts. */
static const char builder[] =
    "local libraries, is_stopping, seed = ...\n"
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
    "               tonumber tostring type unpack _VERSION]]):gmatch('%S+') do\n"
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
    /* A handler of the error that stops a script would run unsupervised. */
    "function G.xpcall(f, handler, ...)\n"
    "  return xpcall(f, function(e) return is_stopping() and e or handler(e) end, ...)\n"
    "end\n"
    /* So would a chain of coroutines with no Lua function in it. */
    "local wrap = coroutine.wrap\n"
    "function coroutine.wrap(f) return wrap(function(...) return f(...) end) end\n"
    "string.dump, table.move = nil\n"
    "table.insert = guarded(table.insert)\n"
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

static int is_stopping(lua_State *lua) {
    lua_pushboolean(lua, scripts_of(lua)->run.stop_error != NULL);
    return 1;
}

static void open_library(lua_State *lua, lua_CFunction open, int results) {
    lua_pushcfunction(lua, open);
    lua_call(lua, 0, results);
}

int sandbox_open(lua_State *lua) {
    static const lua_CFunction standard[] = {luaopen_base, luaopen_table, luaopen_string,
                                             luaopen_math, luaopen_bit};
    static const luaL_Reg added[] = {{"redis", redis_library_open},
                                     {"cjson", cjson_library_open},
                                     {"cmsgpack", cmsgpack_library_open},
                                     {"struct", struct_library_open}};
    struct scripts *s = scripts_of(lua);
    for (size_t i = 0; i < COUNT_OF(standard); i++) open_library(lua, standard[i], 0);
    if (luaL_loadbuffer(lua, builder, sizeof builder - 1, "=sandbox")) return lua_error(lua);
    lua_newtable(lua);
    for (size_t i = 0; i < COUNT_OF(added); i++) {
        open_library(lua, added[i].func, 1);
        lua_setfield(lua, -2, added[i].name);
    }
    lua_pushcfunction(lua, is_stopping);
    lua_pushinteger(lua, (uint32_t)random_next(&s->engine->random));
    lua_call(lua, 3, 1);
    s->globals = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}
