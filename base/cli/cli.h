/* The command line, as all of cairn's programs treat it: options, --help, --version, messages and
 * exit statuses. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

enum exit_status {
    EXIT_FINE = 0,
    EXIT_PROBLEM = 1, /* with the data or the run */
    EXIT_USAGE = 2,
};

/* A table of these ends with a row that has no name. --help and --version need no rows. */
struct cli_option {
    const char *name;     /* without its dashes */
    const char *argument; /* its placeholder in the help; NULL if it takes none */
    const char *summary;
    int id;      /* for the handler */
    char letter; /* of a short form, or 0 */
};

struct cli_usage {
    const char *program;  /* "cairn-recover", or with its subcommand "cairn-recover check" */
    const char *synopsis; /* what follows that; several forms go on lines of their own */
    const char *description;
    const struct cli_option *options; /* may be NULL */
    const char *examples;             /* lines, which the help indents; may be NULL */
};

struct cli_arguments {
    char **operands; /* what was not an option, and all after "--"; ends with NULL */
    int operand_count;
    enum exit_status exit_status; /* when cli_parse returns false */
};

/* Takes one option; `argument` is NULL if it has none. A failure is wrong usage, and its message is
 * shown after the option's name. */
typedef enum status cli_handler(void *context, int id, const char *argument, struct error *err);

/* Parses argv[1] onwards, which it reorders. Returns false if the program should now exit, having
 * shown the help, the version or a usage error. */
MUST_USE bool cli_parse(const struct cli_usage *usage, int argc, char **argv, cli_handler *handle,
                        void *context, struct cli_arguments *out);

struct cli_command {
    const char *name, *summary;
};

/* For a program with subcommands: finds the one that argv[1] names. Otherwise it shows the help,
 * which lists them, the version or a usage error, and returns false. */
MUST_USE bool cli_choose(const struct cli_usage *usage, const struct cli_command *commands,
                         size_t count, int argc, char **argv, size_t *chosen,
                         enum exit_status *status);

/* For a handler: a whole number from `min` to `max`. */
MUST_USE enum status cli_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value,
                                      struct error *err);

/* These print and return the exit status that goes with it. Control characters in a message are
 * escaped. */
enum exit_status cli_help(const struct cli_usage *usage);
enum exit_status cli_version(const struct cli_usage *usage);
enum exit_status cli_usage_error(const struct cli_usage *usage, const char *format, ...)
    PRINTF_LIKE(2);
enum exit_status cli_fail(const struct cli_usage *usage, const char *format, ...) PRINTF_LIKE(2);
/* A line on the standard error, as cli_fail writes it, that decides nothing. */
void cli_note(const struct cli_usage *usage, const char *format, ...) PRINTF_LIKE(2);
/* For the end of main: `status`, or a failure if the standard output could not be written. */
enum exit_status cli_finish(const struct cli_usage *usage, enum exit_status status);
