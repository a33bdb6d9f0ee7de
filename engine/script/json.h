/* JSON for the `cjson` table, with the bytes and the error texts of Redis's. Both functions run in
 * protected mode, and raise their errors. */
#pragma once

#include "engine/script/interpreter.h"

/* A table whose metatable has this field is an array, even when it is empty. */
#define JSON_ARRAY_MARK "__is_cjson_array"

enum json_switch { JSON_OFF, JSON_ON, JSON_AS_NULL };

struct json_settings {
    /* An array is too sparse if its highest index is over `sparse_safe`, and over `sparse_ratio`
     * times the number of its items. A ratio of 0 allows any. */
    int sparse_ratio, sparse_safe;
    int sparse_as_object; /* or else an error */
    int encode_max_depth, decode_max_depth;
    int digits;
    int encode_invalid_numbers, decode_invalid_numbers; /* those that JSON does not have */
    int mark_arrays;
    int keep_buffer; /* Scripts may set it and read it back; no result depends on it. */
};

/* Pushes the JSON of the value on top. */
void json_encode(lua_State *lua, const struct json_settings *settings);
/* Pushes the value of `text`, which must be followed by a NUL. */
void json_decode(lua_State *lua, const struct json_settings *settings, struct slice text);
