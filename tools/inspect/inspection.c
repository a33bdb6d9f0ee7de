#include "tools/inspect/inspection.h"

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
    return cli_finish(in.usage, status);
}

bool inspection_parse(struct inspection *in, int argc, char **argv, cli_handler *handle,
                      void *context, int leading, struct cli_arguments *arguments) {
    if (!cli_parse(in->usage, argc, argv, handle, context, arguments)) return false;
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
    if (st == STATUS_NOT_FOUND)
        inspection_note(in, "%s has just been removed",
                        source_checkpoint(&in->source, index)->file.text);
    else if (st != STATUS_OK && !ferror(stdout))
        inspection_problem(in, "%s", err.message);
    return st == STATUS_OK;
}

bool inspection_next(struct inspection *in, struct change *change) {
    for (;;) {
        struct error err;
        enum status st = source_next(&in->source, change, &err);
        if (st == STATUS_OK || st == STATUS_NOT_FOUND) return st == STATUS_OK;
        inspection_problem(in, "%s", err.message);
        in->met_log_damage = true;
        if (st != STATUS_DAMAGED || !in->keeps_going) return false;
    }
}

void inspection_end_log(struct inspection *in) {
    if (in->source.torn_tail.message[0]) inspection_note(in, "%s", in->source.torn_tail.message);
}
