#include "tools/crashtest/real/failover/command.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/cli/format.h"
#include "base/platform.h"
#include "base/text.h"
#include "tools/crashtest/real/failover/campaign.h"

enum {
    OPTION_ROUNDS,
    OPTION_SECONDS,
    OPTION_SEED,
    OPTION_CLUSTERS,
    OPTION_MACHINES,
    OPTION_SENTINEL,
    OPTION_STOCK_TIMERS,
    OPTION_ONLY,
    OPTION_WAIT,
    OPTION_KEEP,
};
enum { MOST_SECONDS = 365 * 24 * 3600 };

static const struct cli_usage usage = {
    .program = "cairn-crashtest failover",
    .synopsis = "[OPTION...] -- COMMAND...",
    .description =
        "Runs three of COMMAND, a server that speaks RESP, and three Sentinels on 127.0.0.1, "
        "linked\n"
        "through proxies. Under load it kills, stops and wipes servers and cuts links, and counts "
        "the\n"
        "acknowledged writes that are gone. Each server gets a config file as its first argument,\n"
        "and --port and --dir. In COMMAND, the word {group} stands for the addresses of all "
        "servers.",
    .options =
        (const struct cli_option[]){
            {"rounds", "N", "stop after this many faults (default: 12, one of each)", OPTION_ROUNDS,
             0},
            {"seconds", "S", "begin no round after this long", OPTION_SECONDS, 0},
            {"seed", "N", "for the load and the faults (default: random)", OPTION_SEED, 0},
            {"clusters", "N", "how many to run side by side (default: 1)", OPTION_CLUSTERS, 0},
            {"machines", "3|5", "servers, and Sentinels, in each (default: 3)", OPTION_MACHINES, 0},
            {"sentinel", "PROGRAM", "the Sentinel (default: redis-sentinel)", OPTION_SENTINEL, 0},
            {"stock-timers", NULL, "do not shorten its periods with SENTINEL DEBUG",
             OPTION_STOCK_TIMERS, 0},
            {"only", "FAULT", "inflict only this one, as the report names it", OPTION_ONLY, 0},
            {"wait", "N", "a write counts only once WAIT has found N replicas", OPTION_WAIT, 0},
            {"keep", "FOLDER", "where to keep the logs of a violation (default: $TMPDIR)",
             OPTION_KEEP, 0},
            {0}},
    .examples =
        "cairn-crashtest failover --rounds 200 --clusters 4 -- cairn-server --replica-group "
        "{group}\n"
        "cairn-crashtest failover --wait 1 -- redis-server --appendonly yes --appendfsync always",
};

static atomic_bool is_interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    is_interrupted = true;
}

static enum status parse_fault(const char *text, const struct fault **fault, struct error *err) {
    struct buffer names = {0};
    *fault = NULL;
    for (size_t i = 0; i < FAULT_COUNT; i++) {
        if (slice_is(slice_of(text), faults[i].name)) *fault = &faults[i];
        buffer_printf(&names, " %s", faults[i].name);
    }
    if (!*fault)
        error_set(err, STATUS_INVALID, "'%s' is not one of:%s", text, buffer_string(&names));
    buffer_free(&names);
    return *fault ? STATUS_OK : STATUS_INVALID;
}

static enum status take_option(void *context, int id, const char *argument, struct error *err) {
    struct failover_options *o = context;
    switch (id) {
    case OPTION_ROUNDS: return cli_parse_number(argument, 1, UINT64_MAX, &o->rounds, err);
    case OPTION_SECONDS: return cli_parse_number(argument, 1, MOST_SECONDS, &o->seconds, err);
    case OPTION_SEED: return cli_parse_number(argument, 0, UINT64_MAX, &o->seed, err);
    case OPTION_CLUSTERS: return cli_parse_number(argument, 1, MOST_CLUSTERS, &o->clusters, err);
    case OPTION_MACHINES:
        if (strcmp(argument, "3") != 0 && strcmp(argument, "5") != 0)
            return error_set(err, STATUS_INVALID, "'%s' is not 3 or 5", argument);
        o->cluster.size = (unsigned)(argument[0] - '0');
        return STATUS_OK;
    case OPTION_SENTINEL: o->cluster.sentinel = argument; return STATUS_OK;
    case OPTION_STOCK_TIMERS: o->cluster.has_stock_timers = true; return STATUS_OK;
    case OPTION_ONLY: return parse_fault(argument, &o->only, err);
    case OPTION_WAIT:
        return cli_parse_number(argument, 0, MOST_MACHINES, &o->awaited_replicas, err);
    default: o->cluster.keep_path = argument; return STATUS_OK;
    }
}

