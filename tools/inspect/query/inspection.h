/* What every subcommand of cairn-aof shares: its source, its output and its exit status. Data goes
 * to the standard output; notes, damage and progress go to the standard error. */
#pragma once

#include "base/cli/cli.h"
#include "base/cli/format.h"
#include "base/cli/terminal.h"
#include "recovery/author_filter.h"
#include "tools/inspect/query/selection.h"
#include "tools/inspect/source/source.h"

#define DEFAULT_PATH "cairn-data"

struct inspection {
    const struct cli_usage *usage;
    const char *path;
    struct source source;
    struct buffer out; /* not yet written */
    struct progress_line progress;
    bool shows_progress;
    bool keeps_going;       /* after damage */
    struct buffer problems; /* of sized messages: the first few, for a report to repeat */
    uint64_t problem_count;
    bool met_log_damage;

    /* The first reading of the log says where the history begins, if the query reaches further. */
    const struct selection *query; /* NULL for all of time */
    bool has_told_start;

    struct author_filter authors;
    uint64_t anonymous_count; /* of the commands that it refused for having no known author */
};

enum { OPTION_CLIENT = 100, OPTION_USER };

/* Rows for a subcommand's table of options. inspection_parse puts these into `authors`. */
/* clang-format off */
#define AUTHOR_OPTIONS \
    {"client", "NAME|ADDRESS", \
     "only this client's writes: its name, HOST:PORT or HOST;\nor expiry or eviction", \
     OPTION_CLIENT, 0}, \
    {"user", "NAME", "only this user's writes", OPTION_USER, 0}
/* clang-format on */

struct inspector {
    const char *name, *summary;
    struct cli_usage usage;
    /* Takes the arguments from its name on. A problem makes EXIT_FINE into EXIT_PROBLEM. */
    enum exit_status (*run)(struct inspection *in, int argc, char **argv);
};

extern const struct inspector dump_inspector, history_inspector, diff_inspector, verify_inspector,
    stats_inspector, report_inspector;

enum exit_status inspection_run(const struct inspector *inspector, int argc, char **argv);

/* Takes the options, then `leading` operands of the subcommand's own, then perhaps the path.
 * Returns false if the subcommand should return `arguments->exit_status` now. */
MUST_USE bool inspection_parse(struct inspection *in, int argc, char **argv, cli_handler *handle,
                               void *context, int leading, struct cli_arguments *arguments);

/* These five report what goes wrong, and return false. */
MUST_USE bool inspection_open(struct inspection *in);
MUST_USE bool inspection_read_checkpoint(struct inspection *in, size_t index,
                                         struct key_visitor visitor);
/* False at the end of the log too. */
MUST_USE bool inspection_next(struct inspection *in, struct change *change);
/* Whether the query ends at or after `oldest`, a checkpoint that has been read. */
MUST_USE bool inspection_check_until(struct inspection *in, const struct selection *query,
                                     const struct source_checkpoint *oldest);
/* After the log has been read by time: whether it has times. */
bool inspection_check_times(struct inspection *in);
/* Whether its author is one of `authors`. */
bool inspection_accepts_author(struct inspection *in, const struct change *change);
/* Mentions a torn tail, and commands that `authors` could not judge. */
void inspection_end_log(struct inspection *in);

/* Says so if a bare number was taken as a time. */
void inspection_explain_point(struct inspection *in, const char *option, const struct point *point);
void inspection_note(struct inspection *in, const char *format, ...) PRINTF_LIKE(2);
void inspection_problem(struct inspection *in, const char *format, ...) PRINTF_LIKE(2);

/* Both write `out`, the second only if there is much of it. False once the output has failed. */
bool inspection_flush(struct inspection *in);
static inline bool inspection_spill(struct inspection *in) {
    return in->out.size < 64 * KIB || inspection_flush(in);
}

/* For output that is written while reading: progress would mix with it on a terminal or a pager. */
void inspection_stream(struct inspection *in);
