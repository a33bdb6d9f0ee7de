#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/call/registry.h"
#include "tools/inspect/resp/rebuild.h"

enum { FOLLOW_POLL_MS = 50, FOLLOW_GRACE_MS = 1000 };
enum { DEFAULT_DATABASES = 1024, DATABASES_MAX = 65536 };

enum {
    OPTION_KEY,
    OPTION_COMMAND,
    OPTION_DB,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_FOLLOW,
    OPTION_JSON,
    OPTION_RESP,
    OPTION_VERBATIM,
    OPTION_LIBRARIES,
    OPTION_FLUSH,
    OPTION_DATABASES,
    OPTION_WITH_KEYS,
    OPTION_KEEP_GOING,
};

struct dump {
    struct inspection *in;
    struct selection selection;
    struct buffer names; /* of struct slice: the commands that are wanted */
    bool with_keys, is_verbatim;
    enum print_form form;

    struct printer printer;
    struct footprint footprint;
    const struct source_checkpoint *checkpoint; /* whose keys come first */
    struct buffer payload;
    struct rebuild *rebuild; /* NULL when commands are listed as they were logged */
};

/* ---- Filters ---- */

static bool has_wanted_name(const struct dump *d, struct slice name) {
    const struct slice *names = ARRAY_ITEMS(&d->names, struct slice);
    for (size_t i = 0; i < ARRAY_COUNT(&d->names, struct slice); i++)
        if (names[i].size == name.size &&
            strncasecmp((const char *)names[i].data, (const char *)name.data, name.size) == 0)
            return true;
    return d->names.size == 0;
}

static bool has_wanted_key(struct dump *d, const struct change *c) {
    if (d->selection.globs.size == 0) return true;
    footprint_find(&d->footprint, c);
    for (size_t i = 0; i < d->footprint.count; i++)
        if (selection_has_name(&d->selection, d->footprint.touches[i].key)) return true;
    return false;
}

static bool is_by_time(const struct dump *d) {
    return d->selection.since.is_time || d->selection.until.is_time;
}

static bool is_in_range(const struct dump *d, uint64_t lsn, int64_t time_ms) {
    if (time_ms == NO_TIME && is_by_time(d)) return false;
    return !selection_starts_after(&d->selection, lsn, time_ms) &&
           !selection_ends_before(&d->selection, lsn, time_ms);
}

static bool is_wanted(struct dump *d, const struct change *c) {
    return is_in_range(d, c->lsn, c->time_ms) && selection_has_db(&d->selection, c->db) &&
           has_wanted_name(d, c->argv[0]) && has_wanted_key(d, c) &&
           inspection_accepts_author(d->in, c);
}

/* cairn logs effects, so a filter on some commands would match nothing, and mislead. */
static bool check_names(struct dump *d) {
    const struct source *source = &d->in->source;
    size_t count = source->kind == SOURCE_REDIS ? 0 : ARRAY_COUNT(&d->names, struct slice);
    for (size_t i = 0; i < count; i++) {
        struct slice name = ARRAY_ITEMS(&d->names, struct slice)[i];
        const struct command *command = registry_find(source->engine->registry, name);
        if (!command) {
            cli_usage_error(d->in->usage, "--command: there is no '%.*s'", SLICE_ARGS(name));
            return false;
        }
        if (registry_by_opcode(source->engine->registry, command->opcode) != command)
            inspection_note(d->in,
                            "'%s' is never logged under that name: the log holds what "
                            "commands changed, and 'cairn-aof stats' lists the names",
                            command->name);
    }
    return true;
}

/* ---- Reading ---- */

