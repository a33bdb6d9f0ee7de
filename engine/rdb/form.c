#include "engine/rdb/form.h"

/* Nodes, length and last ID; first ID, highest deleted ID and entries added; then groups, each with
 * its pending entries and its consumers. */
#define STREAM_START "(ss)nnnnnnnn"
#define STREAM_GROUP "snnn(i8n)(s88(i))"
#define STREAM_PRODUCERS "nn(s(snn))nn"

static const struct form forms[] = {
    [FORM_STRING] = {TYPE_STRING, PACKING_NONE, "s"},
    [FORM_LIST] = {TYPE_LIST, PACKING_NONE, "(s)"},
    [FORM_LIST_ZIPLIST] = {TYPE_LIST, PACKING_ZIPLIST, "s"},
    [FORM_LIST_ZIPLISTS] = {TYPE_LIST, PACKING_ZIPLIST, "(s)"},
    [FORM_LIST_LISTPACKS] = {TYPE_LIST, PACKING_LISTPACK, "(ns)"},
    [FORM_SET] = {TYPE_SET, PACKING_NONE, "(s)"},
    [FORM_SET_INTSET] = {TYPE_SET, PACKING_INTSET, "s"},
    [FORM_SET_LISTPACK] = {TYPE_SET, PACKING_LISTPACK, "s"},
    [FORM_ZSET_TEXT_SCORES] = {TYPE_ZSET, PACKING_NONE, "(st)"},
    [FORM_ZSET] = {TYPE_ZSET, PACKING_NONE, "(s8)"},
    [FORM_ZSET_ZIPLIST] = {TYPE_ZSET, PACKING_ZIPLIST, "s"},
    [FORM_ZSET_LISTPACK] = {TYPE_ZSET, PACKING_LISTPACK, "s"},
    [FORM_HASH] = {TYPE_HASH, PACKING_NONE, "(ss)"},
    [FORM_HASH_ZIPMAP] = {TYPE_HASH, PACKING_ZIPMAP, "s"},
    [FORM_HASH_ZIPLIST] = {TYPE_HASH, PACKING_ZIPLIST, "s"},
    [FORM_HASH_LISTPACK] = {TYPE_HASH, PACKING_LISTPACK, "s"},
    [FORM_VALKEY_HASH_DEADLINES] = {TYPE_HASH, PACKING_NONE, "(ss8)"},
    [FORM_HASH_DEADLINES] = {TYPE_HASH, PACKING_NONE, "8(nss)"},
    [FORM_HASH_LISTPACK_DEADLINES] = {TYPE_HASH, PACKING_LISTPACK, "8s"},
    [FORM_STREAM] = {TYPE_STREAM, PACKING_LISTPACK, "(ss)nnn(snn(i8n)(s8(i)))"},
    [FORM_STREAM_COUNTERS] = {TYPE_STREAM, PACKING_LISTPACK, STREAM_START "(snnn(i8n)(s8(i)))"},
    [FORM_STREAM_ACTIVE_TIMES] = {TYPE_STREAM, PACKING_LISTPACK, STREAM_START "(" STREAM_GROUP ")"},
    [FORM_STREAM_PRODUCERS] = {TYPE_STREAM, PACKING_LISTPACK,
                               STREAM_START "(" STREAM_GROUP ")" STREAM_PRODUCERS},
    [FORM_STREAM_RELEASED] = {TYPE_STREAM, PACKING_LISTPACK,
                              STREAM_START "(" STREAM_GROUP "(i))" STREAM_PRODUCERS},
    [FORM_MODULE] = {TYPE_ANY, PACKING_NONE, "nm"},
    [FORM_ARRAY] = {TYPE_ANY, PACKING_NONE, "a"},
};

const struct form *form_find(enum rdb_dialect dialect, uint8_t number) {
    if (number >= COUNT_OF(forms) || !forms[number].outline) return NULL;
    if (number < FORM_VALKEY_HASH_DEADLINES) return &forms[number];
    bool is_valkeys = number == FORM_VALKEY_HASH_DEADLINES;
    return is_valkeys == (dialect == RDB_VALKEY) ? &forms[number] : NULL;
}

enum type rdb_value_type(const struct rdb_value *serialized) {
    const struct form *form = form_find(serialized->dialect, serialized->form);
    return form ? form->type : TYPE_ANY;
}

/* Tagged items up to a tag of 0. */
static void skip_module_data(struct wire *w) {
    enum { END, SIGNED, UNSIGNED, FLOAT, DOUBLE, STRING };
    for (uint64_t tag; (tag = wire_number(w)) != END;) {
        if (tag == SIGNED || tag == UNSIGNED)
            wire_number(w);
        else if (tag == FLOAT || tag == DOUBLE)
            cursor_take(&w->in, tag == FLOAT ? 4 : 8);
        else if (wire_require(w, tag == STRING, "a module's data has an unknown tag"))
            wire_skip_string(w);
    }
}

/* The count, perhaps a place to insert at, and for each element an index, a tag and a value. */
static void skip_array(struct wire *w) {
    enum { STRING, INTEGER, DOUBLE, SHORT_STRING };
    size_t count = wire_count(w);
    if (wire_number(w)) wire_number(w);
    for (; count > 0 && wire_ok(w); count--) {
        wire_number(w);
        uint64_t tag = wire_number(w);
        if (tag == INTEGER || tag == DOUBLE)
            cursor_take(&w->in, 8);
        else if (wire_require(w, tag <= SHORT_STRING, "an array's element has an unknown tag"))
            wire_skip_string(w);
    }
}

static void skip_part(struct wire *w, char letter) {
    switch (letter) {
    case 's': wire_skip_string(w); break;
    case 'n': wire_number(w); break;
    case '8': cursor_take(&w->in, 8); break;
    case 'i': cursor_take(&w->in, 16); break;
    case 'm': skip_module_data(w); break;
    case 'a': skip_array(w); break;
    default: {
        uint8_t size = cursor_u8(&w->in);
        cursor_take(&w->in, size < SCORE_NAN ? size : 0);
    }
    }
}

static const char *closing_bracket(const char *opening) {
    for (int depth = 0;; opening++) {
        depth += (*opening == '(') - (*opening == ')');
        if (depth == 0) return opening;
    }
}

void outline_skip(struct wire *w, const char *outline) {
    for (; *outline && *outline != ')'; outline++) {
        if (*outline != '(') {
            skip_part(w, *outline);
            continue;
        }
        for (size_t left = wire_count(w); left > 0 && wire_ok(w); left--)
            outline_skip(w, outline + 1);
        outline = closing_bracket(outline);
    }
}

/* Nine letters of six bits, and ten bits of version. */
struct module_name module_name_of(uint64_t id) {
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    struct module_name name = {0};
    for (unsigned i = 0; i < 9; i++) name.text[i] = letters[id >> (58 - 6 * i) & 63];
    return name;
}
