/* The text of a config file, a line at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a file, or with "-" the standard input, to `text`. */
MUST_USE enum status config_text_load(const char *path, struct buffer *text, struct error *err);
/* Replaces the file in one step, keeping its mode. A new one is for its owner alone. */
MUST_USE enum status config_text_save(const char *path, struct slice text, struct error *err);
/* Refuses what is no text. `origin` names it in the message. */
MUST_USE enum status config_text_check(struct slice text, const char *origin, struct error *err);

struct config_line {
    struct slice rest; /* the text after this line */
    size_t number;     /* from 1 */
    struct slice text;
    struct slice ending; /* LF, CRLF, CR or nothing */
    bool balanced;       /* whether its quotes are; if not it has no words */
    const struct slice *words;
    size_t word_count; /* 0 for a comment */

    struct buffer word_slices, word_bytes;
};

/* A place before the first line, and after any byte order mark. */
struct config_line config_text_start(struct slice text);
bool config_text_next(struct config_line *line);
void config_text_end(struct config_line *line);