/* What would make the servers share a port or a folder, or lead them out of the cluster. */
static const char *find_reserved_word(char *const *command) {
    static const char *const reserved[] = {"--port", "--bind", "--dir", "--replicaof", "--slaveof"};
    for (; *command; command++) {
        if (strstr(*command, "{port}")) return "{port}";
        for (size_t i = 0; i < COUNT_OF(reserved); i++)
            if (slice_is(slice_of(*command), reserved[i])) return reserved[i];
    }
    return NULL;
}

static void print_table(const struct failover_result *result) {
    static const char row[] = "%-8s %7s %10s %12s %10s  %s\n";
    printf(row, "fault", "rounds", "failovers", "with a loss", "lost", "");
    for (size_t i = 0; i < FAULT_COUNT; i++) {
        const struct tally *t = &result->by_fault[i];
        if (t->rounds)
            printf(row, faults[i].name, format_count(t->rounds).text,
                   format_count(t->failovers).text, format_count(t->lossy_rounds).text,
                   format_count(t->writes.lost).text, faults[i].summary);
    }
}

static enum exit_status run(const struct failover_options *options) {
    struct failover_result result = {0};
    struct buffer findings = {0};
    struct error err;
    int64_t start_us = clock_steady_us(&system_clock);
    enum status st = failover_campaign(options, &result, &err);
    const struct tally *t = &result.total;
    if (st != STATUS_OK) cli_fail(&usage, "%s", err.message);
    if (t->rounds) print_table(&result);
    text_append_printable(&findings, buffer_slice(&result.findings));
    fputs(buffer_string(&findings), stdout);
    buffer_free(&findings);
    buffer_free(&result.findings);

    bool is_fine = st == STATUS_OK && !t->writes.lost && !t->writes.wrong && !t->stuck_rounds;
    printf("%s: %s with %s in %s from seed %" PRIu64
           ", %s, %s lost, %s wrong, %s without recovery\n",
           is_fine ? "ok" : "FAILED", counted(t->rounds, "round").text,
           counted(t->failovers, "failover").text,
           format_duration(clock_steady_us(&system_clock) - start_us).text, options->seed,
           counted(t->writes.acknowledged, "acknowledged write").text,
           format_count(t->writes.lost).text, format_count(t->writes.wrong).text,
           counted(t->stuck_rounds, "round").text);
    return is_fine ? EXIT_FINE : EXIT_PROBLEM;
}

/* A cluster takes some hundreds of sockets. */
static void allow_many_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

enum exit_status failover_command(int argc, char **argv) {
    struct platform platform = platform_system();
    struct failover_options o = {.cluster = {.sentinel = "redis-sentinel", .size = 3},
                                 .seed = (uint32_t)platform_seed(&platform),
                                 .clusters = 1,
                                 .is_interrupted = &is_interrupted};
    struct cli_arguments arguments;
    if (!cli_parse(&usage, argc, argv, take_option, &o, &arguments)) return arguments.exit_status;
    if (arguments.operand_count == 0)
        return cli_usage_error(&usage, "give the server's command after --");
    const char *reserved = find_reserved_word(arguments.operands);
    if (reserved) return cli_usage_error(&usage, "leave out %s: the tester sets that", reserved);
    if (o.awaited_replicas >= o.cluster.size)
        return cli_usage_error(&usage, "--wait: there are only %u replicas", o.cluster.size - 1);
    o.cluster.command = arguments.operands;
    if (!o.rounds && !o.seconds) o.rounds = FAULT_COUNT;

    /* The first interrupt lets the rounds end, and the second does not. */
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    allow_many_files();
    return cli_finish(&usage, run(&o));
}
