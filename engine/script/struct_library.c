/* The `struct` table of scripts, which packs numbers and strings into binary fields and back.
 * docs/scripts.md has the formats. */
#include <ctype.h>

#include "base/integer.h"
#include "engine/script/interpreter.h"

enum { INTEGER_SIZE_MAX = 32, DEFAULT_ALIGNMENT = 8 };

enum field_kind { SIGNED, UNSIGNED, REAL, FILLER, BYTES, TERMINATED };

struct binary_field {
    enum field_kind kind;
    size_t size; /* 0 for a string whose size is not in the format */
};

/* The part of a format that is left, and what the part before it has chosen. */
struct format {
    lua_State *lua;
    const char *next;
    bool big_endian;
    size_t alignment;
    bool skips_unknown_letters; /* as `size` does in Redis */
};

static struct format format_open(lua_State *lua) {
    return (struct format){.lua = lua, .next = luaL_checkstring(lua, 1), .alignment = 1};
}

static size_t take_number(struct format *f, size_t if_absent) {
    struct slice digits = slice_make(f->next, strspn(f->next, "0123456789"));
    uint64_t number = if_absent;
    if (digits.size && (!parse_uint64(digits, &number) || number > INT32_MAX))
        luaL_error(f->lua, "integral size overflow");
    f->next += digits.size;
    return number;
}

static void take_modifiers(struct format *f) {
    while (*f->next && strchr(" <>!", *f->next)) {
        char modifier = *f->next++;
        if (modifier == '<' || modifier == '>') f->big_endian = modifier == '>';
        if (modifier != '!') continue;
        f->alignment = take_number(f, DEFAULT_ALIGNMENT);
        if (__builtin_popcountll(f->alignment) != 1)
            luaL_error(f->lua, "alignment %d is not a power of 2", (int)f->alignment);
    }
}

/* False at the end of the format. */
static bool take_field(struct format *f, struct binary_field *field) {
    static const char letters[] = "bBhHiIlLTfdxcs";
    static const struct binary_field fields[sizeof letters - 1] = {
        {SIGNED, 1},   {UNSIGNED, 1}, {SIGNED, 2},   {UNSIGNED, 2},  {SIGNED, 4},
        {UNSIGNED, 4}, {SIGNED, 8},   {UNSIGNED, 8}, {UNSIGNED, 8},  {REAL, 4},
        {REAL, 8},     {FILLER, 1},   {BYTES, 1},    {TERMINATED, 0}};
    take_modifiers(f);
    if (!*f->next) return false;
    char letter = *f->next++;
    const char *found = strchr(letters, letter);
    *field = (struct binary_field){FILLER, 0};
    if (!found && f->skips_unknown_letters && isalnum((uint8_t)letter)) return true;
    if (!found)
        return luaL_argerror(f->lua, 1,
                             lua_pushfstring(f->lua, "invalid format option '%c'", letter));
    *field = fields[found - letters];
    if (strchr("iIc", letter)) field->size = take_number(f, field->size);
    if (field->kind != BYTES && field->size > INTEGER_SIZE_MAX)
        luaL_error(f->lua, "integral size %d is larger than limit of %d", (int)field->size,
                   INTEGER_SIZE_MAX);
    return true;
}

/* The zeros that go before a field at `offset`. */
static size_t padding(const struct format *f, struct binary_field field, size_t offset) {
    if (field.kind == BYTES || field.size == 0) return 0;
    size_t unit = MIN(field.size, f->alignment);
    /* A unit that is no power of two aligns nothing, but gets the bytes that it gets in Redis. */
    return (unit - (offset & (unit - 1))) & (unit - 1);
}

/* Where byte `significance` of a number goes within its field. */
static size_t byte_place(const struct format *f, struct binary_field field, size_t significance) {
    return f->big_endian ? field.size - 1 - significance : significance;
}

static int size(lua_State *lua) {
    struct format f = format_open(lua);
    f.skips_unknown_letters = true;
    size_t total = 0;
    for (struct binary_field field; take_field(&f, &field);) {
        luaL_argcheck(lua, field.kind != TERMINATED, 1, "option 's' has no fixed size");
        luaL_argcheck(lua, field.kind != BYTES || field.size, 1, "option 'c0' has no fixed size");
        total += padding(&f, field, total) + field.size;
    }
    lua_pushnumber(lua, (lua_Number)total);
    return 1;
}

/* Packing */

static uint8_t *add_zeros(lua_State *lua, size_t count) {
    return memset(scripts_extend_text(scripts_of(lua), lua, count, "packed string"), 0, count);
}

/* A number that no 64-bit integer holds gives the bits that Redis gives on x86-64. */
static uint64_t integer_bits(double number) {
    if (number >= 0) return number < 0x1p64 ? (uint64_t)number : 0;
    return (uint64_t)(number >= -0x1p63 ? (int64_t)number : INT64_MIN);
}

