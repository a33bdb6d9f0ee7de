#include "base/setting.h"

#include <assert.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/glob.h"
#include "base/integer.h"

void settings_init(const struct setting *table, void *values) {
    for (const struct setting *s = table; s->name; s++) {
        struct error err;
        enum status st = setting_parse(s, values, slice_of(s->initial), &err);
        assert(st == STATUS_OK);
    }
}

void settings_free(const struct setting *table, void *values) {
    for (const struct setting *s = table; s->name; s++) {
        void *field = (char *)values + s->offset;
        if (s->kind == SETTING_BINARY) buffer_free(field);
        if (s->kind != SETTING_TEXT) continue;
        char **text = field;
        mem_free(*text);
        *text = NULL;
    }
}

const struct setting *settings_find(const struct setting *table, struct slice name) {
    for (const struct setting *s = table; s->name; s++)
        if (slice_is(name, s->name) || (s->alias && slice_is(name, s->alias))) return s;
    return NULL;
}

bool parse_byte_count(struct slice text, int64_t *bytes) {
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {{"", 1},        {"b", 1},        {"k", 1000},       {"kb", 1 << 10},
                 {"m", 1000000}, {"mb", 1 << 20}, {"g", 1000000000}, {"gb", 1 << 30}};
    size_t digits = 0;
    while (digits < text.size && text.data[digits] >= '0' && text.data[digits] <= '9') digits++;
    uint64_t number;
    if (!parse_uint64(slice_prefix(text, digits), &number)) return false;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (slice_is(slice_after(text, digits), units[i].name))
            return !__builtin_mul_overflow(number, units[i].bytes, bytes);
    return false;
}

static enum status parse_number(const struct setting *s, int64_t *field, struct slice text,
                                struct error *err) {
    int64_t number;
    if (s->kind == SETTING_BYTES && !parse_byte_count(text, &number))
        return error_set(err, STATUS_INVALID, "argument must be a memory value");
    if (s->kind == SETTING_INTEGER && !parse_int64(text, &number))
        return error_set(err, STATUS_INVALID, "argument couldn't be parsed into an integer");
    if (number < s->min || number > s->max)
        return error_set(err, STATUS_INVALID,
                         "argument must be between %" PRId64 " and %" PRId64 " inclusive", s->min,
                         s->max);
    *field = number;
    return STATUS_OK;
}

static enum status parse_choice(const struct setting *s, int *field, struct slice text,
                                struct error *err) {
    for (int i = 0; s->choices[i]; i++) {
        if (!glob_match_any_case(slice_of(s->choices[i]), text)) continue;
        *field = i;
        return STATUS_OK;
    }
    struct buffer list = {0};
    for (int i = 0; s->choices[i]; i++) buffer_printf(&list, "%s%s", i ? ", " : "", s->choices[i]);
    error_set(err, STATUS_INVALID, "argument(s) must be one of the following: %s",
              buffer_string(&list));
    buffer_free(&list);
    return STATUS_INVALID;
}

enum status setting_parse(const struct setting *s, void *values, struct slice text,
                          struct error *err) {
    void *field = (char *)values + s->offset;
    switch (s->kind) {
    case SETTING_BOOL:
        if (!slice_is(text, "yes") && !slice_is(text, "no"))
            return error_set(err, STATUS_INVALID, "argument must be 'yes' or 'no'");
        *(bool *)field = slice_is(text, "yes");
        return STATUS_OK;
    case SETTING_INTEGER:
    case SETTING_BYTES: return parse_number(s, field, text, err);
    case SETTING_CHOICE: return parse_choice(s, field, text, err);
    case SETTING_TEXT: {
        if (text.size && memchr(text.data, 0, text.size))
            return error_set(err, STATUS_INVALID, "argument must not hold a NUL byte");
        char *copy = mem_copy_string(text);
        mem_free(*(char **)field);
        *(char **)field = copy;
        return STATUS_OK;
    }
    case SETTING_BINARY:
        buffer_free(field);
        buffer_append(field, text);
        return STATUS_OK;
    default: return s->parse(field, text, err);
    }
}

void setting_format(const struct setting *s, const void *values, struct buffer *out) {
    const void *field = (const char *)values + s->offset;
    switch (s->kind) {
    case SETTING_BOOL: buffer_append(out, *(const bool *)field ? SLICE("yes") : SLICE("no")); break;
    case SETTING_INTEGER:
    case SETTING_BYTES: buffer_printf(out, "%" PRId64, *(const int64_t *)field); break;
    case SETTING_CHOICE: buffer_append(out, slice_of(s->choices[*(const int *)field])); break;
    case SETTING_TEXT: buffer_append(out, slice_of(*(char *const *)field)); break;
    case SETTING_BINARY: buffer_append(out, buffer_slice(field)); break;
    default: s->format(field, out);
    }
}
