/* The text ends at its first NUL, so looking one byte ahead is always safe.
 *
 * A table starts empty and grows item by item. Its history decides the order of its keys and, once
 * it has holes, its length, and scripts must see the same as in Redis. */
#include <stdlib.h>
#include <strings.h>

#include "engine/script/json.h"

enum token_kind {
    T_OBJ_BEGIN,
    T_OBJ_END,
    T_ARR_BEGIN,
    T_ARR_END,
    T_STRING,
    T_NUMBER,
    T_BOOLEAN,
    T_NULL,
    T_COLON,
    T_COMMA,
    T_END,
    T_ERROR,
};

static const char *const token_names[T_ERROR] = {
    "T_OBJ_BEGIN", "T_OBJ_END", "T_ARR_BEGIN", "T_ARR_END", "T_STRING", "T_NUMBER",
    "T_BOOLEAN",   "T_NULL",    "T_COLON",     "T_COMMA",   "T_END"};

struct decoder {
    lua_State *lua;
    const struct json_settings *settings;
    const char *start, *next;
    int depth;

    /* The last token, and what its kind has. */
    enum token_kind kind;
    const char *token_start;
    struct slice string;
    double number;
    const char *error;
};

/* Tokens */

static enum token_kind bad_token(struct decoder *d, const char *error) {
    d->token_start = d->next;
    d->error = error;
    return T_ERROR;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* The code unit of a "\uXXXX" at `text`, or -1. */
static int32_t code_unit(const char *text) {
    if (text[0] != '\\' || text[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = ascii_lower((uint8_t)text[i]);
        if (!is_digit(text[i]) && (letter < 'a' || letter > 'f')) return -1;
        unit = unit * 16 + (is_digit(text[i]) ? text[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

static void append_utf8(struct buffer *out, int32_t point) {
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_append_u8(out, (uint8_t)(first_bits[more] | point >> 6 * more));
    while (more--) buffer_append_u8(out, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
}

static bool take_unicode_escape(struct decoder *d, struct buffer *out) {
    enum { ESCAPE_SIZE = 6, HIGH = 0xd800, LOW = 0xdc00, HALF_COUNT = 0x400 };
    int32_t point = code_unit(d->next);
    if (point < 0 || (point >= LOW && point < LOW + HALF_COUNT)) return false;
    if (point >= HIGH && point < LOW) {
        int32_t low = code_unit(d->next + ESCAPE_SIZE);
        if (low < LOW || low >= LOW + HALF_COUNT) return false;
        point = 0x10000 + (point - HIGH) * HALF_COUNT + (low - LOW);
        d->next += ESCAPE_SIZE;
    }
    d->next += ESCAPE_SIZE;
    append_utf8(out, point);
    return true;
}

/* Takes the bytes of a string that stand for themselves. */
static struct slice take_plain(struct decoder *d) {
    const char *start = d->next, *end = start;
    while (*end != '"' && *end != '\\' && *end) end++;
    d->next = end;
    return slice_make(start, (size_t)(end - start));
}

/* Goes on from where the plain start of a string, in `d->string`, has ended. */
static enum token_kind take_escaped_string(struct decoder *d) {
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    struct buffer *out = &scripts_of(d->lua)->text;
    out->size = 0;
    for (buffer_append(out, d->string); *d->next != '"'; buffer_append(out, take_plain(d))) {
        if (!*d->next) return bad_token(d, "unexpected end of string");
        uint8_t letter = (uint8_t)d->next[1];
        if (letter == 'u') {
            if (!take_unicode_escape(d, out)) return bad_token(d, "invalid unicode escape code");
            continue;
        }
        if (!meanings[letter]) return bad_token(d, "invalid escape code");
        buffer_append_u8(out, (uint8_t)meanings[letter]);
        d->next += 2;
    }
    d->next++;
    d->string = buffer_slice(out);
    return T_STRING;
}

static enum token_kind take_string(struct decoder *d) {
    d->next++;
    d->string = take_plain(d);
    if (*d->next != '"') return take_escaped_string(d);
    d->next++;
    return T_STRING;
}

/* Whether it starts like +1, 01, 0x1, inf or nan, which strtod knows and JSON does not. */
static bool is_invalid_number(const char *text) {
    if (*text == '+') return true;
    text += *text == '-';
    if (*text == '0') return is_digit(text[1]) || text[1] == 'x' || text[1] == 'X';
    return strncasecmp(text, "inf", 3) == 0 || strncasecmp(text, "nan", 3) == 0;
}

static enum token_kind take_number(struct decoder *d) {
    const char *plain_end = d->next + (*d->next == '-');
    while (is_digit(*plain_end) || *plain_end == '.') plain_end++;
    bool may_go_on = *plain_end >= 'A' && *plain_end != ']' && *plain_end != '}';
    if (!may_go_on &&
        parse_double(slice_make(d->next, (size_t)(plain_end - d->next)), &d->number)) {
        d->next = plain_end;
        return T_NUMBER;
    }
    char *end;
    d->number = strtod(d->next, &end);
    if (end == d->next) return bad_token(d, "invalid number");
    d->next = end;
    return T_NUMBER;
}

static bool take_word(struct decoder *d, const char *word) {
    if (strncmp(d->next, word, strlen(word)) != 0) return false;
    d->next += strlen(word);
    return true;
}

static enum token_kind take_literal(struct decoder *d) {
    bool strict = !d->settings->decode_invalid_numbers;
    if (*d->next == '-' || is_digit(*d->next))
        return strict && is_invalid_number(d->next) ? bad_token(d, "invalid number")
                                                    : take_number(d);
    if (take_word(d, "true") || take_word(d, "false")) return T_BOOLEAN;
    if (take_word(d, "null")) return T_NULL;
    return !strict && is_invalid_number(d->next) ? take_number(d) : bad_token(d, "invalid token");
}

static enum token_kind take_mark(struct decoder *d, enum token_kind kind) {
    d->next++;
    return kind;
}

static inline enum token_kind take_token(struct decoder *d) {
    for (;; d->next++) {
        d->token_start = d->next;
        switch (*d->next) {
        case ' ':
        case '\t':
        case '\n':
        case '\r': continue;
        case '{': return take_mark(d, T_OBJ_BEGIN);
        case '}': return take_mark(d, T_OBJ_END);
        case '[': return take_mark(d, T_ARR_BEGIN);
        case ']': return take_mark(d, T_ARR_END);
        case ':': return take_mark(d, T_COLON);
        case ',': return take_mark(d, T_COMMA);
        case '"': return take_string(d);
        case '\0': return T_END;
        default: return take_literal(d);
        }
    }
}

static enum token_kind advance(struct decoder *d) {
    return d->kind = take_token(d);
}

/* Values */

static void refuse_token(struct decoder *d, const char *expected) {
    luaL_error(d->lua, "Expected %s but found %s at character %d", expected,
               d->kind == T_ERROR ? d->error : token_names[d->kind],
               (int)(d->token_start - d->start + 1));
}

static void open_table(struct decoder *d, int stack_slots) {
    if (++d->depth > d->settings->decode_max_depth || !lua_checkstack(d->lua, stack_slots))
        luaL_error(d->lua, "Found too many nested data structures (%d) at character %d", d->depth,
                   (int)(d->next - d->start));
    lua_newtable(d->lua);
}

/* After an item: whether another follows, whose first token it then takes. */
static bool has_more(struct decoder *d, enum token_kind end, const char *expected) {
    if (advance(d) == end) return false;
    if (d->kind != T_COMMA) refuse_token(d, expected);
    advance(d);
    return true;
}

static void push_value(struct decoder *d);

static void push_object(struct decoder *d) {
    open_table(d, 3);
    for (bool more = advance(d) != T_OBJ_END; more;
         more = has_more(d, T_OBJ_END, "comma or object end")) {
        if (d->kind != T_STRING) refuse_token(d, "object key string");
        lua_push_slice(d->lua, d->string);
        if (advance(d) != T_COLON) refuse_token(d, "colon");
        advance(d);
        push_value(d);
        lua_rawset(d->lua, -3);
    }
    d->depth--;
}

static void mark_as_array(lua_State *lua) {
    luaL_checkstack(lua, 3, "too many nested data structures");
    lua_createtable(lua, 0, 1);
    lua_pushboolean(lua, true);
    lua_setfield(lua, -2, JSON_ARRAY_MARK);
    lua_setmetatable(lua, -2);
}

static void push_array(struct decoder *d) {
    open_table(d, 2);
    if (d->settings->mark_arrays) mark_as_array(d->lua);
    int count = 0;
    for (bool more = advance(d) != T_ARR_END; more;
         more = has_more(d, T_ARR_END, "comma or array end")) {
        push_value(d);
        lua_rawseti(d->lua, -2, ++count);
    }
    d->depth--;
}

/* The value starts with the last token. */
static void push_value(struct decoder *d) {
    switch (d->kind) {
    case T_STRING: lua_push_slice(d->lua, d->string); break;
    case T_NUMBER: lua_pushnumber(d->lua, d->number); break;
    case T_BOOLEAN: lua_pushboolean(d->lua, *d->token_start == 't'); break;
    case T_NULL: lua_pushlightuserdata(d->lua, NULL); break;
    case T_OBJ_BEGIN: push_object(d); break;
    case T_ARR_BEGIN: push_array(d); break;
    default: refuse_token(d, "value");
    }
}

void json_decode(lua_State *lua, const struct json_settings *settings, struct slice text) {
    if (text.size >= 2 && (!text.data[0] || !text.data[1]))
        luaL_error(lua, "JSON parser does not support UTF-16 or UTF-32");
    const char *start = (const char *)text.data;
    struct decoder d = {.lua = lua, .settings = settings, .start = start, .next = start};
    advance(&d);
    push_value(&d);
    if (advance(&d) != T_END) refuse_token(&d, "the end");
}
