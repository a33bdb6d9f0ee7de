/* The only way into Lua's compiler, which in 5.1.5 trusts its input too far. */
#include "engine/script/interpreter.h"

/* The lexer counts the = of a long bracket in an int, which it doubles (CVE-2025-46819). */
#define BRACKET_LEVEL_MAX MIB

static bool has_huge_bracket(struct slice source) {
    if (source.size <= BRACKET_LEVEL_MAX) return false;
    size_t bracket = 0; /* the size of the "[===" or "]===" that ends here */
    for (size_t i = 0; i < source.size && bracket <= BRACKET_LEVEL_MAX; i++) {
        uint8_t c = source.data[i];
        bracket = c == '[' || c == ']' ? 1 : bracket && c == '=' ? bracket + 1 : 0;
    }
    return bracket > BRACKET_LEVEL_MAX;
}

/* Lua knows bytecode by its first byte, and crafted bytecode can reach any memory. So it is given
 * a space first, and reads the rest as text. */
struct reader {
    struct slice next, last;
};

static const char *read_piece(lua_State *lua, void *context, size_t *size) {
    (void)lua;
    struct reader *r = context;
    struct slice piece = r->next;
    *r = (struct reader){.next = r->last};
    *size = piece.size;
    return (const char *)piece.data;
}

bool chunk_compile(lua_State *lua, struct slice source, const char *name) {
    if (has_huge_bracket(source)) {
        lua_pushliteral(lua, "long bracket with too many '='");
        return false;
    }
    /* The parser does not at first keep its name from the collector (CVE-2025-49844). Equal strings
     * are one object, so this does. */
    lua_pushstring(lua, name);
    struct reader reader = {SLICE(" "), source};
    bool compiled = lua_load(lua, read_piece, &reader, name) == 0;
    lua_remove(lua, -2);
    if (!compiled) return false;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, scripts_of(lua)->globals);
    lua_setfenv(lua, -2);
    return true;
}

static int return_nil_and_error(lua_State *lua) {
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

int chunk_loadstring(lua_State *lua) {
    struct slice source = lua_check_slice(lua, 1);
    const char *name = luaL_optstring(lua, 2, (const char *)source.data);
    return chunk_compile(lua, source, name) ? 1 : return_nil_and_error(lua);
}

/* Returns all that the function in argument 1 gives, up to a nil or an empty string. */
static int join_pieces(lua_State *lua) {
    luaL_Buffer source;
    luaL_buffinit(lua, &source);
    for (;;) {
        lua_pushvalue(lua, 1);
        lua_call(lua, 0, 1);
        if (lua_isnil(lua, -1)) break;
        if (!lua_isstring(lua, -1)) luaL_error(lua, "reader function must return a string");
        if (lua_slice(lua, -1).size == 0) break;
        luaL_addvalue(&source);
    }
    lua_pop(lua, 1);
    luaL_pushresult(&source);
    return 1;
}

/* The source is read to its end first, so that no script runs in the middle of the parser. */
int chunk_load(lua_State *lua) {
    const char *name = luaL_optstring(lua, 2, "=(load)");
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_pushcfunction(lua, join_pieces);
    lua_pushvalue(lua, 1);
    bool compiled = lua_pcall(lua, 1, 1, 0) == 0 && chunk_compile(lua, lua_slice(lua, -1), name);
    return compiled ? 1 : return_nil_and_error(lua);
}
