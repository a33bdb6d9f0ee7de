#include "base/cli/terminal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/cli/format.h"
#include "base/clock.h"

enum { REDRAW_US = 100000 };

static bool is_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *terminal_colour(FILE *stream, enum colour colour) {
    static const char *const sequences[] = {[COLOUR_PLAIN] = "\033[0m",
                                            [COLOUR_BOLD] = "\033[1m",
                                            [COLOUR_RED] = "\033[31m",
                                            [COLOUR_GREEN] = "\033[32m",
                                            [COLOUR_YELLOW] = "\033[33m"};
    const char *refusal = getenv("NO_COLOR");
    return is_terminal(stream) && !(refusal && *refusal) ? sequences[colour] : "";
}

void progress_line_show(struct progress_line *line, const char *format, ...) {
    int64_t now_us = clock_steady_us(&system_clock);
    if (now_us < line->next_us) return;
    bool first = line->next_us == 0;
    line->next_us = now_us + REDRAW_US;
    if (first || !is_terminal(stderr)) return;

    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct winsize window = {0}; /* A line that wrapped could not be rewritten. */
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : 79, text);
    line->shown = true;
}

void progress_line_show_bytes(struct progress_line *line, const struct progress *progress) {
    uint64_t total = MAX(MAX(progress->total_bytes, progress->done_bytes), 1);
    progress_line_show(line, "%s: %.0f%% of %s", progress->activity,
                       100 * (double)progress->done_bytes / (double)total, format_size(total).text);
}

void progress_line_clear(struct progress_line *line) {
    if (line->shown) fputs("\r\033[K", stderr);
    line->shown = false;
}
