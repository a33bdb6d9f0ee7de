/* The server's log of events, in the layout that tools for Redis's log expect:
 *
 *   4021:M 01 Mar 2026 14:05:09.123 * Ready to accept connections
 *
 * The file is opened for each line, so it can be rotated at any time. */
#pragma once

#include "server/config/config.h"

/* Takes each message, without a date or a line ending. */
struct log_sink {
    void (*write)(void *context, enum log_level level, const char *message); /* NULL drops them */
    void *context;
};

struct logger {
    const struct server_settings *settings;
    char *path; /* empty for the standard output; NULL for `sink` */
    struct log_sink sink;
};

/* Borrows `config`, and also logs why the process aborts if memory runs out. Close it even after a
 * failure. */
MUST_USE enum status logger_open(struct logger *l, const struct config *config, struct error *err);
void logger_close(struct logger *l);
/* Control characters are escaped, so a message is one line whatever it quotes. */
void logger_write(const struct logger *l, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);
