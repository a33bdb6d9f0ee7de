#include "tools/crashtest/power/command.h"

#include <errno.h>
#include <unistd.h>

#include "base/cli/point.h"
#include "base/platform.h"
#include "tools/crashtest/power/mount.h"
#include "tools/crashtest/power/report.h"
#include "tools/crashtest/power/sandbox.h"

enum {
    OPTION_SEED,
    OPTION_SECONDS,
    OPTION_ROUNDS,
    OPTION_CLIENTS,
    OPTION_ALLOW_LOSS,
    OPTION_FAILED_SYNCS,
    OPTION_FULL_DISK,
    OPTION_SLOW_SYNCS,
    OPTION_CHECK,
    OPTION_KEEP,
    OPTION_JSON,
};
enum { DEFAULT_SECONDS = 10, DEFAULT_CLIENTS = 8, MOST_SECONDS = 365 * 24 * 3600 };
enum { MOST_LOSS_SECONDS = 60, MOST_SYNC_SECONDS = 2 };

static const struct cli_usage usage = {
    .program = "cairn-crashtest power",
    .synopsis = "[OPTION...] -- COMMAND...",
    .description =
        "Runs COMMAND, a server that speaks RESP, under load on a FUSE file system, and cuts the\n"
        "power: what was not synced is lost, torn or reordered, names of files too. It starts the\n"
        "server again and looks for writes lost, half a transaction, wrong data and a server that\n"
        "will not start. In COMMAND, {port} stands for a free port of 127.0.0.1 and {dir} for the\n"
        "folder. Without them --port and --dir are added. The server must stay in the foreground.\n"
        "\n"
        "With --check, COMMAND is any program that keeps its data in {dir} and prints a line for\n"
        "each write that it acknowledges. After a cut, SCRIPT gets a copy of the folder and a "
        "file\n"
        "of those lines. It exits with 0 if all is well, and may print 'lost LINE-NUMBER',\n"
        "'half TEXT', 'wrong TEXT' or 'unreadable TEXT' to tell what is not.",
    .options =
        (const struct cli_option[]){
            {"rounds", "N", "stop after this many cuts", OPTION_ROUNDS, 0},
            {"seconds", "S", "stop after this long (default: 10, unless --rounds)", OPTION_SECONDS,
             0},
            {"seed", "N", "for the load, the cuts and the damage (default: random)", OPTION_SEED,
             0},
            {"clients", "N", "connections that write (default: 8)", OPTION_CLIENTS, 0},
            {"allow-loss", "TIME", "writes this recent may be lost, as in 1s; or 'any'",
             OPTION_ALLOW_LOSS, 0},
            {"failed-syncs", NULL, "in half the rounds, a sync fails and loses data",
             OPTION_FAILED_SYNCS, 0},
            {"full-disk", NULL, "in half the rounds, the disk is full for a while",
             OPTION_FULL_DISK, 0},
            {"slow-syncs", "TIME", "each sync takes up to this long, as in 20ms", OPTION_SLOW_SYNCS,
             0},
            {"check", "SCRIPT", "test any program, with this to judge its folder", OPTION_CHECK, 0},
            {"keep", "FOLDER", "where to keep a violation's files (default: $TMPDIR)", OPTION_KEEP,
             0},
            {"json", NULL, "print the result as JSON", OPTION_JSON, 0},
            {0}},
    .examples = "cairn-crashtest power --rounds 1000 -- cairn-server\n"
                "cairn-crashtest power --allow-loss 1s -- cairn-server --appendfsync everysec\n"
                "cairn-crashtest power -- redis-server --appendonly yes --appendfsync always\n"
                "cairn-crashtest power --check ./check-bank -- ./run-bank {dir}",
};

struct invocation {
    struct campaign_options options;
    bool wants_json;
};

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    is_interrupted = true;
}

