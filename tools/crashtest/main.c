/* cairn-crashtest: the command line, and the loops of its kinds of campaign. */
#include <inttypes.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/cli/cli.h"
#include "base/cli/format.h"
#include "base/cli/terminal.h"
#include "base/platform.h"
#include "tools/crashtest/group_trial.h"
#include "tools/crashtest/power/command.h"
#include "tools/crashtest/real/failover/command.h"
#include "tools/crashtest/real/ledger.h"
#include "tools/crashtest/trial.h"

enum { OPTION_SEED, OPTION_SECONDS, OPTION_COUNT, OPTION_ONLY, OPTION_TRACE, OPTION_CLIENTS };
enum { TRIAL_CPU_SECONDS = 20 }; /* A trial takes some hundredths. */
enum { DEFAULT_SECONDS = 10, DEFAULT_CLIENTS = 8, MAX_SECONDS = 365 * 24 * 3600 };

static const struct cli_usage simulate_usage = {
    .program = "cairn-crashtest",
    .synopsis = "[OPTION...]\ngroup [OPTION...]\nkill [OPTION...] -- COMMAND...\npower [OPTION...] "
                "-- COMMAND...\nfailover [OPTION...] -- COMMAND...",
    .description =
        "Runs cairn's store on a simulated disk that loses power, tears and reorders writes,\n"
        "fills up, fails syncs and flips bits, and checks every recovery against what was\n"
        "promised. In a third of the trials the server runs too, with simulated clients, and\n"
        "what they were shown must be there after the crash. No real file or socket is touched.\n"
        "A trial is one folder's life of 25 crashes, and depends on its seed alone.\n"
        "`group` simulates replicas; `kill`, `power` and `failover` test real servers. Each has\n"
        "its own --help.",
    .options =
        (const struct cli_option[]){
            {"seed", "N", "the first trial's seed; the next is N+1 (default: random)", OPTION_SEED,
             0},
            {"seconds", "S", "stop after this long (default: 10, unless --trials)", OPTION_SECONDS,
             0},
            {"trials", "N", "stop after this many trials", OPTION_COUNT, 0},
            {"only", "store|server|commands", "run only that kind of trial", OPTION_ONLY, 0},
            {"trace", NULL, "print every command, file operation and fault", OPTION_TRACE, 0},
            {0}},
    .examples = "cairn-crashtest --seconds 60\ncairn-crashtest --seed 42 --trials 1 --trace",
};

static const struct cli_usage group_usage = {
    .program = "cairn-crashtest group",
    .synopsis = "[OPTION...]",
    .description =
        "Runs a replica-group of three or five real servers on simulated machines, with crashes,\n"
        "power cuts, wiped and full disks, slow and one-way links, and a Sentinel that nominates\n"
        "anyone at any time. No write that a client was shown may be lost, writes must resume\n"
        "once a majority can talk, and the servers must end equal. A trial is one group's life,\n"
        "and depends on its seed alone.",
    .options =
        (const struct cli_option[]){
            {"seed", "N", "the first trial's seed; the next is N+1 (default: random)", OPTION_SEED,
             0},
            {"seconds", "S", "stop after this long (default: 10, unless --failovers)",
             OPTION_SECONDS, 0},
            {"failovers", "N", "stop after the trial that reaches this many", OPTION_COUNT, 0},
            {"trace", NULL, "print every fault, reply and line of the servers' logs", OPTION_TRACE,
             0},
            {0}},
    .examples = "cairn-crashtest group --failovers 20000\n"
                "cairn-crashtest group --seed 42 --failovers 1 --trace",
};

