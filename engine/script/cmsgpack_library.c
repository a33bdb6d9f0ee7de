/* The `cmsgpack` table of scripts, which packs with msgpack-c. It unpacks by itself, since that
 * library first builds a tree outside Lua's memory, sized by the counts that the input states. */
#include <float.h>
#include <math.h>
#include <msgpack.h>

#include "engine/script/interpreter.h"

enum {
    PACKED_NESTING_MAX = 16, /* Tables nested deeper are packed as nil. */
    UNPACKED_NESTING_MAX = 1000,
    STACK_PER_LEVEL = 4,
};

static int append(void *context, const char *bytes, size_t size) {
    slice_copy(scripts_extend_text(scripts_of(context), context, size, "MessagePack"),
               slice_make(bytes, size));
    return 0;
}

static void pack_number(msgpack_packer *packer, double number) {
    if (number >= -0x1p63 && number < 0x1p63 && number == trunc(number))
        msgpack_pack_int64(packer, (int64_t)number);
    else if (isinf(number) || (fabs(number) <= FLT_MAX && number == (float)number))
        msgpack_pack_float(packer, (float)number);
    else
        msgpack_pack_double(packer, number);
}

/* Counts the pairs of the table on top, and returns whether its keys are 1 to that count. */
static bool is_sequence(lua_State *lua, size_t *count) {
    bool all_indexes = true;
    double highest = 0;
    *count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); ++*count) {
        lua_pop(lua, 1);
        double key = lua_type(lua, -1) == LUA_TNUMBER ? lua_tonumber(lua, -1) : 0;
        all_indexes &= key >= 1 && key == trunc(key);
        highest = MAX(highest, key);
    }
    return all_indexes && highest == (double)*count;
}

/* Packs the value on top of the stack, and pops it. */
static void pack_value(lua_State *lua, msgpack_packer *packer, int depth) {
    int type = lua_type(lua, -1);
    size_t count;
    luaL_checkstack(lua, STACK_PER_LEVEL, "too many values to pack");
    if (type == LUA_TSTRING) {
        msgpack_pack_str_with_body(packer, lua_tostring(lua, -1), lua_objlen(lua, -1));
    } else if (type == LUA_TNUMBER) {
        pack_number(packer, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        (lua_toboolean(lua, -1) ? msgpack_pack_true : msgpack_pack_false)(packer);
    } else if (type != LUA_TTABLE || depth == PACKED_NESTING_MAX) {
        msgpack_pack_nil(packer);
    } else if (is_sequence(lua, &count)) {
        msgpack_pack_array(packer, count);
        for (size_t i = 1; i <= count; i++) {
            lua_rawgeti(lua, -1, (int)i);
            pack_value(lua, packer, depth + 1);
        }
    } else {
        msgpack_pack_map(packer, count);
        for (lua_pushnil(lua); lua_next(lua, -2);) {
            lua_pushvalue(lua, -2);
            pack_value(lua, packer, depth + 1);
            pack_value(lua, packer, depth + 1);
        }
    }
    lua_pop(lua, 1);
}

static int pack(lua_State *lua) {
    int count = lua_gettop(lua);
    if (count == 0) return luaL_argerror(lua, 0, "MessagePack pack needs input.");
    struct buffer *text = &scripts_of(lua)->text;
    text->size = 0;
    msgpack_packer packer;
    msgpack_packer_init(&packer, lua, append);
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(lua, i);
        pack_value(lua, &packer, 0);
    }
    lua_push_slice(lua, buffer_slice(text));
    return 1;
}

static void push_value(lua_State *lua, struct cursor *in, int depth);

/* Tables grow item by item, as in Redis, since that decides the order of their keys. */
static void push_array(lua_State *lua, struct cursor *in, size_t count, int depth) {
    lua_newtable(lua);
    for (size_t i = 1; i <= count; i++) {
        push_value(lua, in, depth + 1);
        lua_rawseti(lua, -2, (int)i);
    }
}

static void push_map(lua_State *lua, struct cursor *in, size_t count, int depth) {
    lua_newtable(lua);
    for (size_t i = 0; i < count; i++) {
        push_value(lua, in, depth + 1);
        push_value(lua, in, depth + 1);
        lua_rawset(lua, -3);
    }
}

/* Markers come in runs, in which each has a field twice as wide as the one before. */
static uint64_t read_field(struct cursor *in, size_t first_width, int place_in_run) {
    return cursor_be(in, first_width << place_in_run);
}

