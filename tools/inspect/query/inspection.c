#include "tools/inspect/query/inspection.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROBLEMS_KEPT = 100 };

bool inspection_flush(struct inspection *in) {
    progress_line_clear(&in->progress);
    if (in->out.size) fwrite(in->out.data, 1, in->out.size, stdout);
    buffer_reset(&in->out, MIB);
    return fflush(stdout) == 0 && !ferror(stdout);
}

void inspection_stream(struct inspection *in) {
    struct stat about;
    in->shows_progress = fstat(STDOUT_FILENO, &about) == 0 && S_ISREG(about.st_mode);
}

static void tell(struct inspection *in, bool is_problem, const char *format, va_list arguments) {
    struct buffer message = {0};
    buffer_vprintf(&message, format, arguments);
    inspection_flush(in);
    cli_note(in->usage, "%s", buffer_string(&message));
    if (is_problem && in->problem_count++ < PROBLEMS_KEPT)
        buffer_append_sized(&in->problems, buffer_slice(&message));
    buffer_free(&message);
}

void inspection_note(struct inspection *in, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(in, false, format, arguments);
    va_end(arguments);
}

void inspection_problem(struct inspection *in, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(in, true, format, arguments);
    va_end(arguments);
}

void inspection_explain_point(struct inspection *in, const char *option,
                              const struct point *point) {
    if (point->is_time && point->lsn)
        inspection_note(in, "%s %" PRIu64 " was %s", option, point->lsn, point->assumption);
}

static void hear_note(void *context, enum severity severity, const char *line) {
    (void)severity;
    inspection_note(context, "%s", line);
}

static void hear_progress(void *context, const struct progress *progress) {
    struct inspection *in = context;
    if (in->shows_progress) progress_line_show_bytes(&in->progress, progress);
}

enum exit_status inspection_run(const struct inspector *inspector, int argc, char **argv) {
    struct inspection in = {.usage = &inspector->usage, .shows_progress = isatty(STDERR_FILENO)};
    in.source.observer = (struct observer){&in, hear_note, hear_progress};
    enum exit_status status = inspector->run(&in, argc, argv);
    inspection_flush(&in);
    if (status == EXIT_FINE && in.problem_count) status = EXIT_PROBLEM;
    source_close(&in.source);
    buffer_free(&in.out);
    buffer_free(&in.problems);
    author_filter_free(&in.authors);
    return cli_finish(in.usage, status);
}

struct parsing {
    struct inspection *in;
    cli_handler *handle;
    void *context;
};

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct parsing *p = context;
    if (id != OPTION_CLIENT && id != OPTION_USER) return p->handle(p->context, id, argument, err);
    if (!*argument) return error_set(err, STATUS_INVALID, "the name is empty");
    if (id == OPTION_CLIENT)
        author_filter_add_client(&p->in->authors, argument);
    else
        author_filter_add_user(&p->in->authors, argument);
    return STATUS_OK;
}

bool inspection_parse(struct inspection *in, int argc, char **argv, cli_handler *handle,
                      void *context, int leading, struct cli_arguments *arguments) {
    struct parsing parsing = {in, handle, context};
    if (!cli_parse(in->usage, argc, argv, handle_option, &parsing, arguments)) return false;
    if (arguments->operand_count > leading + 1) {
        arguments->exit_status = cli_usage_error(in->usage, "unexpected argument '%s'",
                                                 arguments->operands[leading + 1]);
        return false;
    }
    bool has_path = arguments->operand_count > leading;
    in->path = has_path ? arguments->operands[leading] : DEFAULT_PATH;
    if (has_path || access(DEFAULT_PATH, F_OK) == 0) return true;
    arguments->exit_status = cli_usage_error(
        in->usage, "name a folder or a file to read, as there is no ./" DEFAULT_PATH);
    return false;
}

bool inspection_open(struct inspection *in) {
    struct error err;
    enum status st = source_open(&in->source, in->path, &err);
    if (st != STATUS_OK) inspection_problem(in, "%s", err.message);
    return st == STATUS_OK;
}

bool inspection_read_checkpoint(struct inspection *in, size_t index, struct key_visitor visitor) {
    struct error err;
    enum status st = source_read_checkpoint(&in->source, index, visitor, &err);
    if (st != STATUS_OK && !ferror(stdout)) inspection_problem(in, "%s", err.message);
    return st == STATUS_OK;
}

/* No output would pass for nothing having happened. `first` is NULL if the log is empty. */
static void tell_start(struct inspection *in, const struct change *first) {
    const struct source *source = &in->source;
    const struct selection *query = in->query;
    uint64_t lsn = source->first_lsn;
    int64_t time_ms = first ? first->time_ms : NO_TIME;
    in->has_told_start = true;
    if (source->starts_empty || source->kind == SOURCE_CHECKPOINT) return;
    if (query && (query->since.is_time ? time_ms != NO_TIME && query->since.time_ms >= time_ms
                                       : query->since.lsn >= lsn))
        return;

    struct buffer text = {0};
    buffer_printf(&text, "the history begins at LSN %" PRIu64, lsn);
    if (time_ms != NO_TIME && first->lsn == lsn)
        buffer_printf(&text, ", at %s", format_time(time_ms).text);
    if (source_checkpoint_count(source))
        buffer_printf(&text, "; of earlier commands only the outcome is kept, in %s",
                      source_checkpoint(source, 0)->file.text);
    bool has_read_keys = source_checkpoint_count(source) && source_checkpoint(source, 0)->was_tried;
    if (query && !has_read_keys && selection_ends_before(query, lsn, time_ms))
        inspection_problem(in, "--until is too early: %s", buffer_string(&text));
    else
        inspection_note(in, "%s", buffer_string(&text));
    buffer_free(&text);
}

bool inspection_next(struct inspection *in, struct change *change) {
    for (;;) {
        struct error err;
        enum status st = source_next(&in->source, change, &err);
        if (!in->has_told_start) tell_start(in, st == STATUS_OK ? change : NULL);
        if (st == STATUS_OK || st == STATUS_NOT_FOUND) return st == STATUS_OK;
        inspection_problem(in, "%s", err.message);
        in->met_log_damage = true;
        if (st != STATUS_DAMAGED || !in->keeps_going) return false;
    }
}

bool inspection_check_until(struct inspection *in, const struct selection *query,
                            const struct source_checkpoint *oldest) {
    if (!selection_ends_before(query, oldest->lsn, oldest->time_ms)) return true;
    inspection_problem(in,
                       "--until comes before the oldest keys: the history begins with %s, at LSN "
                       "%" PRIu64 ", at %s",
                       oldest->file.text, oldest->lsn, format_time(oldest->time_ms).text);
    return false;
}

bool inspection_check_times(struct inspection *in) {
    const struct log_totals *totals = &in->source.totals;
    if (totals->commands == 0 || totals->latest_ms != NO_TIME) return true;
    inspection_problem(in, "this log has no times to filter by: Redis writes them with "
                           "'aof-timestamp-enabled yes'");
    return false;
}

bool inspection_accepts_author(struct inspection *in, const struct change *change) {
    if (author_filter_accepts(&in->authors, &change->author)) return true;
    in->anonymous_count += change->author.kind == AUTHOR_UNKNOWN;
    return false;
}

void inspection_end_log(struct inspection *in) {
    if (in->anonymous_count)
        inspection_note(in, "left out %s for which the log does not say who made them",
                        counted(in->anonymous_count, "command").text);
    if (in->source.torn_tail.message[0]) inspection_note(in, "%s", in->source.torn_tail.message);
}
