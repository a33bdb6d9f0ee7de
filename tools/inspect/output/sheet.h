/* A table of figures, which can be written for a terminal, as JSON or as HTML. */
#pragma once

#include "base/cli/json.h"

enum unit {
    UNIT_WORDS,  /* the program's own */
    UNIT_NAME,   /* a user's bytes, shortened; `number` is their whole size */
    UNIT_NUMBER, /* an LSN or a database */
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_SHARE, /* in hundredths of a percent */
    UNIT_TIME,
};

enum accuracy { ACCURACY_EXACT, ACCURACY_AT_LEAST, ACCURACY_ESTIMATE };

struct heading {
    const char *title, *json_name;
    enum unit unit;
};

struct cell {
    uint64_t number;
    enum accuracy accuracy;
    size_t text_at, text_size; /* in the sheet's `text` */
};

struct sheet {
    const char *title, *json_name;
    bool is_record;         /* it has one row, which is shown as a column */
    struct buffer headings; /* of struct heading */
    struct buffer cells;    /* of struct cell, row by row */
    struct buffer text;
    struct buffer note; /* printable; what the figures mean, and how far to trust them */
};

/* Adds a sheet to `sheets`, an array of them. It stays where it is until the next is added.
 * `headings` ends with one that has no title; NULL makes a record. */
struct sheet *sheet_add(struct buffer *sheets, const char *title, const char *json_name,
                        const struct heading *headings);
void sheets_free(struct buffer *sheets);

/* These fill the next cell. In a record, sheet_heading comes before each. */
void sheet_heading(struct sheet *s, const char *title, const char *json_name, enum unit unit);
void sheet_figure(struct sheet *s, uint64_t number, enum accuracy accuracy);
void sheet_name(struct sheet *s, struct slice start, size_t size);

static inline void sheet_number(struct sheet *s, uint64_t number) {
    sheet_figure(s, number, ACCURACY_EXACT);
}

static inline void sheet_words(struct sheet *s, const char *words) {
    sheet_name(s, slice_of(words), strlen(words));
}

static inline void sheet_fact(struct sheet *s, const char *title, const char *json_name,
                              enum unit unit, uint64_t number) {
    sheet_heading(s, title, json_name, unit);
    sheet_number(s, number);
}

static inline uint64_t share_of(uint64_t part, uint64_t whole) {
    return whole ? (uint64_t)((double)part * 10000 / (double)whole + 0.5) : 0;
}

/* Each takes an array of sheets. JSON goes into an open object. */
void sheets_to_text(const struct buffer *sheets, struct buffer *out);
void sheets_to_json(const struct buffer *sheets, struct json *j);
void sheets_to_html(const struct buffer *sheets, struct buffer *out);
