/* Users' bytes as text that is safe to show. Control characters here include those that reorder
 * text or are invisible in it. */
#pragma once

#include "base/buffer.h"

enum { TEXT_BRIEF_BYTES = 80 };

/* What follows a noun that has this count. */
static inline const char *text_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

bool text_is_utf8(struct slice bytes);
/* In a terminal's columns. Wide characters count double only under a UTF-8 locale. */
size_t text_width(struct slice text);

/* One argument as redis-cli reads it: bare if it can be, or else quoted, with control characters
 * and invalid UTF-8 escaped. */
void text_append_word(struct buffer *out, struct slice bytes);
/* The same for its first TEXT_BRIEF_BYTES, with "..." after them if there are more. */
void text_append_brief(struct buffer *out, struct slice bytes);
/* These two make one argument of a shell command. */
void text_append_shell_word(struct buffer *out, const char *word);
void text_append_shell_path(struct buffer *out, const char *path);
/* `text` with control characters, other than line feeds, and invalid UTF-8 as \xNN. */
void text_append_printable(struct buffer *out, struct slice text);
/* The same for what vprintf would write. */
void text_append_message(struct buffer *out, const char *format, va_list arguments);
/* A JSON string. `text` must be UTF-8. */
void text_append_json(struct buffer *out, struct slice text);
