/* Named settings. A layer keeps its settings in a plain struct and describes them in a table, which
 * gives the config file, the flags, CONFIG and the library one way to read and write them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum setting_kind {
    SETTING_BOOL,    /* bool: yes or no */
    SETTING_INTEGER, /* int64_t from `min` to `max` */
    SETTING_BYTES,   /* the same, with an optional unit: 1k is 1000 and 1kb is 1024 */
    SETTING_CHOICE,  /* int, or an enum: an index into `choices` */
    SETTING_TEXT,    /* char *, owned and never NULL */
    SETTING_BINARY,  /* struct buffer: any bytes, as a password may have */
    SETTING_CUSTOM,  /* whatever `parse` and `format` agree on; it must own no memory */
};

enum setting_flag {
    SETTING_FIXED = 1 << 0,  /* only at start-up */
    SETTING_SECRET = 1 << 1, /* never written to a log */
    SETTING_WORDS = 1 << 2,  /* several words in a config file, joined by spaces */
};

/* A table of these ends with a row that has no name. */
struct setting {
    const char *name;
    const char *alias; /* an older name, or NULL */
    enum setting_kind kind;
    unsigned flags;
    size_t offset; /* of the field in the layer's struct */
    const char *initial;
    int64_t min, max;
    const char *const *choices; /* ends with NULL */
    enum status (*parse)(void *field, struct slice text, struct error *err);
    void (*format)(const void *field, struct buffer *out);
    const char *summary;
};

/* Gives every field of the zeroed struct `values` its initial value. */
void settings_init(const struct setting *table, void *values);
void settings_free(const struct setting *table, void *values);
/* By name or alias, in any letter case. NULL if there is none. */
const struct setting *settings_find(const struct setting *table, struct slice name);

/* On failure the field is unchanged, and the message is the cause as CONFIG SET words it. */
MUST_USE enum status setting_parse(const struct setting *s, void *values, struct slice text,
                                   struct error *err);
void setting_format(const struct setting *s, const void *values, struct buffer *out);

MUST_USE bool parse_byte_count(struct slice text, int64_t *bytes);
