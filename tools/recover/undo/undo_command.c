#include <inttypes.h>
#include <stdlib.h>

#include "base/cli/point.h"
#include "tools/recover/undo/report.h"
#include "tools/recover/undo/target.h"

enum {
    /* Those that select. */
    OPTION_LSN = FIRST_OWN_OPTION,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_KEY,
    OPTION_CLIENT,
    OPTION_USER,

    OPTION_DRY_RUN,
    OPTION_FORCE,

    /* Those that name the server. */
    OPTION_HOST,
    OPTION_PORT,
    OPTION_SOCKET,
    OPTION_AUTH_USER,
    OPTION_PASSWORD,
    OPTION_TLS,
    OPTION_CACERT,
    OPTION_CERT,
    OPTION_CERT_KEY,
    OPTION_SNI,
};

#define PASSWORD_VARIABLE "REDISCLI_AUTH"

struct undo {
    struct session *session;
    struct write_selection selection;
    const char *range_text, *since_text, *until_text;
    struct point since, until;
    bool has_selection, is_dry_run;
    struct endpoint endpoint;

    struct changes changes;
    struct plan plan;
    struct target target;
};

/* ---- The command line ---- */

static enum status take_once(const char **text, const char *argument, struct error *err) {
    if (*text) return error_set(err, STATUS_INVALID, "it can be given only once");
    *text = argument;
    return STATUS_OK;
}

static enum status select_writes(struct undo *u, int id, const char *argument, struct error *err) {
    struct write_selection *s = &u->selection;
    int64_t now_ms = u->plan.now_ms;
    enum status st = STATUS_OK;
    u->has_selection = true;
    switch (id) {
    case OPTION_LSN:
        st = take_once(&u->range_text, argument, err);
        return st == STATUS_OK ? point_parse_range(argument, &s->first_lsn, &s->last_lsn, err) : st;
    case OPTION_SINCE:
        st = take_once(&u->since_text, argument, err);
        return st == STATUS_OK ? point_parse(argument, now_ms, &u->since, err) : st;
    case OPTION_UNTIL:
        st = take_once(&u->until_text, argument, err);
        return st == STATUS_OK ? point_parse(argument, now_ms, &u->until, err) : st;
    case OPTION_KEY: *ARRAY_PUSH(&s->globs, struct slice) = slice_of(argument); break;
    case OPTION_CLIENT: author_filter_add_client(&s->authors, argument); break;
    case OPTION_USER: author_filter_add_user(&s->authors, argument); break;
    }
    return st;
}

static enum status handle_option(void *context, int id, const char *argument, struct error *err) {
    struct undo *u = context;
    struct endpoint *e = &u->endpoint;
    switch (id) {
    case OPTION_DRY_RUN: u->is_dry_run = true; break;
    case OPTION_FORCE: u->plan.forces = true; break;
    case OPTION_HOST: e->host = argument; break;
    case OPTION_PORT:
        e->port = argument;
        return cli_parse_number(argument, 1, UINT16_MAX, &(uint64_t){0}, err);
    case OPTION_SOCKET: e->socket = argument; break;
    case OPTION_AUTH_USER: e->user = argument; break;
    case OPTION_PASSWORD: e->password = argument; break;
    case OPTION_TLS: e->uses_tls = true; break;
    case OPTION_CACERT: e->ca_file = argument; break;
    case OPTION_CERT: e->cert_file = argument; break;
    case OPTION_CERT_KEY: e->key_file = argument; break;
    case OPTION_SNI: e->server_name = argument; break;
    default: return select_writes(u, id, argument, err);
    }
    return STATUS_OK;
}

/* What is wrong with the options together, or NULL. */
static const char *find_misuse(const struct undo *u) {
    const struct endpoint *e = &u->endpoint;
    if (!u->has_selection)
        return "select the writes to undo, with --lsn, --since, --until, --key, --client or --user";
    if (u->since_text && u->until_text && point_is_after(&u->since, &u->until))
        return "--since comes after --until";
    if (!e->port && !e->socket) return "name the server, with --port or --socket";
    if (e->socket && (e->port || e->host || e->uses_tls))
        return "--socket does not go with --port, --host or --tls";
    if (!e->uses_tls && (e->ca_file || e->cert_file || e->key_file || e->server_name))
        return "--cacert, --cert, --cert-key and --sni go with --tls";
    if (e->key_file && !e->cert_file) return "--cert-key goes with --cert";
    if (e->user && !e->password) return "--auth-user needs " PASSWORD_VARIABLE " or --password";
    return NULL;
}

