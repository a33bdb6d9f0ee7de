/* The commands that the server adds to the engine's, and what their handlers share. */
#pragma once

#include "engine/call/registry.h"
#include "engine/commands/argument.h"
#include "server/core/connection.h"

extern const struct command session_commands[], client_commands[], acl_commands[];
extern const struct command config_commands[], info_commands[], catalog_commands[];
extern const struct command persistence_commands[], diagnostic_commands[], standalone_commands[];
extern const struct command waitaof_commands[], replication_commands[], cluster_commands[],
    undo_commands[];
extern const struct command debug_commands[], pfdebug_commands[];
extern const struct command latency_commands[], hotkeys_commands[], migrate_commands[];

void server_add_commands(struct registry *registry);

enum {
    CMD_ANY_TIME = CMD_LOADING | CMD_STALE,
    CMD_SESSION = CMD_ANY_TIME | CMD_NO_SCRIPT,
    CMD_OPERATOR = CMD_SESSION | CMD_ADMIN,
};

static inline struct server *call_server(const struct call *call) {
    return call->engine->listener.context;
}

/* Only for a command with CMD_NO_SCRIPT: a script's client is no connection. */
static inline struct connection *call_connection(const struct call *call) {
    return connection_of(call->client);
}

static inline bool call_is_permitted(const struct call *call, enum permission permission) {
    return permission == PERMIT_LOCAL ? address_is_local(&call_connection(call)->peer)
                                      : permission != PERMIT_NOBODY;
}

/* A time as Redis's clock of idleness shows it: seconds, in 24 bits. */
static inline int64_t lru_clock_at(int64_t unix_ms) {
    return unix_ms / 1000 & 0xffffff;
}

/* Fails the call unless `label` is fit for a line of CLIENT LIST. `what` names it in the error. */
MUST_USE bool arg_label(struct call *call, struct slice label, const char *what);
/* The start of an argument, for an error that quotes it. */
#define QUOTED_ARGS(argument) SLICE_ARGS(slice_prefix(argument, 128))