static lua_Number read_signed(struct cursor *in, int place_in_run) {
    return (lua_Number)sign_extend(read_field(in, 1, place_in_run), 8U << place_in_run);
}

/* For a marker that does not hold the value or its size itself. */
static void push_marked(lua_State *lua, struct cursor *in, int marker, int depth) {
    if (marker == 0xc0)
        lua_pushnil(lua);
    else if (marker == 0xc2 || marker == 0xc3)
        lua_pushboolean(lua, marker == 0xc3);
    else if (marker == 0xca || marker == 0xcb)
        lua_push_real_bits(lua, read_field(in, 4, marker - 0xca), marker == 0xca ? 4 : 8);
    else if (marker >= 0xcc && marker <= 0xcf) /* Redis reads 2^63 and more as negative. */
        lua_pushnumber(lua, (lua_Number)(int64_t)read_field(in, 1, marker - 0xcc));
    else if (marker >= 0xd0 && marker <= 0xd3)
        lua_pushnumber(lua, read_signed(in, marker - 0xd0));
    else if (marker >= 0xd9 && marker <= 0xdb)
        lua_push_slice(lua, cursor_take(in, read_field(in, 1, marker - 0xd9)));
    else if (marker == 0xdc || marker == 0xdd)
        push_array(lua, in, read_field(in, 2, marker - 0xdc), depth);
    else if (marker == 0xde || marker == 0xdf)
        push_map(lua, in, read_field(in, 2, marker - 0xde), depth);
    else
        luaL_error(lua, "Bad data format in input.");
}

static void push_value(lua_State *lua, struct cursor *in, int depth) {
    if (depth > UNPACKED_NESTING_MAX) luaL_error(lua, "The input is nested too deeply.");
    luaL_checkstack(lua, STACK_PER_LEVEL,
                    "too many return values at once; use unpack_one or unpack_limit instead.");
    uint8_t marker = cursor_u8(in);
    if (marker < 0x80 || marker >= 0xe0)
        lua_pushnumber(lua, (int8_t)marker);
    else if (marker < 0x90)
        push_map(lua, in, marker - 0x80U, depth);
    else if (marker < 0xa0)
        push_array(lua, in, marker - 0x90U, depth);
    else if (marker < 0xc0)
        lua_push_slice(lua, cursor_take(in, marker - 0xa0U));
    else
        push_marked(lua, in, marker, depth);
    if (in->failed) luaL_error(lua, "Missing bytes in input.");
}

/* Returns the values of argument 1 from `offset` on, up to `limit`. Before them comes the offset to
 * go on from, or -1 at the end. If both numbers are 0, it returns all values and no offset. */
static int unpack_from(lua_State *lua, int offset, int limit) {
    struct slice bytes = lua_check_slice(lua, 1);
    if (offset < 0 || limit < 0) /* Redis gives the size as the limit. */
        return luaL_error(lua, "Invalid request to unpack with offset of %d and limit of %d.",
                          offset, (int)bytes.size);
    if ((size_t)offset > bytes.size)
        return luaL_error(lua, "Start offset %d greater than input length %d.", offset,
                          (int)bytes.size);
    bool takes_all = offset == 0 && limit == 0;
    struct cursor in = cursor_over(slice_after(bytes, (size_t)offset));
    int count = 0;
    for (; in.left && (takes_all || count < limit); count++) push_value(lua, &in, 0);
    if (takes_all) return count;
    lua_pushinteger(lua, in.left ? (lua_Integer)(bytes.size - in.left) : -1);
    lua_insert(lua, -count - 1);
    return count + 1;
}

static int unpack(lua_State *lua) {
    return unpack_from(lua, 0, 0);
}

static int unpack_one(lua_State *lua) {
    return unpack_from(lua, luaL_optint(lua, 2, 0), 1);
}

static int unpack_limit(lua_State *lua) {
    int limit = luaL_checkint(lua, 2);
    return unpack_from(lua, luaL_optint(lua, 3, 0), limit);
}

int cmsgpack_library_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"pack", pack},
                                         {"unpack", unpack},
                                         {"unpack_one", unpack_one},
                                         {"unpack_limit", unpack_limit},
                                         {NULL, NULL}};
    lua_push_library(lua, functions);
    lua_set_text(lua, "_NAME", "cmsgpack");
    lua_set_text(lua, "_VERSION", "lua-cmsgpack 0.4.0");
    return 1;
}
