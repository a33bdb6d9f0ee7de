#include <locale.h>
#include <signal.h>

#include "tools/inspect/query/inspection.h"

static const struct inspector *const inspectors[] = {&dump_inspector,  &history_inspector,
                                                     &diff_inspector,  &verify_inspector,
                                                     &stats_inspector, &report_inspector};

static const struct cli_usage usage = {
    .program = "cairn-aof",
    .synopsis = "COMMAND [PATH] [OPTION...]",
    .description =
        "Shows what happened to your data, with no server. It only reads, so the folder\n"
        "may be live or read-only. PATH is a data folder, ./" DEFAULT_PATH " by default, or one\n"
        "file: cairn's, or an AOF, appendonlydir or RDB file of Redis's or Valkey's.",
    .examples = "cairn-aof dump cairn-data --since '10 minutes ago'\n"
                "cairn-aof history user:42 cairn-data\n"
                "cairn-aof diff cairn-data --since '1 hour ago' --key 'user:*'\n"
                "cairn-aof verify /var/lib/redis/appendonlydir\n"
                "cairn-aof stats cairn-data\n"
                "cairn-aof report cairn-data -o report.html"};

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of characters */
    signal(SIGPIPE, SIG_DFL);       /* A closed pipe ends it quietly, whatever was inherited. */
    struct cli_command commands[COUNT_OF(inspectors)];
    for (size_t i = 0; i < COUNT_OF(inspectors); i++)
        commands[i] = (struct cli_command){inspectors[i]->name, inspectors[i]->summary};
    size_t chosen;
    enum exit_status status;
    if (cli_choose(&usage, commands, COUNT_OF(commands), argc, argv, &chosen, &status))
        status = inspection_run(inspectors[chosen], argc - 1, argv + 1);
    return (int)status;
}