static enum status print_key(void *context, const struct stored_key *key, struct error *err) {
    struct dump *d = context;
    struct change at = {
        .lsn = d->checkpoint->lsn, .time_ms = d->checkpoint->time_ms, .db = key->db};
    if (!is_in_range(d, at.lsn, at.time_ms) || !has_wanted_name(d, SLICE("RESTORE")) ||
        !selection_has_key(&d->selection, (struct db_key){key->db, key->name}))
        return STATUS_OK;
    d->payload.size = 0;
    enum status st = source_dump_value(&d->in->source, &d->payload, err);
    if (st != STATUS_OK) return st;
    printer_add_restore(&d->printer, at, key->name, key->deadline_ms, buffer_slice(&d->payload));
    return inspection_spill(d->in) ? STATUS_OK : error_set(err, STATUS_IO, "the output failed");
}

/* Returns false if the log should not follow. */
static bool print_earlier_keys(struct dump *d) {
    struct source *source = &d->in->source;
    if (source->starts_empty || source_checkpoint_count(source) == 0) return true;
    const struct source_checkpoint *oldest = source_checkpoint(source, 0);
    const struct point *since = &d->selection.since;
    if (!since->is_time && since->lsn > oldest->lsn) return true;
    if (!d->with_keys && (d->form != PRINT_RESP || author_filter_is_set(&d->in->authors)))
        return true;
    d->checkpoint = oldest;
    source->from_lsn = oldest->lsn + 1;
    if (!inspection_read_checkpoint(d->in, 0, (struct key_visitor){NULL, print_key, d}))
        return d->in->keeps_going;
    struct change at = {.lsn = oldest->lsn, .time_ms = oldest->time_ms};
    if (is_in_range(d, at.lsn, at.time_ms) && has_wanted_name(d, SLICE("FUNCTION")) &&
        selection_has_all_keys(&d->selection))
        printer_add_libraries(&d->printer, at, source->engine->libraries, false);
    return inspection_check_until(d->in, &d->selection, oldest);
}

/* Returns whether more could be wanted. */
static bool print_change(struct dump *d, const struct change *c) {
    if (d->rebuild) return rebuild_take(d->rebuild, c);
    if (c->lsn >= d->in->source.from_lsn && is_wanted(d, c)) printer_add(&d->printer, c, SLICE(""));
    return true;
}

/* The same. */
static bool print_available(struct dump *d) {
    const struct point *until = &d->selection.until;
    for (struct change change; inspection_next(d->in, &change);) {
        if (!until->is_time && change.lsn > until->lsn) return false;
        if (until->is_time && !d->rebuild && change.time_ms > until->time_ms) return false;
        if (!print_change(d, &change) || !inspection_spill(d->in)) return false;
        if (!until->is_time && change.lsn == until->lsn && !change.in_transaction) return false;
    }
    if (d->in->met_log_damage && !d->in->keeps_going) return false;
    if (!until->is_time) return d->in->source.totals.last_lsn < until->lsn;
    return clock_wall_ms(&system_clock) - FOLLOW_GRACE_MS <= until->time_ms;
}

/* Watches the output meanwhile, so that a reader's leaving is noticed although nothing is written.
 */
static void wait_for_more(void) {
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, FOLLOW_POLL_MS) > 0) raise(SIGPIPE);
}

static void print_log(struct dump *d) {
    for (;;) {
        bool wants_more = print_available(d);
        printer_end_unit(&d->printer);
        if (!inspection_flush(d->in) || !wants_more || !d->in->source.follows) break;
        wait_for_more();
    }
    if (d->rebuild && !d->in->problem_count && !ferror(stdout)) rebuild_end(d->rebuild);
    inspection_end_log(d->in);
    if (is_by_time(d)) inspection_check_times(d->in);
}

/* ---- The command line ---- */

static enum status add_names(struct dump *d, const char *list, struct error *err) {
    for (const char *at = list;; at++) {
        struct slice name = slice_make(at, strcspn(at, ","));
        if (name.size == 0) return error_set(err, STATUS_INVALID, "a name is empty");
        *ARRAY_PUSH(&d->names, struct slice) = name;
        at += name.size;
        if (!*at) return STATUS_OK;
    }
}

