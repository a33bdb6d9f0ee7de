/* Writes how a key has changed: as lines for people, which show only the rows that differ, or as
 * one line of JSON with both values whole. */
#pragma once

#include "base/cli/json.h"
#include "recovery/past/changes.h"
#include "tools/inspect/output/value_rows.h"

enum difference_kind { KEY_ADDED, KEY_REMOVED, KEY_CHANGED, DIFFERENCE_KINDS };

static inline enum difference_kind difference_kind_of(const struct key_change *change) {
    if (!change->before.digest) return KEY_ADDED;
    return change->after.digest ? KEY_CHANGED : KEY_REMOVED;
}

struct difference_printer {
    struct buffer *out;
    struct value_env env;
    bool wants_json, shortens;

    const char *colours[2], *plain;
    struct value_rows sides[2]; /* before and after */
    size_t line_count;          /* of rows that differ, for the key at hand */
    struct json json;
    struct buffer scratch;
};

/* `out` is borrowed, and is on its way to the standard output. */
struct difference_printer difference_printer_make(struct buffer *out, struct value_env env);
MUST_USE enum status difference_print(struct difference_printer *p, const struct key_change *change,
                                      struct error *err);
void difference_printer_free(struct difference_printer *p);
