/* The `bit` table of scripts: operations on 32 bits, whose results are signed. */
#include "engine/script/interpreter.h"

enum { HEX_DIGITS = 8 };

/* The sum has the nearest whole number in its low bits. Past 2^51 it has others, as in Redis. */
static uint32_t bits_at(lua_State *lua, int argument) {
    return (uint32_t)double_to_bits(luaL_checknumber(lua, argument) + 0x1.8p52);
}

static int give(lua_State *lua, uint32_t bits) {
    lua_pushnumber(lua, (int32_t)bits);
    return 1;
}

static int tobit(lua_State *lua) {
    return give(lua, bits_at(lua, 1));
}

static int bnot(lua_State *lua) {
    return give(lua, ~bits_at(lua, 1));
}

static int bswap(lua_State *lua) {
    return give(lua, __builtin_bswap32(bits_at(lua, 1)));
}

static int band(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    for (int i = lua_gettop(lua); i > 1; i--) bits &= bits_at(lua, i);
    return give(lua, bits);
}

static int bor(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    for (int i = lua_gettop(lua); i > 1; i--) bits |= bits_at(lua, i);
    return give(lua, bits);
}

static int bxor(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    for (int i = lua_gettop(lua); i > 1; i--) bits ^= bits_at(lua, i);
    return give(lua, bits);
}

static unsigned distance(lua_State *lua) {
    return bits_at(lua, 2) % 32;
}

static int lshift(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    return give(lua, bits << distance(lua));
}

static int rshift(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    return give(lua, bits >> distance(lua));
}

static int arshift(lua_State *lua) {
    int32_t number = (int32_t)bits_at(lua, 1);
    return give(lua, (uint32_t)(number >> distance(lua)));
}

static uint32_t rotate_left(uint32_t bits, unsigned by) {
    return bits << by % 32 | bits >> -by % 32;
}

static int rol(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    return give(lua, rotate_left(bits, distance(lua)));
}

static int ror(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    return give(lua, rotate_left(bits, -distance(lua)));
}

/* A negative width asks for capitals. The lowest cannot be negated in 32 bits (CVE-2024-31449). */
static int tohex(lua_State *lua) {
    uint32_t bits = bits_at(lua, 1);
    int64_t width = lua_isnone(lua, 2) ? HEX_DIGITS : (int32_t)bits_at(lua, 2);
    const char *digits = width < 0 ? "0123456789ABCDEF" : "0123456789abcdef";
    size_t size = (size_t)MIN(width < 0 ? -width : width, HEX_DIGITS);
    char text[HEX_DIGITS];
    for (size_t i = size; i > 0; i--, bits >>= 4) text[i - 1] = digits[bits % 16];
    lua_pushlstring(lua, text, size);
    return 1;
}

int bit_library_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"tobit", tobit},     {"bnot", bnot}, {"bswap", bswap},   {"band", band},
        {"bor", bor},         {"bxor", bxor}, {"lshift", lshift}, {"rshift", rshift},
        {"arshift", arshift}, {"rol", rol},   {"ror", ror},       {"tohex", tohex},
        {NULL, NULL}};
    lua_push_library(lua, functions);
    return 1;
}
