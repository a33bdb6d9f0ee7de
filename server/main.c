#include "base/cli/cli.h"
#include "server/commands/families.h"
#include "server/core/server.h"
#include "server/manual.h"

static const struct cli_option options[] = {
    {.name = "manual",
     .argument = "PAGE",
     .summary = "list all settings or commands; PAGE is `settings` or `commands`"},
    {0},
};

static const struct cli_usage usage = {
    .program = "cairn-server",
    .synopsis = "[CONFIG-FILE | -] [--SETTING VALUE...]...",
    .description =
        "Serves Redis's protocol and keeps every acknowledged write. It takes redis-server's\n"
        "config file and flags; flags override the file, and - reads it from the standard input.",
    .options = options,
    .examples = "cairn-server\n"
                "cairn-server --port 7000 --dir /var/lib/cairn --appendfsync everysec\n"
                "cairn-server /etc/redis/redis.conf --daemonize no",
};

static enum exit_status serve(struct config *config) {
    struct server server;
    struct error err;
    enum status st = server_open(&server, config, server_add_commands, NULL, &err);
    if (st == STATUS_OK) st = server_run(&server, &err);
    if (st != STATUS_OK && server.log.path && (server.log.path[0] || config->server.syslog_enabled))
        logger_write(&server.log, LEVEL_WARNING, "%s", err.message);
    server_close(&server);
    return st == STATUS_OK ? EXIT_FINE : cli_fail(&usage, "%s", err.message);
}

static enum exit_status configure_and_serve(struct config *config, char **arguments) {
    struct error err;
    bool has_file = *arguments && (**arguments != '-' || strcmp(*arguments, "-") == 0);
    if (has_file && config_read_file(config, *arguments++, &err) != STATUS_OK)
        return cli_fail(&usage, "%s", err.message);
    if (config_read_flags(config, arguments, &err) != STATUS_OK)
        return cli_usage_error(&usage, "%s", err.message);
    config_default_save_rules(config, config->store.appendonly);
    return serve(config);
}

static enum exit_status show_manual(const char *page) {
    struct buffer text = {0};
    if (page && strcmp(page, "settings") == 0)
        manual_write_settings(&text);
    else if (page && strcmp(page, "commands") == 0)
        manual_write_commands(&text);
    else
        return cli_usage_error(&usage, "--manual takes `settings` or `commands`");
    fputs(buffer_string(&text), stdout);
    buffer_free(&text);
    return cli_finish(&usage, EXIT_FINE);
}

/* Elsewhere it could be a setting's value. */
static bool is_first_or_last(int argc, char **argv, const char *option) {
    return argc > 1 && (strcmp(argv[1], option) == 0 || strcmp(argv[argc - 1], option) == 0);
}

int main(int argc, char **argv) {
    if (is_first_or_last(argc, argv, "-h") || is_first_or_last(argc, argv, "--help"))
        return cli_help(&usage);
    if (is_first_or_last(argc, argv, "-v") || is_first_or_last(argc, argv, "--version"))
        return cli_version(&usage);
    if (argc > 1 && strcmp(argv[1], "--manual") == 0) return show_manual(argv[2]);
    struct config config;
    config_init(&config);
    enum exit_status status = configure_and_serve(&config, argv + 1);
    config_free(&config);
    return status;
}
