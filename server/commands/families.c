#include "server/commands/families.h"

static const struct command_family families[] = {
    {"connection", COMMAND_TABLES(session_commands, client_commands)},
    {"generic", COMMAND_TABLES(waitaof_commands, migrate_commands)},
    {"hyperloglog", COMMAND_TABLES(pfdebug_commands)},
    {"cluster", COMMAND_TABLES(cluster_commands)},
    {"server",
     COMMAND_TABLES(config_commands, info_commands, catalog_commands, acl_commands,
                    persistence_commands, diagnostic_commands, debug_commands, latency_commands,
                    hotkeys_commands, standalone_commands, replication_commands, undo_commands)},
};

void server_add_commands(struct registry *registry) {
    for (size_t i = 0; i < COUNT_OF(families); i++) registry_add(registry, &families[i]);
}

bool arg_label(struct call *call, struct slice label, const char *what) {
    for (size_t i = 0; i < label.size; i++) {
        if (label.data[i] > ' ' && label.data[i] <= '~') continue;
        call_fail(call, "ERR %s cannot contain spaces, newlines or special characters.", what);
        return false;
    }
    return true;
}
