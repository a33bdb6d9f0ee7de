/* What every subcommand of cairn-recover shares: its common options, its source folder, and its
 * report, which is either text or one JSON object. */
#pragma once

#include "base/cli/cli.h"
#include "base/cli/format.h"
#include "base/cli/json.h"
#include "base/cli/terminal.h"
#include "recovery/recover.h"

enum { OPTION_JSON, OPTION_DATABASES, OPTION_TO, FIRST_OWN_OPTION };

/* Rows for a subcommand's table of options. */
/* clang-format off */
#define JSON_OPTION {.name = "json", .id = OPTION_JSON, .summary = "report as one JSON object"}
#define DATABASES_OPTION {.name = "databases", .argument = "N", .id = OPTION_DATABASES, \
                          .summary = "the server's setting, if it is above 16"}
#define TO_OPTION {.name = "to", .argument = "NEWDIR", .id = OPTION_TO, \
                   .summary = "the folder to write, which must be new or empty"}
/* clang-format on */

struct session {
    const struct cli_usage *usage;
    const char *source, *target; /* `target` is NULL without --to */
    bool wants_json, has_databases;
    struct json json; /* an open object; it is printed only if it is wanted */

    struct platform platform;
    struct engine_settings settings;
    struct recovery recovery; /* of the source */
    struct progress_line progress;
    struct buffer warnings; /* sized */
    struct buffer suggestion;
    cli_handler *handle_own_option;
    void *own_options;
};

struct subcommand {
    const char *name, *summary;
    struct cli_usage usage;
    /* Takes the arguments from its name on. It calls session_parse first. */
    enum exit_status (*run)(struct session *s, int argc, char **argv);
};

extern const struct subcommand undo_command, check_command, replay_command, salvage_command,
    backup_command, import_command, export_command, resolve_command;

enum exit_status session_run(const struct subcommand *command, int argc, char **argv);

/* Takes the options and the one operand. `handle`, which may be NULL, gets the subcommand's own.
 * Returns false if the subcommand should return `*status` now. */
MUST_USE bool session_parse(struct session *s, int argc, char **argv, cli_handler *handle,
                            void *context, enum exit_status *status);
/* Pins the source for `recovery`, and checks the target if there is one. */
MUST_USE enum status session_open(struct session *s, struct error *err);
/* Writes the recovered engine to the target, and reports that. */
MUST_USE enum status session_write_target(struct session *s, struct error *err);
/* Adds to `err`, which says that a point is before the history, where that begins. */
enum status session_name_earliest(struct session *s, uint64_t lsn, int64_t time_ms,
                                  struct error *err);
/* Reports a failure, with advice if the source is damaged. */
enum exit_status session_fail(struct session *s, enum status st, const struct error *err);

/* `folder` for a shell, with the option that a suggested command needs to read it. Good until the
 * next call. */
const char *session_arguments_for(struct session *s, const char *folder);
/* One line of the text report. Control characters are escaped. */
void say(struct session *s, enum colour colour, const char *format, ...) PRINTF_LIKE(3);
