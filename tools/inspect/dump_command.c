#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "aof/clock.h"
#include "engine/base/glob.h"
#include "engine/base/integer.h"
#include "engine/call/registry.h"
#include "tools/cli/point.h"
#include "tools/inspect/inspection.h"
#include "tools/inspect/output/printer.h"

enum { FOLLOW_POLL_MS = 50, FOLLOW_GRACE_MS = 1000 };

enum {
    OPTION_KEY,
    OPTION_COMMAND,
    OPTION_DB,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_FOLLOW,
    OPTION_JSON,
    OPTION_RESP,
    OPTION_WITH_KEYS,
    OPTION_KEEP_GOING,
};

struct dump {
    struct inspection *in;
    struct buffer globs, names; /* of struct slice */
    struct buffer dbs;          /* of uint64_t */
    struct point since, until;
    bool with_keys;
    enum print_form form;

    struct printer printer;
    struct footprint footprint;
    const struct source_checkpoint *checkpoint; /* whose keys come first */
    struct buffer payload;
};

/* ---- Filters ---- */

static bool has_wanted_name(const struct dump *d, const struct change *c) {
    const struct slice *names = ARRAY_ITEMS(&d->names, struct slice);
    for (size_t i = 0; i < ARRAY_COUNT(&d->names, struct slice); i++)
        if (names[i].size == c->argv[0].size &&
            strncasecmp((const char *)names[i].data, (const char *)c->argv[0].data,
                        names[i].size) == 0)
            return true;
    return d->names.size == 0;
}

static bool has_wanted_db(const struct dump *d, const struct change *c) {
    for (size_t i = 0; i < ARRAY_COUNT(&d->dbs, uint64_t); i++)
        if (ARRAY_ITEMS(&d->dbs, uint64_t)[i] == c->db) return true;
    return d->dbs.size == 0;
}

static bool has_wanted_key(struct dump *d, const struct change *c) {
    if (d->globs.size == 0) return true;
    footprint_find(&d->footprint, c);
    for (size_t i = 0; i < d->footprint.count; i++)
        for (size_t j = 0; j < ARRAY_COUNT(&d->globs, struct slice); j++)
            if (glob_match(ARRAY_ITEMS(&d->globs, struct slice)[j], d->footprint.touches[i].key))
                return true;
    return false;
}

static bool is_in_range(const struct dump *d, uint64_t lsn, int64_t time_ms) {
    if (time_ms == NO_TIME && (d->since.is_time || d->until.is_time)) return false;
    return (d->since.is_time ? time_ms >= d->since.time_ms - d->in->source.tick_ms
                             : lsn >= d->since.lsn) &&
           (d->until.is_time ? time_ms <= d->until.time_ms : lsn <= d->until.lsn);
}

static bool is_wanted(struct dump *d, const struct change *c) {
    return is_in_range(d, c->lsn, c->time_ms) && has_wanted_db(d, c) && has_wanted_name(d, c) &&
           has_wanted_key(d, c);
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
    struct source *source = &d->in->source;
    struct integer_text room;
    bool expires = key->deadline_ms != NO_DEADLINE;
    struct slice argv[] = {SLICE("RESTORE"),
                           key->name,
                           integer_text(&room, expires ? MAX(key->deadline_ms, 1) : 0),
                           SLICE(""),
                           SLICE("REPLACE"),
                           SLICE("ABSTTL")};
    struct change change = {.lsn = d->checkpoint->lsn,
                            .time_ms = d->checkpoint->time_ms,
                            .db = key->db,
                            .command = registry_by_opcode(source->engine->registry, OP_RESTORE),
                            .argv = argv,
                            .argc = COUNT_OF(argv) - !expires};
    if (!is_wanted(d, &change)) return STATUS_OK;
    d->payload.size = 0;
    enum status st = source_dump_value(source, &d->payload, err);
    if (st != STATUS_OK) return st;
    argv[3] = buffer_slice(&d->payload);
    printer_add(&d->printer, &change, SLICE(""));
    return inspection_spill(d->in) ? STATUS_OK : error_set(err, STATUS_IO, "the output failed");
}

/* Returns false if the log should not follow. */
static bool print_earlier_keys(struct dump *d) {
    struct source *source = &d->in->source;
    if (source->starts_empty || source_checkpoint_count(source) == 0) return true;
    const struct source_checkpoint *oldest = source_checkpoint(source, 0);
    if (!d->since.is_time && d->since.lsn > oldest->lsn) return true;
    if (!d->with_keys && d->form != PRINT_RESP) {
        if (!d->since.is_time)
            inspection_note(d->in, "older keys are in %s; --with-keys lists them too",
                            oldest->file.text);
        return true;
    }
    d->checkpoint = oldest;
    source->from_lsn = oldest->lsn + 1;
    if (!inspection_read_checkpoint(d->in, 0, (struct key_visitor){NULL, print_key, d}))
        return d->in->keeps_going;
    if (d->until.is_time ? oldest->time_ms <= d->until.time_ms : oldest->lsn <= d->until.lsn)
        return true;
    /* No output would pass for there having been no data. */
    inspection_problem(d->in, "--until comes before the oldest keys, which are those of %s",
                       oldest->file.text);
    return false;
}