/* ---- Finding what to do ---- */

static enum status explain_point(struct undo *u, const char *text, const struct point *point,
                                 struct error *err) {
    if (!text || !point->is_time) return STATUS_OK;
    enum status st = point_check_unambiguous(point, text, u->target.lsn, err);
    if (st != STATUS_OK) return st;
    say(u->session, COLOUR_PLAIN, "'%s' is %s.", text, format_time(point->time_ms).text);
    return STATUS_OK;
}

static enum status narrow_selection(struct undo *u, struct error *err) {
    struct write_selection *s = &u->selection;
    if (u->since_text && u->since.is_time) s->since_ms = u->since.time_ms;
    if (u->until_text && u->until.is_time) s->until_ms = u->until.time_ms;
    if (u->since_text && !u->since.is_time) s->first_lsn = MAX(s->first_lsn, u->since.lsn);
    if (u->until_text && !u->until.is_time) s->last_lsn = MIN(s->last_lsn, u->until.lsn);
    enum status st = explain_point(u, u->since_text, &u->since, err);
    return st == STATUS_OK ? explain_point(u, u->until_text, &u->until, err) : st;
}

static enum status make_plan(struct undo *u, struct error *err) {
    struct session *s = u->session;
    enum status st = narrow_selection(u, err);
    if (st == STATUS_OK) st = changes_find(&u->changes, err);
    if (u->changes.start.lsn)
        return session_name_earliest(s, u->changes.start.lsn, u->changes.start.time_ms, err);
    if (st != STATUS_OK) return st;
    report_selection(s, &u->changes);
    if (u->changes.write_count == 0)
        return error_set(err, STATUS_NOT_FOUND,
                         "no write in the history is selected; cairn-aof dump lists them");
    return plan_begin(&u->plan, err);
}

/* ---- Doing it ---- */

static void tell_way_back(struct undo *u, uint64_t first_lsn) {
    struct session *s = u->session;
    json_count(&s->json, "undo_first_lsn", first_lsn);
    json_count(&s->json, "undo_last_lsn", u->target.lsn);
    say(s, COLOUR_PLAIN,
        "To take this back, undo with: --client " UNDO_CLIENT_NAME " --lsn %" PRIu64 "-%" PRIu64,
        first_lsn, u->target.lsn);
}

static enum status change_server(struct undo *u, struct error *err) {
    enum status st = target_connect(&u->target, err);
    uint64_t first_lsn = u->target.lsn + 1;
    if (st == STATUS_OK) st = target_carry_out(&u->target, &u->plan, err);
    if (u->target.is_replica) return st;
    if (st != STATUS_OK) {
        struct error cause = *err;
        return error_set(err, st, "%s; to go on, run this again with the same selection",
                         cause.message);
    }
    struct undo_counts counts = report_outcome(u->session, &u->plan, false);
    const uint64_t *of = counts.by_fate;
    if (of[FATE_RESTORED] || of[FATE_REMOVED]) tell_way_back(u, first_lsn);
    if (of[FATE_NO_MEMORY])
        return error_set(err, STATUS_FULL,
                         "the server has no room for %s: raise maxmemory, and run this again",
                         counted(of[FATE_NO_MEMORY], "key").text);
    if (of[FATE_TOO_BIG] || of[FATE_TOO_BUSY])
        return error_set(err, STATUS_INVALID, "%s could not be put back",
                         counted(of[FATE_TOO_BIG] + of[FATE_TOO_BUSY], "key").text);
    return STATUS_OK;
}

static enum status undo(struct undo *u, struct error *err) {
    struct session *s = u->session;
    u->changes = (struct changes){.folder = &s->recovery, .selection = &u->selection};
    u->plan.changes = &u->changes;
    u->target =
        (struct target){.endpoint = &u->endpoint, .folder = s->source, .progress = &s->progress};
    enum status st = session_open(s, err);
    if (st == STATUS_OK) st = history_survey(&s->recovery, err);
    /* A wrong server is refused at once. The connection would not outlast a `timeout` meanwhile. */
    if (st == STATUS_OK) st = target_connect(&u->target, err);
    target_close(&u->target);
    if (st == STATUS_OK) st = make_plan(u, err);
    if (st != STATUS_OK) return st;
    if (!u->is_dry_run) return change_server(u, err);
    report_outcome(s, &u->plan, true);
    return STATUS_OK;
}

