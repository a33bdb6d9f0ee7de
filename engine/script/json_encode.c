#include "engine/script/json.h"

enum { STACK_PER_LEVEL = 3, NOT_AN_ARRAY = -1 };

struct encoder {
    lua_State *lua;
    struct scripts *scripts; /* whose `text` takes the JSON */
    const struct json_settings *settings;
    int depth;
};

static inline void put(struct encoder *e, struct slice bytes) {
    slice_copy(scripts_extend_text(e->scripts, e->lua, bytes.size, "JSON"), bytes);
}

static void refuse(struct encoder *e, int index, const char *reason) {
    luaL_error(e->lua, "Cannot serialise %s: %s", luaL_typename(e->lua, index), reason);
}

/* What follows the backslash for each byte, or 0 if it stands for itself. */
static const char escapes[256] = {
    [0 ... 7] = 'u', ['\b'] = 'b',      ['\t'] = 't', ['\n'] = 'n', ['\v'] = 'u',  ['\f'] = 'f',
    ['\r'] = 'r',    [14 ... 31] = 'u', ['"'] = '"',  ['/'] = '/',  ['\\'] = '\\', [127] = 'u'};

static void put_escape(struct encoder *e, uint8_t byte) {
    static const char hex[] = "0123456789abcdef";
    const char text[] = {'\\', escapes[byte], '0', '0', hex[byte / 16], hex[byte % 16]};
    put(e, slice_make(text, escapes[byte] == 'u' ? sizeof text : 2));
}

static void put_string(struct encoder *e, int index) {
    struct slice rest = lua_slice(e->lua, index);
    put(e, SLICE("\""));
    for (;;) {
        size_t plain = 0;
        while (!escapes[rest.data[plain]]) plain++; /* Lua ends each string with a NUL. */
        put(e, slice_prefix(rest, plain));
        if (plain == rest.size) break;
        put_escape(e, rest.data[plain]);
        rest = slice_after(rest, plain + 1);
    }
    put(e, SLICE("\""));
}

static void put_number(struct encoder *e, int index) {
    double number = lua_tonumber(e->lua, index);
    struct double_text room;
    if (isfinite(number) || e->settings->encode_invalid_numbers == JSON_ON)
        put(e, isnan(number) ? SLICE("nan") : rounded_text(&room, number, e->settings->digits));
    else if (e->settings->encode_invalid_numbers == JSON_AS_NULL)
        put(e, SLICE("null"));
    else
        refuse(e, index, "must not be NaN or Inf");
}

static bool is_marked_as_array(lua_State *lua) {
    if (!luaL_getmetafield(lua, -1, JSON_ARRAY_MARK)) return false;
    bool marked = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return marked;
}

/* The highest index of the table on top, or NOT_AN_ARRAY. */
static int array_length(struct encoder *e) {
    lua_State *lua = e->lua;
    if (is_marked_as_array(lua)) return (int)lua_objlen(lua, -1);
    int64_t count = 0, highest = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); count++) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        bool is_index = key >= 1 && key <= INT_MAX && key == (int)key;
        lua_pop(lua, is_index ? 1 : 2);
        if (!is_index) return NOT_AN_ARRAY;
        highest = MAX(highest, (int)key);
    }
    const struct json_settings *settings = e->settings;
    bool too_sparse = settings->sparse_ratio && highest > count * settings->sparse_ratio &&
                      highest > settings->sparse_safe;
    if (too_sparse && !settings->sparse_as_object) refuse(e, -1, "excessively sparse array");
    return too_sparse || count == 0 ? NOT_AN_ARRAY : (int)highest;
}

static void put_value(struct encoder *e);

static void put_array(struct encoder *e, int length) {
    put(e, SLICE("["));
    for (int i = 0; i < length; i++) {
        if (i > 0) put(e, SLICE(","));
        lua_rawgeti(e->lua, -1, i + 1);
        put_value(e);
        lua_pop(e->lua, 1);
    }
    put(e, SLICE("]"));
}

static void put_key(struct encoder *e) {
    int type = lua_type(e->lua, -2);
    if (type == LUA_TSTRING) {
        put_string(e, -2);
    } else if (type == LUA_TNUMBER) {
        put(e, SLICE("\""));
        put_number(e, -2);
        put(e, SLICE("\""));
    } else {
        refuse(e, -2, "table key must be a number or string");
    }
}

static void put_object(struct encoder *e) {
    put(e, SLICE("{"));
    lua_pushnil(e->lua);
    for (bool first = true; lua_next(e->lua, -2); first = false) {
        if (!first) put(e, SLICE(","));
        put_key(e);
        put(e, SLICE(":"));
        put_value(e);
        lua_pop(e->lua, 1);
    }
    put(e, SLICE("}"));
}

static void put_table(struct encoder *e) {
    if (++e->depth > e->settings->encode_max_depth || !lua_checkstack(e->lua, STACK_PER_LEVEL))
        luaL_error(e->lua, "Cannot serialise, excessive nesting (%d)", e->depth);
    int length = array_length(e);
    if (length == NOT_AN_ARRAY)
        put_object(e);
    else
        put_array(e, length);
    e->depth--;
}

/* The value is on top of the stack, and stays. */
static void put_value(struct encoder *e) {
    switch (lua_type(e->lua, -1)) {
    case LUA_TSTRING: put_string(e, -1); break;
    case LUA_TNUMBER: put_number(e, -1); break;
    case LUA_TTABLE: put_table(e); break;
    case LUA_TBOOLEAN: put(e, lua_toboolean(e->lua, -1) ? SLICE("true") : SLICE("false")); break;
    case LUA_TNIL:
    case LUA_TLIGHTUSERDATA: put(e, SLICE("null")); break; /* Scripts have no other than null. */
    default: refuse(e, -1, "type not supported");
    }
}

void json_encode(lua_State *lua, const struct json_settings *settings) {
    struct encoder e = {.lua = lua, .scripts = scripts_of(lua), .settings = settings};
    e.scripts->text.size = 0;
    put_value(&e);
    lua_push_slice(lua, buffer_slice(&e.scripts->text));
}