static enum status choose_form(struct dump *d, enum print_form form, struct error *err) {
    if (d->form != PRINT_TEXT && d->form != form)
        return error_set(err, STATUS_INVALID, "give either --json or --resp");
    d->form = form;
    return STATUS_OK;
}

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct dump *d = context;
    struct selection *s = &d->selection;
    switch (id) {
    case OPTION_KEY: *ARRAY_PUSH(&s->globs, struct slice) = slice_of(argument); break;
    case OPTION_COMMAND: return add_names(d, argument, err);
    case OPTION_DB:
        return cli_parse_number(argument, 0, INT32_MAX, ARRAY_PUSH(&s->dbs, uint64_t), err);
    case OPTION_SINCE: return point_parse(argument, clock_wall_ms(&system_clock), &s->since, err);
    case OPTION_UNTIL: return point_parse(argument, clock_wall_ms(&system_clock), &s->until, err);
    case OPTION_FOLLOW: d->in->source.follows = true; break;
    case OPTION_JSON: return choose_form(d, PRINT_JSON, err);
    case OPTION_RESP: return choose_form(d, PRINT_RESP, err);
    case OPTION_VERBATIM: d->is_verbatim = true; break;
    case OPTION_LIBRARIES: s->has_no_keys = true; break;
    case OPTION_FLUSH: s->flushes_libraries = true; break;
    case OPTION_DATABASES:
        return cli_parse_number(argument, 1, DATABASES_MAX, &d->in->source.databases, err);
    case OPTION_WITH_KEYS: d->with_keys = true; break;
    case OPTION_KEEP_GOING: d->in->keeps_going = true; break;
    }
    return STATUS_OK;
}

static enum exit_status dump(struct dump *d) {
    struct inspection *in = d->in;
    const struct point *since = &d->selection.since, *until = &d->selection.until;
    if (point_is_after(since, until))
        return cli_usage_error(in->usage, "--since comes after --until");
    if (d->form == PRINT_RESP && isatty(STDOUT_FILENO))
        return cli_usage_error(in->usage, "--resp writes raw bytes: send it to a pipe or a file");
    bool is_by_author = author_filter_is_set(&in->authors);
    if (d->with_keys && is_by_author)
        return cli_usage_error(in->usage, "--with-keys: a checkpoint does not say who made a key");
    bool wants_values =
        d->form == PRINT_RESP && !d->is_verbatim && d->names.size == 0 && !is_by_author;
    if (d->is_verbatim && d->form != PRINT_RESP)
        return cli_usage_error(in->usage, "--verbatim goes with --resp");
    if (d->selection.has_no_keys &&
        (!wants_values || !selection_has_all_keys(&d->selection) || since->is_time || since->lsn ||
         in->source.follows || d->with_keys))
        return cli_usage_error(in->usage, "--libraries goes with --resp and --until alone");
    if (d->selection.flushes_libraries && !d->selection.has_no_keys)
        return cli_usage_error(in->usage, "--flush goes with --libraries");
    if (in->source.databases && !wants_values)
        return cli_usage_error(in->usage, "--databases goes with --resp, when it rebuilds values");
    if (wants_values && !in->source.databases) in->source.databases = DEFAULT_DATABASES;
    if (!inspection_open(in)) return EXIT_PROBLEM;
    if (!check_names(d)) return EXIT_USAGE;
    if (d->in->source.follows && in->source.kind == SOURCE_CHECKPOINT)
        return cli_usage_error(in->usage, "a checkpoint never grows: --follow its folder");
    if (wants_values && !rebuild_is_possible(&in->source)) {
        if (!selection_has_all_keys(&d->selection) || d->selection.has_no_keys)
            return cli_usage_error(in->usage,
                                   "%s lacks the keys from before its first command: name its "
                                   "folder, or add --verbatim for the commands alone",
                                   in->path);
        wants_values = false;
    }
    inspection_explain_point(in, "--since", since);
    inspection_explain_point(in, "--until", until);
    inspection_stream(in);
    d->selection.tick_ms = in->source.tick_ms;
    in->query = &d->selection;
    if (!since->is_time) in->source.from_lsn = MIN(since->lsn, (uint64_t)INT64_MAX / 2);
    if (since->is_time && !wants_values) in->source.from_ms = since->time_ms;
    d->printer = printer_make(&in->out, d->form);
    if (wants_values) d->rebuild = rebuild_new(in, &d->printer, &d->selection);
    if (d->rebuild ? rebuild_start(d->rebuild) : print_earlier_keys(d)) print_log(d);
    return EXIT_FINE;
}