static enum exit_status carry_out(struct undo *u) {
    const char *variable = getenv(PASSWORD_VARIABLE);
    if (!u->endpoint.password && variable && *variable) u->endpoint.password = variable;
    const char *misuse = find_misuse(u);
    if (misuse) return cli_usage_error(u->session->usage, "%s", misuse);
    struct error err;
    enum status st = undo(u, &err);
    return st == STATUS_OK ? EXIT_FINE : session_fail(u->session, st, &err);
}

static enum exit_status run(struct session *s, int argc, char **argv) {
    struct undo u = {
        .session = s, .selection = ALL_WRITES, .plan.now_ms = clock_wall_ms(&system_clock)};
    u.selection.skips_expiry = true;
    enum exit_status status;
    if (session_parse(s, argc, argv, handle_option, &u, &status)) status = carry_out(&u);
    target_close(&u.target);
    plan_free(&u.plan);
    changes_free(&u.changes);
    write_selection_free(&u.selection);
    return status;
}

static const struct cli_option options[] = {
    {"lsn", "N[-M]", "the writes with these LSNs", OPTION_LSN, 0},
    {"since", "LSN|TIME",
     "those from this LSN or time on: '2026-03-01 14:05',\n14:05, @1772370300 or '1 hour ago'",
     OPTION_SINCE, 0},
    {"until", "LSN|TIME", "those up to and including this one", OPTION_UNTIL, 0},
    {"key", "GLOB", "those to such keys; may be repeated", OPTION_KEY, 0},
    {"client", "NAME|ADDRESS", "those of this client; may be repeated", OPTION_CLIENT, 0},
    {"user", "USER", "those of this user; may be repeated", OPTION_USER, 0},
    {"dry-run", NULL, "only say what would be done", OPTION_DRY_RUN, 0},
    {"force", NULL, "put back even keys that have been written since", OPTION_FORCE, 0},
    {"port", "N", "the server's", OPTION_PORT, 0},
    {"host", "HOST", "its address; 127.0.0.1 by default", OPTION_HOST, 0},
    {"socket", "PATH", "its Unix socket, instead", OPTION_SOCKET, 0},
    {"auth-user", "USER", "log in as this user", OPTION_AUTH_USER, 0},
    {"password", "TEXT", "log in with this; " PASSWORD_VARIABLE " keeps it out of ps",
     OPTION_PASSWORD, 0},
    {"tls", NULL, "connect with TLS", OPTION_TLS, 0},
    {"cacert", "FILE", "trust these certificates instead of the system's", OPTION_CACERT, 0},
    {"cert", "FILE", "show this certificate to the server", OPTION_CERT, 0},
    {"cert-key", "FILE", "its private key, if that is not in the same file", OPTION_CERT_KEY, 0},
    {"sni", "NAME", "the name in the server's certificate, if it is not HOST", OPTION_SNI, 0},
    JSON_OPTION,
    {0},
};

const struct subcommand undo_command = {
    .name = "undo",
    .summary = "take writes back, on the running server",
    .usage = {.program = "cairn-recover undo",
              .synopsis = "DIR SELECTION... --port N [OPTION...]\n"
                          "DIR SELECTION... --socket PATH [OPTION...]",
              .description =
                  "Gives each key that the selected writes changed its value and deadline from\n"
                  "before the first of them, and removes those that they created. A write must\n"
                  "pass every kind of selection. A key that has been written since is left, and\n"
                  "listed. It is safe to interrupt and to run again, and can itself be undone.",
              .options = options,
              .examples = "cairn-recover undo cairn-data --lsn 48213 --port 6379\n"
                          "cairn-recover undo cairn-data --client deploy-42 --port 6379 --dry-run\n"
                          "cairn-recover undo cairn-data --since 14:05 --key 'user:*' --port 6379"},
    .run = run,
};
