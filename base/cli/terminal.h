/* Colour and a progress line, both only on a terminal. */
#pragma once

#include <stdio.h>

#include "base/observer.h"
#include "base/slice.h"

enum colour { COLOUR_PLAIN, COLOUR_BOLD, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW };

/* The escape sequence; "" unless `stream` is a capable terminal and NO_COLOR is unset. */
const char *terminal_colour(FILE *stream, enum colour colour);

/* One line on the standard error that is rewritten in place. Start from all zeros. */
struct progress_line {
    int64_t next_us;
    bool shown;
};

/* Call as often as you like: it draws ten times a second at most, and not in the first tenth. */
void progress_line_show(struct progress_line *line, const char *format, ...) PRINTF_LIKE(2);
/* "replaying the log: 42% of 1.2 GB" */
void progress_line_show_bytes(struct progress_line *line, const struct progress *progress);
void progress_line_clear(struct progress_line *line); /* Before printing anything else. */
