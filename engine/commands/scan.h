/* What SCAN, HSCAN, SSCAN and ZSCAN share: their options and the shape of their reply. */
#pragma once

#include "engine/call/call.h"

struct scan {
    struct call *call;
    uint64_t cursor; /* a table position, below TABLE_END */
    size_t count;
    struct slice pattern;
    bool has_pattern;
    bool with_values; /* false after NOVALUES */
    struct slice type_name;
    bool has_type;
    size_t replies; /* given so far */
};

/* Offers the items from `scan->cursor` on and returns the next position, or TABLE_END. A value in a
 * compact encoding offers them all. */
typedef uint64_t scan_step(struct scan *scan, const struct value *value);

/* Replies with `name` if it matches the pattern, and returns whether it did. If the item has a
 * value, the caller then replies with the value and adds one to `replies`. */
bool scan_offer(struct scan *scan, struct slice name);

/* The whole of a command of the form "key cursor [MATCH pattern] [COUNT count] [NOVALUES]". */
enum status scan_collection(struct call *call, enum type type, scan_step *step);
/* The whole of SCAN; `step` gets no value. */
enum status scan_keyspace(struct call *call, scan_step *step);