static enum exit_status run(struct inspection *in, int argc, char **argv) {
    struct dump d = {.in = in, .selection.until.lsn = UINT64_MAX};
    struct cli_arguments arguments;
    if (inspection_parse(in, argc, argv, handle_option, &d, 0, &arguments))
        arguments.exit_status = dump(&d);
    rebuild_free(d.rebuild);
    printer_free(&d.printer);
    footprint_free(&d.footprint);
    selection_free(&d.selection);
    buffer_free(&d.names);
    buffer_free(&d.payload);
    return arguments.exit_status;
}

static const struct cli_option options[] = {
    {"key", "GLOB", "only commands that name such a key", OPTION_KEY, 'k'},
    {"command", "NAME", "only this command, or these: del,flushall", OPTION_COMMAND, 'c'},
    {"db", "N", "only commands that ran in this database", OPTION_DB, 0},
    AUTHOR_OPTIONS,
    {"since", "LSN|TIME",
     "from this LSN or time on: '2026-03-01 14:05', 14:05,\n@1772370300, '10 minutes ago' or now",
     OPTION_SINCE, 0},
    {"until", "LSN|TIME", "up to and including this one", OPTION_UNTIL, 0},
    {"follow", NULL, "wait for more, as a server writes it", OPTION_FOLLOW, 'f'},
    {"json", NULL, "JSON Lines with lsn, time, db, command, args and who", OPTION_JSON, 0},
    {"resp", NULL,
     "requests for redis-cli --pipe that give the selected keys\ntheir values at --until, and "
     "touch no others",
     OPTION_RESP, 0},
    {"verbatim", NULL, "with --resp: the older keys, then the commands as logged", OPTION_VERBATIM,
     0},
    {"libraries", NULL, "with --resp: the function libraries at --until, and no keys",
     OPTION_LIBRARIES, 0},
    {"flush", NULL, "with --libraries: remove the target's other libraries", OPTION_FLUSH, 0},
    {"databases", "N", "with --resp: the server's setting, if it is above 1024", OPTION_DATABASES,
     0},
    {"with-keys", NULL, "first the keys from before the log, each as a RESTORE", OPTION_WITH_KEYS,
     0},
    {"keep-going", NULL, "go on after damage, where that is possible", OPTION_KEEP_GOING, 0},
    {0},
};

const struct inspector dump_inspector = {
    .name = "dump",
    .summary = "list the logged commands, or follow them live",
    .usage =
        {.program = "cairn-aof dump",
         .synopsis = "[PATH] [OPTION...]",
         .description =
             "Prints one line per command, with its LSN, time, database and who made it. A\n"
             "command must pass every kind of filter; all but --since and --until may be repeated.",
         .options = options,
         .examples =
             "cairn-aof dump cairn-data --command flushall,flushdb\n"
             "cairn-aof dump cairn-data --key 'user:*' --since '10 minutes ago'\n"
             "cairn-aof dump cairn-data --client deploy --command del\n"
             "cairn-aof dump cairn-data --since now --follow --json\n"
             "cairn-aof dump cairn-data --key 'cart:*' --until 14:05 --resp | redis-cli --pipe"},
    .run = run,
};