static const struct cli_usage kill_usage = {
    .program = "cairn-crashtest kill",
    .synopsis = "[OPTION...] -- COMMAND...",
    .description =
        "Starts COMMAND, a server that speaks RESP, kills it with SIGKILL under load, starts it\n"
        "again, and counts the acknowledged writes that are gone. In COMMAND, {port} stands for a\n"
        "free port of 127.0.0.1 and {dir} for a scratch folder. Without them --port and --dir are\n"
        "added, unless COMMAND has them. The server must stay in the foreground.",
    .options =
        (const struct cli_option[]){
            {"seed", "N", "for the load and the moments of the kills (default: random)",
             OPTION_SEED, 0},
            {"seconds", "S", "stop after this long (default: 10, unless --rounds)", OPTION_SECONDS,
             0},
            {"rounds", "N", "stop after this many kills", OPTION_COUNT, 0},
            {"clients", "N", "connections that write (default: 8)", OPTION_CLIENTS, 0},
            {0}},
    .examples = "cairn-crashtest kill --rounds 100 -- cairn-server --appendfsync everysec\n"
                "cairn-crashtest kill -- redis-server --appendonly yes\n"
                "cairn-crashtest kill -- other-server -p {port} -d {dir}",
};

static const char *const subject_names[] = {[TRIAL_OF_EITHER] = "",
                                            [TRIAL_OF_STORE] = "store",
                                            [TRIAL_OF_SERVER] = "server",
                                            [TRIAL_OF_COMMANDS] = "commands"};

struct plan {
    uint64_t seed, seconds, count, clients; /* 0 is no limit */
    enum trial_subject subject;
    bool traces;
    int64_t start_us;
};

/* For the signal handlers. */
static volatile sig_atomic_t is_interrupted;
static char reproduction[128];

static void note_interrupt(int signal_number) {
    (void)signal_number;
    is_interrupted = true;
}

/* The store runs in this process, and its failed assertion is a finding too. */
static void say_how_to_reproduce(int signal_number) {
    if (write(STDOUT_FILENO, reproduction, strlen(reproduction)) < 0) _exit(EXIT_PROBLEM);
    raise(signal_number);
}

static void give_up_on_trial(int signal_number) {
    static const char verdict[] = "FAILED: the trial does not end\n";
    (void)signal_number;
    if (write(STDOUT_FILENO, verdict, sizeof verdict - 1) < 0) _exit(EXIT_PROBLEM);
    raise(SIGABRT);
}

static void handle_once(int signal_number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(signal_number, &action, NULL);
}

static void catch_aborts(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    handle_once(SIGABRT, say_how_to_reproduce);
    handle_once(SIGSEGV, say_how_to_reproduce);
    handle_once(SIGPROF, give_up_on_trial);
}

static enum status parse_subject(const char *text, enum trial_subject *subject, struct error *err) {
    for (*subject = TRIAL_OF_STORE; *subject < COUNT_OF(subject_names); ++*subject)
        if (strcmp(text, subject_names[*subject]) == 0) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "'%s' is not store, server or commands", text);
}

static enum status take_option(void *context, int id, const char *argument, struct error *err) {
    struct plan *plan = context;
    switch (id) {
    case OPTION_SEED: return cli_parse_number(argument, 0, UINT64_MAX, &plan->seed, err);
    case OPTION_SECONDS: return cli_parse_number(argument, 1, MAX_SECONDS, &plan->seconds, err);
    case OPTION_COUNT: return cli_parse_number(argument, 1, UINT64_MAX, &plan->count, err);
    case OPTION_CLIENTS: return cli_parse_number(argument, 1, 500, &plan->clients, err);
    case OPTION_ONLY: return parse_subject(argument, &plan->subject, err);
    default: plan->traces = true; return STATUS_OK;
    }
}

static int64_t elapsed_us(const struct plan *plan) {
    return clock_steady_us(&system_clock) - plan->start_us;
}

static bool goes_on(const struct plan *plan, uint64_t done) {
    return !is_interrupted && (!plan->count || done < plan->count) &&
           (!plan->seconds || elapsed_us(plan) < (int64_t)plan->seconds * 1000000);
}

