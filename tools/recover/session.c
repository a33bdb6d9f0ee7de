#include "tools/recover/session.h"

#include <inttypes.h>

#include "base/text.h"
#include "recovery/new_folder.h"
#include "recovery/rescue/pinned_folder.h"

void say(struct session *s, enum colour colour, const char *format, ...) {
    if (s->wants_json) return;
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_append_message(&line, format, arguments);
    va_end(arguments);
    progress_line_clear(&s->progress);
    bool is_plain = colour == COLOUR_PLAIN;
    printf("%s%s%s\n", is_plain ? "" : terminal_colour(stdout, colour), buffer_string(&line),
           is_plain ? "" : terminal_colour(stdout, COLOUR_PLAIN));
    buffer_free(&line);
}

const char *session_arguments_for(struct session *s, const char *folder) {
    s->suggestion.size = 0;
    text_append_shell_path(&s->suggestion, folder);
    if (s->has_databases)
        buffer_printf(&s->suggestion, " --databases %" PRId64, s->settings.databases);
    return buffer_string(&s->suggestion);
}

static void hear_warning(void *context, enum severity severity, const char *line) {
    struct session *s = context;
    if (severity != SEVERITY_WARNING) return;
    say(s, COLOUR_YELLOW, "%s.", line);
    buffer_append_sized(&s->warnings, slice_of(line));
}

static void hear_progress(void *context, const struct progress *progress) {
    struct session *s = context;
    progress_line_show_bytes(&s->progress, progress);
}

static void print_json(struct session *s, enum exit_status status) {
    json_begin_array(&s->json, "warnings");
    for (struct cursor in = cursor_over(buffer_slice(&s->warnings)); in.left;)
        json_bytes(&s->json, NULL, cursor_sized(&in));
    json_end_array(&s->json);
    json_boolean(&s->json, "ok", status == EXIT_FINE);
    json_end_object(&s->json);
    puts(buffer_string(&s->json.text));
}

enum exit_status session_run(const struct subcommand *command, int argc, char **argv) {
    struct session s = {.usage = &command->usage, .platform = platform_system()};
    settings_init(engine_setting_table, &s.settings);
    s.recovery = (struct recovery){.platform = &s.platform,
                                   .settings = &s.settings,
                                   .observer = {&s, hear_warning, hear_progress}};
    json_begin_object(&s.json, NULL);
    enum exit_status status = command->run(&s, argc, argv);
    progress_line_clear(&s.progress);
    if (s.wants_json && s.source && status != EXIT_USAGE) print_json(&s, status);
    recovery_free(&s.recovery);
    fs_close(s.recovery.fs);
    settings_free(engine_setting_table, &s.settings);
    buffer_free(&s.json.text);
    buffer_free(&s.warnings);
    buffer_free(&s.suggestion);
    return cli_finish(s.usage, status);
}

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct session *s = context;
    switch (id) {
    case OPTION_JSON: s->wants_json = true; return STATUS_OK;
    case OPTION_TO:
        s->target = argument;
        return *argument ? STATUS_OK : error_set(err, STATUS_INVALID, "the name is empty");
    case OPTION_DATABASES:
        s->has_databases = true;
        return setting_parse(settings_find(engine_setting_table, SLICE("databases")), &s->settings,
                             slice_of(argument), err);
    default: return s->handle_own_option(s->own_options, id, argument, err);
    }
}

bool session_parse(struct session *s, int argc, char **argv, cli_handler *handle, void *context,
                   enum exit_status *status) {
    s->handle_own_option = handle;
    s->own_options = context;
    struct cli_arguments arguments;
    if (!cli_parse(s->usage, argc, argv, handle_option, s, &arguments))
        *status = arguments.exit_status;
    else if (arguments.operand_count == 0)
        *status = cli_usage_error(s->usage, "name the %s",
                                  s->usage == &import_command.usage ? "file or folder to import"
                                                                    : "data folder");
    else if (arguments.operand_count > 1)
        *status = cli_usage_error(s->usage, "unexpected argument '%s'", arguments.operands[1]);
    else
        s->source = arguments.operands[0];
    return s->source != NULL;
}

enum status session_open(struct session *s, struct error *err) {
    json_text(&s->json, "source", s->source);
    enum status st = pinned_folder_open(s->source, &s->recovery.fs, err);
    return st == STATUS_OK && s->target ? new_folder_check(s->target, err) : st;
}

enum status session_write_target(struct session *s, struct error *err) {
    const struct recovery *r = &s->recovery;
    uint64_t size_bytes;
    enum status st =
        new_folder_write(s->target, r->engine, r->platform, r->observer, &size_bytes, err);
    if (st != STATUS_OK) return st;
    json_text(&s->json, "target", s->target);
    json_count(&s->json, "size_bytes", size_bytes);
    say(s, COLOUR_GREEN,
        "Wrote %s: %s at LSN %" PRIu64 ", %s. Serve it with: cairn-server --dir %s", s->target,
        counted(r->report.keys, "key").text, r->report.lsn, format_size(size_bytes).text,
        session_arguments_for(s, s->target));
    return STATUS_OK;
}

enum status session_name_earliest(struct session *s, uint64_t lsn, int64_t time_ms,
                                  struct error *err) {
    json_count(&s->json, "earliest_lsn", lsn);
    json_integer(&s->json, "earliest_time_ms", time_ms);
    struct error cause = *err;
    return error_set(err, STATUS_INVALID, "%s; the earliest point is LSN %" PRIu64 ", at %s",
                     cause.message, lsn, format_time(time_ms).text);
}

enum exit_status session_fail(struct session *s, enum status st, const struct error *err) {
    progress_line_clear(&s->progress);
    json_text(&s->json, "error", err->message);
    cli_fail(s->usage, "%s", err->message);
    if (st == STATUS_DAMAGED && s->usage != &salvage_command.usage)
        cli_note(s->usage, "to keep what can be trusted: cairn-recover salvage %s --to NEWDIR",
                 session_arguments_for(s, s->source));
    return EXIT_PROBLEM;
}
