/* Between replies and Lua values, by Redis's rules. */
#include <assert.h>

#include "engine/client/reply_reader.h"
#include "engine/script/interpreter.h"

enum { NESTING_MAX = 1000, STACK_PER_LEVEL = 6 };

/* Replaces the value on top with {name = value}. */
static void wrap(lua_State *lua, const char *name) {
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, name);
}

static void push_wrapped_text(lua_State *lua, const char *name, struct slice text) {
    lua_push_slice(lua, text);
    wrap(lua, name);
}

void push_error_table(lua_State *lua, struct slice message) {
    push_wrapped_text(lua, "err", message);
}

#define COUNTED_FIELD "ignore_error_stats_update" /* Scripts can see it, as in Redis. */

void mark_error_counted(lua_State *lua) {
    lua_pushboolean(lua, true);
    lua_setfield(lua, -2, COUNTED_FIELD);
}

bool error_is_counted(lua_State *lua) {
    if (!push_field_of_type(lua, COUNTED_FIELD, LUA_TBOOLEAN)) return false;
    bool counted = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return counted;
}

static void push_aggregate(lua_State *lua, struct cursor *in, const struct reply_item *item) {
    bool keyed = item->kind == REPLY_KIND_MAP || item->kind == REPLY_KIND_SET;
    luaL_checkstack(lua, STACK_PER_LEVEL, "the reply is nested too deeply");
    lua_push_array(lua, keyed ? 0 : item->count);
    for (size_t i = 0; i < item->count; i++) {
        convert_reply_to_lua(lua, in);
        if (item->kind == REPLY_KIND_SET) lua_pushboolean(lua, true);
        if (!keyed)
            lua_rawseti(lua, -2, (int)i + 1);
        else if (item->kind == REPLY_KIND_SET || i % 2)
            lua_rawset(lua, -3);
    }
    if (keyed) wrap(lua, item->kind == REPLY_KIND_MAP ? "map" : "set");
}

void convert_reply_to_lua(lua_State *lua, struct cursor *in) {
    struct reply_item item;
    bool sound = reply_read(in, &item);
    assert(sound);
    switch (item.kind) {
    case REPLY_KIND_NULL:
        if (scripts_of(lua)->client.reply.protocol == 3)
            lua_pushnil(lua);
        else
            lua_pushboolean(lua, false);
        break;
    case REPLY_KIND_INTEGER: lua_pushnumber(lua, (lua_Number)item.integer); break;
    case REPLY_KIND_BOOLEAN: lua_pushboolean(lua, item.integer != 0); break;
    case REPLY_KIND_BULK: lua_push_slice(lua, item.text); break;
    case REPLY_KIND_STATUS: push_wrapped_text(lua, "ok", item.text); break;
    case REPLY_KIND_ERROR: push_error_table(lua, item.text); break;
    case REPLY_KIND_BIG_NUMBER: push_wrapped_text(lua, "big_number", item.text); break;
    case REPLY_KIND_DOUBLE:
        lua_pushnumber(lua, item.real);
        wrap(lua, "double");
        break;
    case REPLY_KIND_VERBATIM:
        push_wrapped_text(lua, "string", item.text);
        lua_push_slice(lua, item.format);
        lua_setfield(lua, -2, "format");
        wrap(lua, "verbatim_string");
        break;
    default: push_aggregate(lua, in, &item);
    }
}

bool push_field_of_type(lua_State *lua, const char *name, int type) {
    lua_pushstring(lua, name);
    lua_rawget(lua, -2);
    if (lua_type(lua, -1) == type) return true;
    lua_pop(lua, 1);
    return false;
}

static void reply_value(lua_State *lua, struct reply *r, int depth);

