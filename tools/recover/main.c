#include "tools/recover/session.h"

static const struct subcommand *const subcommands[] = {
    &undo_command,   &check_command,  &replay_command, &salvage_command,
    &backup_command, &import_command, &export_command, &resolve_command};

static const struct cli_usage usage = {
    .program = "cairn-recover",
    .synopsis = "COMMAND DIR [OPTION...]",
    .description = "Undoes mistakes on a running server. Checks, rewinds, salvages and backs up a\n"
                   "cairn data folder, and moves data from and to Redis. Only `resolve` writes to\n"
                   "its source.",
    .examples = "cairn-recover undo cairn-data --client deploy-42 --port 6379\n"
                "cairn-recover check cairn-data\n"
                "cairn-recover replay cairn-data --to rewound --until '10 minutes ago'\n"
                "cairn-recover salvage cairn-data --to salvaged\n"
                "cairn-recover backup cairn-data --to /backups/monday\n"
                "cairn-recover import /var/lib/redis --to cairn-data\n"
                "cairn-recover export cairn-data --to redis-data"};

int main(int argc, char **argv) {
    struct cli_command menu[COUNT_OF(subcommands)];
    for (size_t i = 0; i < COUNT_OF(menu); i++)
        menu[i] = (struct cli_command){subcommands[i]->name, subcommands[i]->summary};
    size_t chosen;
    enum exit_status status;
    if (!cli_choose(&usage, menu, COUNT_OF(menu), argc, argv, &chosen, &status)) return (int)status;
    return (int)session_run(subcommands[chosen], argc - 1, argv + 1);
}