static enum status parse_time(const char *text, int most_seconds, int64_t *us, struct error *err) {
    int64_t ms = 0;
    if ((strcmp(text, "0") != 0 && !point_parse_duration(text, &ms)) || ms > most_seconds * 1000)
        return error_set(err, STATUS_INVALID, "'%s' is not a time up to %ds, such as 20ms or 1.5s",
                         text, most_seconds);
    *us = ms * 1000;
    return STATUS_OK;
}

static enum status check_path(const char *path, bool is_folder, struct error *err) {
    struct stat facts;
    if (stat(path, &facts) < 0 || access(path, is_folder ? W_OK : X_OK) < 0)
        return error_set(err, STATUS_INVALID, "cannot %s %s: %s", is_folder ? "write to" : "run",
                         path, strerror(errno));
    if (S_ISDIR(facts.st_mode) == is_folder) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "%s is %s folder", path, is_folder ? "not a" : "a");
}

static enum status take_option(void *context, int id, const char *argument, struct error *err) {
    struct invocation *invocation = context;
    struct campaign_options *o = &invocation->options;
    switch (id) {
    case OPTION_SEED: return cli_parse_number(argument, 0, UINT64_MAX, &o->seed, err);
    case OPTION_SECONDS: return cli_parse_number(argument, 1, MOST_SECONDS, &o->seconds, err);
    case OPTION_ROUNDS: return cli_parse_number(argument, 1, UINT64_MAX, &o->rounds, err);
    case OPTION_CLIENTS: return cli_parse_number(argument, 1, 500, &o->clients, err);
    case OPTION_ALLOW_LOSS:
        o->allowed_loss_us = NEVER;
        if (slice_is(slice_of(argument), "any")) return STATUS_OK;
        return parse_time(argument, MOST_LOSS_SECONDS, &o->allowed_loss_us, err);
    case OPTION_FAILED_SYNCS: o->faults.fails_syncs = true; return STATUS_OK;
    case OPTION_FULL_DISK: o->faults.fills_disk = true; return STATUS_OK;
    case OPTION_SLOW_SYNCS:
        return parse_time(argument, MOST_SYNC_SECONDS, &o->faults.slowest_sync_us, err);
    case OPTION_CHECK: o->script = argument; return check_path(argument, false, err);
    case OPTION_KEEP: o->keep_path = argument; return check_path(argument, true, err);
    default: invocation->wants_json = true; return STATUS_OK;
    }
}

static enum exit_status run(const struct invocation *invocation) {
    struct campaign_result result = {0};
    struct error err;
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    enum status st = mount_check_fuse(&err);
    if (st == STATUS_OK) st = sandbox_enter(&err);
    if (st == STATUS_OK) st = campaign_run(&invocation->options, &result, &err);
    if (st == STATUS_INVALID) return cli_usage_error(&usage, "%s", err.message);

    const char *failure = st == STATUS_OK ? NULL : err.message;
    if (failure) cli_fail(&usage, "%s", failure);
    if (invocation->wants_json)
        report_print_json(&invocation->options, &result, failure);
    else if (result.cuts > 0)
        report_print(&invocation->options, &result, failure);
    bool is_fine = !failure && !result.failed_cuts;
    campaign_result_free(&result);
    return is_fine ? EXIT_FINE : EXIT_PROBLEM;
}

enum exit_status power_command(int argc, char **argv) {
    struct platform platform = platform_system();
    struct invocation invocation = {
        .options = {.seed = (uint32_t)platform_seed(&platform), .is_interrupted = &is_interrupted}};
    struct campaign_options *o = &invocation.options;
    struct cli_arguments arguments;
    if (!cli_parse(&usage, argc, argv, take_option, &invocation, &arguments))
        return arguments.exit_status;
    if (arguments.operand_count == 0) return cli_usage_error(&usage, "give the command after --");
    if (o->script && o->clients)
        return cli_usage_error(&usage, "with --check, the program has no --clients");
    o->command = arguments.operands;
    if (!o->clients) o->clients = DEFAULT_CLIENTS;
    if (!o->seconds && !o->rounds) o->seconds = DEFAULT_SECONDS;
    return cli_finish(&usage, run(&invocation));
}