static void reply_sequence(lua_State *lua, struct reply *r, int depth) {
    int count = 0;
    for (bool more = true; more; count += more) {
        lua_rawgeti(lua, -1, count + 1);
        more = !lua_isnil(lua, -1);
        lua_pop(lua, 1);
    }
    reply_array(r, (size_t)count);
    for (int i = 1; i <= count && !r->overflowed; i++) {
        lua_rawgeti(lua, -1, i);
        reply_value(lua, r, depth + 1);
    }
}

static void reply_keyed(lua_State *lua, struct reply *r, enum reply_shape shape, int depth) {
    size_t mark = reply_mark(r), count = 0;
    for (lua_pushnil(lua); !r->overflowed && lua_next(lua, -2); count++) {
        lua_pushvalue(lua, -2);
        reply_value(lua, r, depth + 1);
        if (shape == REPLY_MAP)
            reply_value(lua, r, depth + 1);
        else
            lua_pop(lua, 1);
    }
    reply_header_at(r, mark, shape, count);
}

static bool reply_if_verbatim(lua_State *lua, struct reply *r) {
    int top = lua_gettop(lua);
    if (push_field_of_type(lua, "verbatim_string", LUA_TTABLE) &&
        push_field_of_type(lua, "format", LUA_TSTRING)) {
        lua_insert(lua, -2);
        if (push_field_of_type(lua, "string", LUA_TSTRING)) {
            reply_formatted(r, lua_slice(lua, -3), lua_slice(lua, -1));
            return true;
        }
    }
    lua_settop(lua, top);
    return false;
}

/* The message is on top of its table. */
static void reply_error_table(lua_State *lua, struct reply *r) {
    struct scripts *s = scripts_of(lua);
    struct slice message = lua_slice(lua, -1);
    reply_error(r, message);
    s->run.returned_error = true;
    lua_pushvalue(lua, -2);
    if (!error_is_counted(lua)) stats_count_error(&s->engine->stats, message);
}

/* It may leave more on the stack. */
static void reply_table(lua_State *lua, struct reply *r, int depth) {
    if (push_field_of_type(lua, "err", LUA_TSTRING))
        reply_error_table(lua, r);
    else if (push_field_of_type(lua, "ok", LUA_TSTRING))
        reply_status(r, lua_tostring(lua, -1));
    else if (push_field_of_type(lua, "double", LUA_TNUMBER))
        reply_double(r, lua_tonumber(lua, -1));
    else if (push_field_of_type(lua, "big_number", LUA_TSTRING))
        reply_big_number(r, lua_slice(lua, -1));
    else if (push_field_of_type(lua, "map", LUA_TTABLE))
        reply_keyed(lua, r, REPLY_MAP, depth);
    else if (push_field_of_type(lua, "set", LUA_TTABLE))
        reply_keyed(lua, r, REPLY_SET, depth);
    else if (!reply_if_verbatim(lua, r))
        reply_sequence(lua, r, depth);
}

static void reply_value(lua_State *lua, struct reply *r, int depth) {
    int below = lua_gettop(lua) - 1;
    if (depth > NESTING_MAX) luaL_error(lua, "reached lua stack limit");
    switch (lua_type(lua, -1)) {
    case LUA_TSTRING: reply_bulk(r, lua_slice(lua, -1)); break;
    case LUA_TNUMBER: {
        lua_Number number = lua_tonumber(lua, -1);
        reply_integer(r, number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN);
        break;
    }
    case LUA_TTABLE:
        luaL_checkstack(lua, STACK_PER_LEVEL, "the reply is nested too deeply");
        reply_table(lua, r, depth);
        break;
    default:
        if (lua_isboolean(lua, -1) && scripts_of(lua)->client.reply.protocol == 3)
            reply_boolean(r, lua_toboolean(lua, -1));
        else if (lua_isboolean(lua, -1) && lua_toboolean(lua, -1))
            reply_integer(r, 1);
        else
            reply_null(r);
    }
    r->overflowed |= r->bytes.size > r->limit;
    lua_settop(lua, below);
}

void convert_lua_to_reply(lua_State *lua, struct reply *reply) {
    reply_value(lua, reply, 0);
}
