/* The `cjson` table of scripts. Its functions share their settings as an upvalue. */
#include "engine/script/json.h"

static const struct json_settings defaults = {.sparse_ratio = 2,
                                              .sparse_safe = 10,
                                              .encode_max_depth = 1000,
                                              .decode_max_depth = 1000,
                                              .digits = LUA_DIGITS,
                                              .decode_invalid_numbers = JSON_ON,
                                              .keep_buffer = JSON_ON};

static struct json_settings *settings_of(lua_State *lua) {
    return lua_touserdata(lua, lua_upvalueindex(1));
}

static int encode(lua_State *lua) {
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    json_encode(lua, settings_of(lua));
    return 1;
}

static int decode(lua_State *lua) {
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    json_decode(lua, settings_of(lua), lua_check_slice(lua, 1));
    return 1;
}

/* Each function below changes the settings for which it has an argument, and returns them all. */

static struct json_settings *take_arguments(lua_State *lua, int count) {
    luaL_argcheck(lua, lua_gettop(lua) <= count, count + 1, "found too many arguments");
    lua_settop(lua, count);
    return settings_of(lua);
}

static int update_number(lua_State *lua, int argument, int *setting, int least, int most) {
    if (!lua_isnil(lua, argument)) {
        int value = luaL_checkint(lua, argument);
        if (value < least || value > most) /* Redis blames the first argument for any. */
            luaL_argerror(lua, 1,
                          lua_pushfstring(lua, "expected integer between %d and %d", least, most));
        *setting = value;
    }
    lua_pushinteger(lua, *setting);
    return 1;
}

/* `names` are those of enum json_switch. */
static int update_choice(lua_State *lua, int *setting, const char *const *names) {
    if (lua_isboolean(lua, 1))
        *setting = lua_toboolean(lua, 1);
    else if (!lua_isnil(lua, 1))
        *setting = luaL_checkoption(lua, 1, NULL, names);
    if (*setting == JSON_AS_NULL)
        lua_pushliteral(lua, "null");
    else
        lua_pushboolean(lua, *setting);
    return 1;
}

static int update_switch(lua_State *lua, int *setting) {
    return update_choice(lua, setting, (const char *const[]){"off", "on", NULL});
}

static int encode_sparse_array(lua_State *lua) {
    struct json_settings *settings = take_arguments(lua, 3);
    update_switch(lua, &settings->sparse_as_object);
    update_number(lua, 2, &settings->sparse_ratio, 0, INT_MAX);
    update_number(lua, 3, &settings->sparse_safe, 0, INT_MAX);
    return 3;
}

static int encode_max_depth(lua_State *lua) {
    return update_number(lua, 1, &take_arguments(lua, 1)->encode_max_depth, 1, INT_MAX);
}

static int decode_max_depth(lua_State *lua) {
    return update_number(lua, 1, &take_arguments(lua, 1)->decode_max_depth, 1, INT_MAX);
}

static int encode_number_precision(lua_State *lua) {
    return update_number(lua, 1, &take_arguments(lua, 1)->digits, 1, LUA_DIGITS);
}

static int encode_keep_buffer(lua_State *lua) {
    return update_switch(lua, &take_arguments(lua, 1)->keep_buffer);
}

static int encode_invalid_numbers(lua_State *lua) {
    return update_choice(lua, &take_arguments(lua, 1)->encode_invalid_numbers,
                         (const char *const[]){"off", "on", "null", NULL});
}

static int decode_invalid_numbers(lua_State *lua) {
    return update_switch(lua, &take_arguments(lua, 1)->decode_invalid_numbers);
}

static int decode_array_with_array_mt(lua_State *lua) {
    return update_switch(lua, &take_arguments(lua, 1)->mark_arrays);
}

/* It is also `cjson.new`, which gives a copy with settings of its own. */
int cjson_library_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"encode", encode},
        {"decode", decode},
        {"encode_sparse_array", encode_sparse_array},
        {"encode_max_depth", encode_max_depth},
        {"decode_max_depth", decode_max_depth},
        {"encode_number_precision", encode_number_precision},
        {"encode_keep_buffer", encode_keep_buffer},
        {"encode_invalid_numbers", encode_invalid_numbers},
        {"decode_invalid_numbers", decode_invalid_numbers},
        {"decode_array_with_array_mt", decode_array_with_array_mt},
        {"new", cjson_library_open},
    };
    lua_newtable(lua);
    *(struct json_settings *)lua_newuserdata(lua, sizeof defaults) = defaults;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        lua_pushvalue(lua, -1);
        lua_pushcclosure(lua, functions[i].func, 1);
        lua_setfield(lua, -3, functions[i].name);
    }
    lua_pop(lua, 1);
    lua_pushlightuserdata(lua, NULL);
    lua_setfield(lua, -2, "null");
    lua_set_text(lua, "_NAME", "cjson");
    lua_set_text(lua, "_VERSION", "2.1.0");
    return 1;
}
