/* The forms that a serialized value can have, and how to find where one ends without building it.
 */
#pragma once

#include "engine/rdb/rdb.h"
#include "engine/rdb/wire.h"

/* These numbers are Redis's. */
enum rdb_form {
    FORM_STRING = 0,
    FORM_LIST = 1,
    FORM_SET = 2,
    FORM_ZSET_TEXT_SCORES = 3,
    FORM_HASH = 4,
    FORM_ZSET = 5,
    FORM_MODULE = 7,
    FORM_HASH_ZIPMAP = 9,
    FORM_LIST_ZIPLIST = 10,
    FORM_SET_INTSET = 11,
    FORM_ZSET_ZIPLIST = 12,
    FORM_HASH_ZIPLIST = 13,
    FORM_LIST_ZIPLISTS = 14,
    FORM_STREAM = 15,
    FORM_HASH_LISTPACK = 16,
    FORM_ZSET_LISTPACK = 17,
    FORM_LIST_LISTPACKS = 18,
    FORM_STREAM_COUNTERS = 19, /* Each later form of stream adds to the one before. */
    FORM_SET_LISTPACK = 20,
    FORM_STREAM_ACTIVE_TIMES = 21,
    FORM_VALKEY_HASH_DEADLINES = 22, /* in Valkey's dialect only; those below, in Redis's only */
    FORM_HASH_DEADLINES = 24,
    FORM_HASH_LISTPACK_DEADLINES = 25,
    FORM_STREAM_PRODUCERS = 26,
    FORM_STREAM_RELEASED = 27,
    FORM_ARRAY = 28,
};

enum { NODE_PLAIN = 1, NODE_PACKED = 2 }; /* of a list in FORM_LIST_LISTPACKS */

/* How elements are packed into one string. */
enum packing { PACKING_NONE, PACKING_ZIPMAP, PACKING_ZIPLIST, PACKING_LISTPACK, PACKING_INTSET };

struct form {
    enum type type; /* TYPE_ANY if cairn has none such */
    enum packing packing;
    const char *outline; /* for outline_skip */
};

/* NULL if it is unknown. */
const struct form *form_find(enum rdb_dialect dialect, uint8_t number);

/* Passes over what `outline` describes, a letter for each part:
 *
 *   s  a string     8  eight bytes    t  a score as text    (...)  a count, and that many of these
 *   n  a number     i  a stream ID    m  a module's data    a      the content of an array */
void outline_skip(struct wire *w, const char *outline);

/* Names the module or the module's type that `id` stands for. */
struct module_name {
    char text[10];
};
struct module_name module_name_of(uint64_t id);

/* A score as text is a byte of size and the digits, or one of these. */
enum { SCORE_NAN = 253, SCORE_INFINITY, SCORE_MINUS_INFINITY };