static uint64_t bits_of(struct binary_field field, double number) {
    if (field.kind != REAL) return integer_bits(number);
    return field.size == 8 ? double_to_bits(number) : load_le(&(float){(float)number}, 4);
}

static void pack_number(const struct format *f, struct binary_field field, double number) {
    uint64_t bits = bits_of(field, number);
    uint8_t *to = add_zeros(f->lua, field.size);
    for (size_t i = 0; i < field.size; i++, bits >>= 8) to[byte_place(f, field, i)] = (uint8_t)bits;
}

static void pack_string(lua_State *lua, struct binary_field field, int argument) {
    struct slice text = lua_check_slice(lua, argument);
    luaL_argcheck(lua, text.size >= field.size, argument + 1,
                  "string too short"); /* as Redis counts */
    if (field.size) text.size = field.size;
    slice_copy(add_zeros(lua, text.size + (field.kind == TERMINATED)), text);
}

static int pack(lua_State *lua) {
    struct format f = format_open(lua);
    struct buffer *packed = &scripts_of(lua)->text;
    packed->size = 0;
    int argument = 1;
    lua_pushnil(lua); /* Redis calls a missing value nil. */
    for (struct binary_field field; take_field(&f, &field);) {
        add_zeros(lua, padding(&f, field, packed->size));
        if (field.kind == FILLER)
            add_zeros(lua, field.size);
        else if (field.kind == BYTES || field.kind == TERMINATED)
            pack_string(lua, field, ++argument);
        else
            pack_number(&f, field, luaL_checknumber(lua, ++argument));
    }
    lua_push_slice(lua, buffer_slice(packed));
    return 1;
}

/* Unpacking */

enum { UNPACK_ARGUMENTS = 2 }; /* what lies on the stack below the results */

static struct slice take_bytes(lua_State *lua, struct cursor *in, size_t count) {
    struct slice bytes = cursor_take(in, count);
    luaL_argcheck(lua, !in->failed, 2, "data string too short");
    return bytes;
}

static void push_number(const struct format *f, struct binary_field field, struct slice bytes) {
    size_t width = MIN(bytes.size, sizeof(uint64_t));
    uint64_t bits = 0;
    for (size_t i = 0; i < width; i++)
        bits |= (uint64_t)bytes.data[byte_place(f, field, i)] << 8 * i;
    if (field.kind == REAL)
        lua_push_real_bits(f->lua, bits, width);
    else if (field.kind == SIGNED && width > 0)
        lua_pushnumber(f->lua, (lua_Number)sign_extend(bits, 8 * (unsigned)width));
    else
        lua_pushnumber(f->lua, (lua_Number)bits);
}

/* For "c0", whose size is the result before it, which it replaces. */
static size_t pop_size(lua_State *lua) {
    if (lua_gettop(lua) == UNPACK_ARGUMENTS || !lua_isnumber(lua, -1))
        luaL_error(lua, "format 'c0' needs a previous size");
    lua_Number count = lua_tonumber(lua, -1);
    lua_pop(lua, 1);
    return integer_bits(count);
}

static void unpack_field(const struct format *f, struct binary_field field, struct cursor *in) {
    lua_State *lua = f->lua;
    luaL_checkstack(lua, 2, "too many results");
    if (field.kind == TERMINATED) {
        size_t length = strnlen((const char *)in->next, in->left);
        if (length == in->left) luaL_error(lua, "unfinished string in data");
        lua_push_slice(lua, slice_prefix(cursor_take(in, length + 1), length));
    } else if (field.kind == BYTES) {
        lua_push_slice(lua, take_bytes(lua, in, field.size ? field.size : pop_size(lua)));
    } else {
        struct slice bytes = take_bytes(lua, in, field.size);
        if (field.kind != FILLER) push_number(f, field, bytes);
    }
}

/* Returns the values, and then the position after them. */
static int unpack(lua_State *lua) {
    struct format f = format_open(lua);
    struct slice data = lua_check_slice(lua, 2);
    lua_Integer start = luaL_optinteger(lua, 3, 1);
    luaL_argcheck(lua, start != 0, 3, "offset must be 1 or greater");
    lua_settop(lua, UNPACK_ARGUMENTS);
    struct cursor in = cursor_over(data);
    take_bytes(lua, &in, (size_t)start - 1);
    for (struct binary_field field; take_field(&f, &field);) {
        take_bytes(lua, &in, padding(&f, field, data.size - in.left));
        unpack_field(&f, field, &in);
    }
    lua_pushnumber(lua, (lua_Number)(data.size - in.left + 1));
    return lua_gettop(lua) - UNPACK_ARGUMENTS;
}

int struct_library_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"pack", pack}, {"unpack", unpack}, {"size", size}, {NULL, NULL}};
    lua_push_library(lua, functions);
    return 1;
}
