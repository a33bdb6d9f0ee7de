/* The `cjson` table of scripts: lua-cjson, with a limit on what `encode` may make. That library
 * writes outside Lua's memory, with sizes that overflow at 2 GiB, and a table that holds another
 * twice doubles at each level. */
#include "engine/script/interpreter.h"

int luaopen_cjson(lua_State *lua); /* The library installs no header. */

enum { DEPTH_MAX = 1000, VALUE_SIZE = 16, ESCAPE_SIZE = 6, STACK_PER_LEVEL = 5 };

/* The library's `encode` runs in the frame of ours, so that its errors name the script's line. So
 * ours has that function's one upvalue first, and then these two of the library's functions. */
#define PLAIN_ENCODE lua_upvalueindex(2)
#define ENCODE_SPARSE_ARRAY lua_upvalueindex(3)

static void spend(lua_State *lua, double *room, double size) {
    *room -= size;
    if (*room < 0) luaL_error(lua, "the JSON would be bigger than script-max-memory allows");
}

/* cjson fills an array's holes with nulls, unless it is sparser than its settings allow. */
static bool would_fill_holes(lua_State *lua, double count, double highest) {
    lua_pushvalue(lua, ENCODE_SPARSE_ARRAY);
    lua_call(lua, 0, 3);
    double ratio = lua_tonumber(lua, -2), safe = lua_tonumber(lua, -1);
    lua_pop(lua, 3);
    return ratio == 0 || highest <= MAX(count * ratio, safe);
}

static void spend_on_table(lua_State *lua, double *room, int depth);

/* Spends the most that the value on top of the stack can take, and returns its type. */
static int spend_on_value(lua_State *lua, double *room, int depth) {
    int type = lua_type(lua, -1);
    size_t text_size = type == LUA_TSTRING ? lua_objlen(lua, -1) : 0;
    spend(lua, room, (double)(VALUE_SIZE + ESCAPE_SIZE * text_size));
    if (type == LUA_TTABLE) spend_on_table(lua, room, depth);
    return type;
}

static void spend_on_table(lua_State *lua, double *room, int depth) {
    if (depth > DEPTH_MAX) luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);
    luaL_checkstack(lua, STACK_PER_LEVEL, NULL);
    double count = 0, highest = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); count++) {
        spend_on_value(lua, room, depth + 1);
        lua_pop(lua, 1);
        if (spend_on_value(lua, room, depth + 1) == LUA_TNUMBER)
            highest = fmax(highest, lua_tonumber(lua, -1));
    }
    if (highest > count && would_fill_holes(lua, count, highest))
        spend(lua, room, highest * sizeof "null");
}

static int encode(lua_State *lua) {
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    size_t most = (size_t)scripts_of(lua)->engine->settings.script_max_memory / 2;
    double room = (double)MIN(most, GIB / 2);
    spend_on_value(lua, &room, 1);
    return lua_tocfunction(lua, PLAIN_ENCODE)(lua);
}

int cjson_library_open(lua_State *lua) {
    luaopen_cjson(lua);
    lua_pushnil(lua);
    lua_setfield(lua, -2, "new"); /* It would give an `encode` with no limit. */
    lua_getfield(lua, -1, "encode_keep_buffer");
    lua_pushboolean(lua, false);
    lua_call(lua, 1, 0);
    lua_getfield(lua, -1, "encode");
    if (lua_getupvalue(lua, -1, 2) || !lua_getupvalue(lua, -1, 1))
        return luaL_error(lua, "this lua-cjson is of an unknown make");
    lua_insert(lua, -2);
    lua_getfield(lua, -3, "encode_sparse_array");
    lua_pushcclosure(lua, encode, 3);
    lua_setfield(lua, -2, "encode");
    return 1;
}