static void print_coverage(const struct trial_totals *t) {
    printf("work: %s, %s, %s of version 1\n", counted(t->commands, "command").text,
           counted(t->checkpoints, "checkpoint").text, counted(t->old_frames, "frame").text);
    printf("crashes: %s, %s; %s came during recovery, %s left a torn tail\n",
           counted(t->power_cuts, "power cut").text,
           counted(t->crashes - t->power_cuts, "kill").text,
           format_count(t->crashes_in_recovery).text, format_count(t->torn_tails).text);
    printf("histories rebuilt from their oldest point: %s\n",
           format_count(t->histories_rebuilt).text);
    printf("faults: %s, %s of failing writes, %s refused\n",
           counted(t->failed_syncs, "failed sync").text,
           counted(t->spells_of_failing_writes, "spell").text,
           counted(t->refused_writes, "write").text);
    printf("damaged files: %s survived, %s refused\n", format_count(t->damage_survived).text,
           format_count(t->damage_refused).text);
    printf("server: %s, %s, %s during a script\n", counted(t->replies, "answer").text,
           counted(t->evictions, "eviction").text, counted(t->turns_in_scripts, "turn").text);
    printf("answers checked: %s after crashes and %s, %s of them ahead of the disk\n",
           format_count(t->answers_run_again).text,
           counted(t->rehearsed_power_cuts, "rehearsed power cut").text,
           format_count(t->answers_ahead_of_disk).text);
    printf("fingerprint of the recovered states: %016" PRIx64 "\n", t->fingerprint);
}

static enum exit_status simulate(const struct plan *plan) {
    struct trial_totals totals = {0};
    struct progress_line progress = {0};
    struct error err;
    enum status st = STATUS_OK;
    uint64_t seed = plan->seed;
    catch_aborts();
    for (; st == STATUS_OK && goes_on(plan, seed - plan->seed); seed++) {
        snprintf(reproduction, sizeof reproduction,
                 "reproduce with: cairn-crashtest --seed %" PRIu64 " --trials 1%s%s --trace\n",
                 seed, plan->subject == TRIAL_OF_EITHER ? "" : " --only ",
                 subject_names[plan->subject]);
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = TRIAL_CPU_SECONDS}, NULL);
        st = trial_run(seed, plan->subject, plan->traces ? stdout : NULL, &totals, &err);
        if (!plan->traces)
            progress_line_show(&progress, "%s crashes in %s", format_count(totals.crashes).text,
                               format_duration(elapsed_us(plan)).text);
    }
    progress_line_clear(&progress);
    print_coverage(&totals);
    if (st != STATUS_OK) {
        printf("%sFAILED: seed %" PRIu64 ", after crash %s: %s\n", reproduction, seed - 1,
               format_count(totals.crashes).text, err.message);
        return EXIT_PROBLEM;
    }
    int64_t us = MAX(elapsed_us(plan), 1);
    printf("ok: %s crashes in %s (%s a second) from seed %" PRIu64 ", 0 violations\n",
           format_count(totals.crashes).text, format_duration(us).text,
           format_count(totals.crashes * 1000000 / (uint64_t)us).text, plan->seed);
    return EXIT_FINE;
}

static void print_group_coverage(const struct group_totals *t) {
    printf("clients: %s, %s\n", counted(t->writes, "acknowledged write").text,
           counted(t->reads, "read").text);
    printf("machines: %s, %s, %s, %s, %s\n", counted(t->kills, "kill").text,
           counted(t->power_cuts, "power cut").text, counted(t->pauses, "pause").text,
           counted(t->wipes, "wiped disk").text, counted(t->full_disks, "full disk").text);
    printf("group: %s, %s, %s, %s; writes resumed %s\n", counted(t->cuts, "cut link").text,
           counted(t->nominations, "nomination").text,
           counted(t->dropped_tails, "dropped tail").text, counted(t->full_syncs, "full sync").text,
           counted(t->recoveries, "time").text);
}

static enum exit_status simulate_groups(const struct plan *plan) {
    struct group_totals totals = {0};
    struct progress_line progress = {0};
    struct error err;
    enum status st = STATUS_OK;
    uint64_t seed = plan->seed;
    catch_aborts();
    for (; st == STATUS_OK && goes_on(plan, totals.failovers); seed++) {
        snprintf(reproduction, sizeof reproduction,
                 "reproduce with: cairn-crashtest group --seed %" PRIu64 " --failovers 1 --trace\n",
                 seed);
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = TRIAL_CPU_SECONDS}, NULL);
        st = group_trial_run(seed, plan->traces ? stdout : NULL, &totals, &err);
        if (!plan->traces)
            progress_line_show(&progress, "%s", counted(totals.failovers, "failover").text);
    }
    progress_line_clear(&progress);
    print_group_coverage(&totals);
    if (st != STATUS_OK) {
        printf("%sFAILED: seed %" PRIu64 ": %s\n", reproduction, seed - 1, err.message);
        return EXIT_PROBLEM;
    }
    printf("ok: %s in %s and %s from seed %" PRIu64 ", 0 violations\n",
           counted(totals.failovers, "failover").text, counted(seed - plan->seed, "trial").text,
           format_duration(elapsed_us(plan)).text, plan->seed);
    return EXIT_FINE;
}