/* Returns whether more could be wanted. */
static bool print_available(struct dump *d) {
    for (struct change change; inspection_next(d->in, &change);) {
        if (!d->until.is_time && change.lsn > d->until.lsn) return false;
        if (change.lsn >= d->in->source.from_lsn && is_wanted(d, &change))
            printer_add(&d->printer, &change, SLICE(""));
        if (!inspection_spill(d->in)) return false;
        if (!d->until.is_time && change.lsn == d->until.lsn && !change.in_transaction) return false;
    }
    if (d->in->met_log_damage && !d->in->keeps_going) return false;
    if (!d->until.is_time) return d->in->source.totals.last_lsn < d->until.lsn;
    return clock_wall_ms(&system_clock) - FOLLOW_GRACE_MS <= d->until.time_ms;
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
    inspection_end_log(d->in);
    const struct log_totals *totals = &d->in->source.totals;
    if ((d->since.is_time || d->until.is_time) && totals->commands && totals->latest_ms == NO_TIME)
        inspection_problem(d->in, "this log has no times to filter by: Redis writes them with "
                                  "'aof-timestamp-enabled yes'");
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
    switch (id) {
    case OPTION_KEY: *ARRAY_PUSH(&d->globs, struct slice) = slice_of(argument); break;
    case OPTION_COMMAND: return add_names(d, argument, err);
    case OPTION_DB:
        return cli_parse_number(argument, 0, INT32_MAX, ARRAY_PUSH(&d->dbs, uint64_t), err);
    case OPTION_SINCE: return point_parse(argument, clock_wall_ms(&system_clock), &d->since, err);
    case OPTION_UNTIL: return point_parse(argument, clock_wall_ms(&system_clock), &d->until, err);
    case OPTION_FOLLOW: d->in->source.follows = true; break;
    case OPTION_JSON: return choose_form(d, PRINT_JSON, err);
    case OPTION_RESP: return choose_form(d, PRINT_RESP, err);
    case OPTION_WITH_KEYS: d->with_keys = true; break;
    case OPTION_KEEP_GOING: d->in->keeps_going = true; break;
    }
    return STATUS_OK;
}

static void explain_point(struct dump *d, const char *option, const struct point *point) {
    if (point->is_time && point->lsn)
        inspection_note(d->in, "%s %" PRIu64 " was %s", option, point->lsn, point->assumption);
}

static enum exit_status dump(struct dump *d) {
    struct inspection *in = d->in;
    if (d->since.is_time == d->until.is_time &&
        (d->since.is_time ? d->since.time_ms > d->until.time_ms : d->since.lsn > d->until.lsn))
        return cli_usage_error(in->usage, "--since comes after --until");
    if (d->form == PRINT_RESP && isatty(STDOUT_FILENO))
        return cli_usage_error(in->usage, "--resp writes raw bytes: send it to a pipe or a file");
    if (!inspection_open(in)) return EXIT_PROBLEM;
    if (!check_names(d)) return EXIT_USAGE;
    if (d->in->source.follows && in->source.kind == SOURCE_CHECKPOINT)
        return cli_usage_error(in->usage, "a checkpoint never grows: --follow its folder");
    explain_point(d, "--since", &d->since);
    explain_point(d, "--until", &d->until);
    inspection_stream(in);
    if (!d->since.is_time) in->source.from_lsn = MIN(d->since.lsn, (uint64_t)INT64_MAX / 2);
    d->printer = printer_make(&in->out, d->form);
    if (print_earlier_keys(d)) print_log(d);
    return EXIT_FINE;
}

static enum exit_status run(struct inspection *in, int argc, char **argv) {
    struct dump d = {.in = in, .until.lsn = UINT64_MAX};
    struct cli_arguments arguments;
    if (inspection_parse(in, argc, argv, handle_option, &d, 0, &arguments))
        arguments.exit_status = dump(&d);
    printer_free(&d.printer);
    footprint_free(&d.footprint);
    buffer_free(&d.globs);
    buffer_free(&d.names);
    buffer_free(&d.dbs);
    buffer_free(&d.payload);
    return arguments.exit_status;
}

static const struct cli_option options[] = {
    {"key", "GLOB", "only commands that name such a key", OPTION_KEY, 'k'},
    {"command", "NAME", "only this command, or these: del,flushall", OPTION_COMMAND, 'c'},
    {"db", "N", "only commands that ran in this database", OPTION_DB, 0},
    {"since", "LSN|TIME",
     "from this LSN or time on: '2026-03-01 14:05', 14:05,\n@1772370300, '10 minutes ago' or now",
     OPTION_SINCE, 0},
    {"until", "LSN|TIME", "up to and including this one", OPTION_UNTIL, 0},
    {"follow", NULL, "wait for more, as a server writes it", OPTION_FOLLOW, 'f'},
    {"json", NULL, "JSON Lines with lsn, time, db, command and args", OPTION_JSON, 0},
    {"resp", NULL, "requests for redis-cli --pipe; implies --with-keys", OPTION_RESP, 0},
    {"with-keys", NULL, "first the keys from before the log, each as a RESTORE", OPTION_WITH_KEYS,
     0},
    {"keep-going", NULL, "go on after damage, where that is possible", OPTION_KEEP_GOING, 0},
    {0},
};

const struct inspector dump_inspector = {
    .name = "dump",
    .summary = "list the logged commands, or follow them live",
    .usage = {.program = "cairn-aof dump",
              .synopsis = "[PATH] [OPTION...]",
              .description =
                  "Prints one line per command, with its LSN, time and database. A command must\n"
                  "pass every kind of filter; --key, --command and --db may be repeated.",
              .options = options,
              .examples = "cairn-aof dump cairn-data --command flushall,flushdb\n"
                          "cairn-aof dump cairn-data --key 'user:*' --since '10 minutes ago'\n"
                          "cairn-aof dump cairn-data --since now --follow --json\n"
                          "cairn-aof dump cairn-data --until 48212 --resp | redis-cli --pipe"},
    .run = run,
};
