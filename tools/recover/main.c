#include "tools/recover/session.h"

static const struct subcommand *const subcommands[] = {&check_command,   &replay_command,
                                                       &salvage_command, &backup_command,
                                                       &import_command,  &export_command};

static enum exit_status run_without_subcommand(int argc, char **argv) {
    struct buffer description = {0};
    buffer_printf(&description,
                  "Checks, rewinds, salvages and backs up a cairn data folder, and moves data\n"
                  "from and to Redis. It never edits its source.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        buffer_printf(&description, "  %-9s%s\n", subcommands[i]->name, subcommands[i]->summary);
    buffer_printf(&description, "\nEach has its own --help.");
    struct cli_usage usage = {
        .program = "cairn-recover",
        .synopsis = "COMMAND DIR [OPTION...]",
        .description = buffer_string(&description),
        .examples = "cairn-recover check cairn-data\n"
                    "cairn-recover replay cairn-data --to rewound --until '10 minutes ago'\n"
                    "cairn-recover salvage cairn-data --to salvaged\n"
                    "cairn-recover backup cairn-data --to /backups/monday\n"
                    "cairn-recover import /var/lib/redis --to cairn-data\n"
                    "cairn-recover export cairn-data --rdb dump.rdb"};
    struct cli_arguments arguments;
    enum exit_status status;
    if (argc > 1 && strcmp(argv[1], "help") == 0)
        status = cli_help(&usage);
    else if (!cli_parse(&usage, MIN(argc, 2), argv, NULL, NULL, &arguments))
        status = arguments.exit_status;
    else if (arguments.operand_count == 0)
        status = cli_usage_error(&usage, "name a command");
    else
        status = cli_usage_error(&usage, "unknown command '%s'", arguments.operands[0]);
    buffer_free(&description);
    return status;
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < COUNT_OF(subcommands); i++)
        if (strcmp(argv[1], subcommands[i]->name) == 0)
            return (int)session_run(subcommands[i], argc - 1, argv + 1);
    return (int)run_without_subcommand(argc, argv);
}
