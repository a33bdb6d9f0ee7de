#include <inttypes.h>

#include "tools/inspect/output/difference.h"
#include "tools/inspect/query/inspection.h"

enum { OPTION_SINCE, OPTION_UNTIL, OPTION_KEY, OPTION_JSON, OPTION_FULL };

struct diff {
    struct inspection *in;
    struct write_selection selection;
    struct point since, until;
    bool has_since, wants_json, is_full;
};

static void print_changes(struct diff *d, struct changes *changes) {
    struct inspection *in = d->in;
    struct difference_printer printer = difference_printer_make(&in->out, in->source.engine->env);
    printer.wants_json = d->wants_json;
    printer.shortens = !d->is_full;
    uint64_t counts[DIFFERENCE_KINDS] = {0};
    for (size_t i = 0; i < changes_count(changes) && inspection_spill(in); i++) {
        const struct key_change *change = changes_at(changes, i);
        if (change->before.digest == change->after.digest) continue;
        counts[difference_kind_of(change)]++;
        struct error err;
        if (difference_print(&printer, change, &err) != STATUS_OK)
            inspection_problem(in, "%s", err.message);
    }
    difference_printer_free(&printer);
    if (changes->function_count)
        inspection_note(in, "passed over %s, which dump --command function lists",
                        counted(changes->function_count, "FUNCTION command").text);
    if (changes->unsigned_count && author_filter_is_set(&d->selection.authors))
        inspection_note(in, "passed over %s whose author the log does not name",
                        counted(changes->unsigned_count, "write").text);
    inspection_note(in, "%s added, %s removed and %s changed, by %s",
                    counted(counts[KEY_ADDED], "key").text, format_count(counts[KEY_REMOVED]).text,
                    format_count(counts[KEY_CHANGED]).text,
                    counted(changes->write_count, "write").text);
}

static void compare(struct diff *d) {
    struct inspection *in = d->in;
    struct changes changes = {
        .folder = source_folder(&in->source), .selection = &d->selection, .keeps_after = true};
    struct error err;
    if (changes_find(&changes, &err) == STATUS_OK)
        print_changes(d, &changes);
    else if (changes.start.lsn)
        inspection_problem(in, "%s; the earliest point is LSN %" PRIu64 ", at %s", err.message,
                           changes.start.lsn, format_time(changes.start.time_ms).text);
    else
        inspection_problem(in, "%s", err.message);
    changes_free(&changes);
}

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct diff *d = context;
    struct write_selection *s = &d->selection;
    d->has_since |= id == OPTION_SINCE;
    switch (id) {
    case OPTION_SINCE: return point_parse(argument, clock_wall_ms(&system_clock), &d->since, err);
    case OPTION_UNTIL: return point_parse(argument, clock_wall_ms(&system_clock), &d->until, err);
    case OPTION_KEY: *ARRAY_PUSH(&s->globs, struct slice) = slice_of(argument); break;
    case OPTION_JSON: d->wants_json = true; break;
    case OPTION_FULL: d->is_full = true; break;
    }
    return STATUS_OK;
}

static enum exit_status diff(struct diff *d) {
    struct inspection *in = d->in;
    if (!d->has_since) return cli_usage_error(in->usage, "--since is required");
    if (point_is_after(&d->since, &d->until))
        return cli_usage_error(in->usage, "--since comes after --until");
    if (!inspection_open(in)) return EXIT_PROBLEM;
    if (in->source.kind != SOURCE_FOLDER)
        return cli_usage_error(in->usage, "%s is not a data folder of cairn's", in->path);
    inspection_explain_point(in, "--since", &d->since);
    inspection_explain_point(in, "--until", &d->until);
    struct write_selection *s = &d->selection;
    if (d->since.is_time) s->since_ms = d->since.time_ms;
    if (d->until.is_time) s->until_ms = d->until.time_ms;
    if (!d->since.is_time) s->first_lsn = d->since.lsn;
    if (!d->until.is_time) s->last_lsn = d->until.lsn;
    s->authors = in->authors; /* borrowed */
    compare(d);
    return EXIT_FINE;
}

static enum exit_status run(struct inspection *in, int argc, char **argv) {
    struct diff d = {.in = in, .selection = ALL_WRITES, .until.lsn = UINT64_MAX};
    struct cli_arguments arguments;
    if (inspection_parse(in, argc, argv, handle_option, &d, 0, &arguments))
        arguments.exit_status = diff(&d);
    buffer_free(&d.selection.globs);
    return arguments.exit_status;
}

static const struct cli_option options[] = {
    {"since", "LSN|TIME",
     "from just before this LSN or time: '2026-03-01 14:05',\n14:05, @1772370300 or '1 hour ago'",
     OPTION_SINCE, 0},
    {"until", "LSN|TIME", "up to and including this one, instead of the end", OPTION_UNTIL, 0},
    {"key", "GLOB", "only such keys", OPTION_KEY, 'k'},
    AUTHOR_OPTIONS,
    {"json", NULL, "JSON Lines with db, key, change, before and after", OPTION_JSON, 0},
    {"full", NULL, "do not shorten long values", OPTION_FULL, 0},
    {0},
};

const struct inspector diff_inspector = {
    .name = "diff",
    .summary = "show the keys that were added, removed and changed",
    .usage = {.program = "cairn-aof diff",
              .synopsis = "[DIR] --since LSN|TIME [OPTION...]",
              .description =
                  "Shows each key as it was before the first selected write to it, and after the\n"
                  "last. --key, --client and --user may be repeated. cairn-recover undo takes the\n"
                  "same selection.",
              .options = options,
              .examples =
                  "cairn-aof diff cairn-data --since '1 hour ago' --key 'user:*'\n"
                  "cairn-aof diff cairn-data --since 14:05 --until 14:10 --client deploy-42"},
    .run = run,
};