static enum exit_status kill_repeatedly(const struct plan *plan, char *const *command) {
    struct platform platform = platform_system();
    struct ledger *ledger =
        ledger_new((unsigned)plan->clients, platform_seed(&platform), plan->seed);
    struct progress_line progress = {0};
    struct victim victim;
    struct error err;
    uint64_t kills = 0;
    signal(SIGPIPE, SIG_IGN);
    enum status st = victim_init(&victim, VICTIM_SERVER, command, &err);
    if (st == STATUS_OK) st = victim_start(&victim, &err);
    while (st == STATUS_OK && goes_on(plan, kills)) {
        st = ledger_load_and_kill(ledger, &victim, &err);
        kills += st == STATUS_OK;
        if (st == STATUS_OK) st = victim_start(&victim, &err);
        if (st == STATUS_OK) st = ledger_audit(ledger, &victim, &err);
        progress_line_show(&progress, "%s, %s lost", counted(kills, "kill").text,
                           counted(ledger_totals(ledger).lost, "write").text);
    }
    progress_line_clear(&progress);
    struct ledger_totals totals = ledger_totals(ledger);
    victim_destroy(&victim);
    ledger_free(ledger);

    if (st == STATUS_INVALID) return cli_usage_error(&kill_usage, "%s", err.message);
    if (st != STATUS_OK) cli_fail(&kill_usage, "%s", err.message);
    puts("A kill leaves the page cache intact, so this shows nothing about power loss. For that, "
         "run: cairn-crashtest power");
    bool is_fine = st == STATUS_OK && totals.lost == 0 && totals.wrong == 0;
    printf("%s: %s in %s, %s, %s lost, %s\n", is_fine ? "ok" : "FAILED",
           counted(kills, "kill").text, format_duration(elapsed_us(plan)).text,
           counted(totals.acknowledged, "acknowledged write").text, format_count(totals.lost).text,
           counted(totals.wrong, "wrong value").text);
    return is_fine ? EXIT_FINE : EXIT_PROBLEM;
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "power") == 0) return power_command(argc - 1, argv + 1);
    if (argc > 1 && strcmp(argv[1], "failover") == 0) return failover_command(argc - 1, argv + 1);
    bool kills = argc > 1 && strcmp(argv[1], "kill") == 0;
    bool groups = argc > 1 && strcmp(argv[1], "group") == 0;
    int skipped = kills || groups;
    const struct cli_usage *usage = kills ? &kill_usage : groups ? &group_usage : &simulate_usage;
    struct platform platform = platform_system();
    struct plan plan = {.seed = (uint32_t)platform_seed(&platform),
                        .clients = DEFAULT_CLIENTS,
                        .start_us = clock_steady_us(&system_clock)};
    struct cli_arguments arguments;
    if (!cli_parse(usage, argc - skipped, argv + skipped, take_option, &plan, &arguments))
        return arguments.exit_status;
    if (kills && arguments.operand_count == 0)
        return cli_usage_error(usage, "give the server's command after --");
    if (!kills && arguments.operand_count > 0)
        return cli_usage_error(usage, "unexpected argument '%s'", arguments.operands[0]);
    if (!plan.seconds && !plan.count) plan.seconds = DEFAULT_SECONDS;

    handle_once(SIGINT, note_interrupt);
    handle_once(SIGTERM, note_interrupt);
    if (groups) return cli_finish(usage, simulate_groups(&plan));
    return cli_finish(usage, kills ? kill_repeatedly(&plan, arguments.operands) : simulate(&plan));
}
