/* Read-only tables, which stock Lua does not have. A view is an empty table whose metatable reads
 * through to the real one and refuses writes. Scripts never get hold of a real one, or of a view's
 * metatable. */
#include "engine/script/interpreter.h"

static int refuse_write(lua_State *lua) {
    return luaL_error(lua, "Attempt to modify a readonly table");
}

/* In the metatable of a view, this index has the mark that no script can make. */
enum { MARK_INDEX = 1 };

void make_read_only(lua_State *lua) {
    lua_newtable(lua);
    lua_insert(lua, -2);
    lua_createtable(lua, 1, 4);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, refuse_write);
    lua_setfield(lua, -2, "__newindex");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
    lua_pushlightuserdata(lua, scripts_of(lua));
    lua_rawseti(lua, -2, MARK_INDEX);
    lua_setmetatable(lua, -2);
}

static bool first_argument_is_view(lua_State *lua) {
    if (LIKELY(!lua_getmetatable(lua, 1))) return false;
    lua_rawgeti(lua, -1, MARK_INDEX);
    bool is_view = lua_touserdata(lua, -1) == scripts_of(lua);
    lua_pop(lua, 2);
    return is_view;
}

static int write_unless_view(lua_State *lua) {
    if (!first_argument_is_view(lua)) return call_stock(lua);
    lua_pushliteral(lua, "Attempt to modify a readonly table"); /* with no line, as in Redis */
    return lua_error(lua);
}

/* For a function that does not give its first argument away. */
static int read_through_view(lua_State *lua) {
    if (first_argument_is_view(lua)) {
        luaL_getmetafield(lua, 1, "__index");
        lua_replace(lua, 1);
    }
    return call_stock(lua);
}

/* Its upvalues are the stock `next`, and the one that reads through views. */
static int pairs(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_pushvalue(lua, lua_upvalueindex(first_argument_is_view(lua) ? 2 : 1));
    lua_pushvalue(lua, 1);
    lua_pushnil(lua);
    return 3;
}

void read_only_open(lua_State *lua) {
    lua_getglobal(lua, "next");
    replace_stock(lua, "_G", "next", read_through_view);
    lua_getglobal(lua, "next");
    lua_pushcclosure(lua, pairs, 2);
    lua_setglobal(lua, "pairs");
    replace_stock(lua, "_G", "rawget", read_through_view);
    replace_stock(lua, "table", "foreach", read_through_view);
    replace_stock(lua, "_G", "rawset", write_unless_view);
    replace_stock(lua, "_G", "setmetatable", write_unless_view);
    replace_stock(lua, "table", "insert", write_unless_view);
}
