/* The `cmsgpack` table of scripts, on msgpack-c. */
#include <float.h>
#include <math.h>

#include "engine/script/interpreter.h"

enum { NESTING_MAX = 16, STACK_PER_LEVEL = 4 }; /* Tables nested deeper are packed as nil. */

static int append(void *context, const char *bytes, size_t size) {
    lua_State *lua = context;
    struct scripts *s = scripts_of(lua);
    if (s->text.size + size > (size_t)s->engine->settings.script_max_memory / 2)
        luaL_error(lua, "the MessagePack would be bigger than script-max-memory allows");
    buffer_append(&s->text, slice_make(bytes, size));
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
    luaL_checkstack(lua, STACK_PER_LEVEL, NULL);
    if (type == LUA_TSTRING) {
        msgpack_pack_str_with_body(packer, lua_tostring(lua, -1), lua_objlen(lua, -1));
    } else if (type == LUA_TNUMBER) {
        pack_number(packer, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        (lua_toboolean(lua, -1) ? msgpack_pack_true : msgpack_pack_false)(packer);
    } else if (type != LUA_TTABLE || depth == NESTING_MAX) {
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

static void push_object(lua_State *lua, const msgpack_object *object) {
    const msgpack_object_union *via = &object->via;
    luaL_checkstack(lua, STACK_PER_LEVEL, "too many return values at once");
    switch (object->type) {
    case MSGPACK_OBJECT_NIL: lua_pushnil(lua); break;
    case MSGPACK_OBJECT_BOOLEAN: lua_pushboolean(lua, via->boolean); break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER: lua_pushnumber(lua, (lua_Number)via->u64); break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: lua_pushnumber(lua, (lua_Number)via->i64); break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64: lua_pushnumber(lua, via->f64); break;
    case MSGPACK_OBJECT_STR: lua_push_slice(lua, slice_make(via->str.ptr, via->str.size)); break;
    case MSGPACK_OBJECT_BIN: lua_push_slice(lua, slice_make(via->bin.ptr, via->bin.size)); break;
    case MSGPACK_OBJECT_ARRAY:
        lua_createtable(lua, (int)via->array.size, 0);
        for (uint32_t i = 0; i < via->array.size; i++) {
            push_object(lua, &via->array.ptr[i]);
            lua_rawseti(lua, -2, (int)i + 1);
        }
        break;
    case MSGPACK_OBJECT_MAP:
        lua_createtable(lua, 0, (int)via->map.size);
        for (uint32_t i = 0; i < via->map.size; i++) {
            push_object(lua, &via->map.ptr[i].key);
            push_object(lua, &via->map.ptr[i].val);
            lua_rawset(lua, -3);
        }
        break;
    default: luaL_error(lua, "Bad data format in input.");
    }
}

/* Pushes up to `limit` values of the string in argument 1 from `offset` on, and moves that. */
static int push_values(lua_State *lua, size_t *offset, lua_Integer limit) {
    msgpack_unpacked *unpacked = &scripts_of(lua)->unpacked;
    size_t size;
    const char *bytes = luaL_checklstring(lua, 1, &size);
    if (*offset > size) luaL_error(lua, "Start offset is greater than the input's length.");
    int count = 0;
    for (; *offset < size && count < limit; count++) {
        msgpack_unpack_return result = msgpack_unpack_next(unpacked, bytes, size, offset);
        if (result == MSGPACK_UNPACK_CONTINUE) luaL_error(lua, "Missing bytes in input.");
        if (result != MSGPACK_UNPACK_SUCCESS) luaL_error(lua, "Bad data format in input.");
        push_object(lua, &unpacked->data);
    }
    msgpack_unpacked_destroy(unpacked);
    return count;
}

static int unpack(lua_State *lua) {
    size_t offset = 0;
    return push_values(lua, &offset, INT32_MAX);
}

/* Returns where to go on, or -1 at the end, and then the values. */
static int unpack_some(lua_State *lua, lua_Integer limit, lua_Integer start) {
    if (limit < 0 || start < 0) return luaL_error(lua, "Invalid request to unpack.");
    size_t offset = (size_t)start;
    int count = push_values(lua, &offset, limit);
    lua_pushinteger(lua, offset == lua_objlen(lua, 1) ? -1 : (lua_Integer)offset);
    lua_insert(lua, -count - 1);
    return count + 1;
}

static int unpack_one(lua_State *lua) {
    return unpack_some(lua, 1, luaL_optinteger(lua, 2, 0));
}

static int unpack_limit(lua_State *lua) {
    return unpack_some(lua, luaL_checkinteger(lua, 2), luaL_optinteger(lua, 3, 0));
}

int cmsgpack_library_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"pack", pack},
                                         {"unpack", unpack},
                                         {"unpack_one", unpack_one},
                                         {"unpack_limit", unpack_limit},
                                         {NULL, NULL}};
    luaL_newlib(lua, functions);
    return 1;
}
