/* Saves, checkpoints and syncs on request, and SHUTDOWN. */
#include "server/commands/families.h"
#include "server/core/waiting.h"

static const char already_saving[] = "ERR Background save already in progress";

static struct store *store_of(const struct call *call) {
    return call_server(call)->store;
}

static enum status request(struct call *call, enum status (*ask)(struct store *, struct error *),
                           const char *what) {
    bool later = store_info(store_of(call)).checkpoint.running || !call->may_block;
    struct error err;
    if (ask(store_of(call), &err) != STATUS_OK) return call_fail(call, "ERR %s", err.message);
    struct buffer text = {0};
    buffer_printf(&text, "Background %s %s", what, later ? "scheduled" : "started");
    reply_status(call->reply, buffer_string(&text));
    buffer_free(&text);
    return STATUS_OK;
}

static enum status cmd_bgrewriteaof(struct call *call) {
    return request(call, store_request_checkpoint, "append only file rewriting");
}

static enum status cmd_bgsave(struct call *call) {
    bool schedule = call->argc == 2 && slice_is(call->argv[1], "schedule");
    if (call->argc > 1 && !schedule) return call_fail_syntax(call);
    if (!schedule && store_info(store_of(call)).save.running)
        return call_fail(call, already_saving);
    return request(call, store_request_save, "saving");
}

static enum status cmd_save(struct call *call) {
    struct error err;
    if (store_save(store_of(call), &err) != STATUS_OK)
        return call_fail(call, "ERR %s", err.message);
    return reply_ok(call->reply);
}

static enum status cmd_lastsave(struct call *call) {
    return reply_integer(call->reply, store_info(store_of(call)).save.time_ms / 1000);
}

static enum status cmd_waitaof(struct call *call) {
    struct server *s = call_server(call);
    struct server_wait wait = {.kind = WAIT_SYNC, .lsn = call->engine->effects.visible_lsn};
    int64_t local, replicas;
    if (replication_primary(s->replication))
        return call_fail(call,
                         "ERR WAITAOF cannot be used with replica instances. Please also note that "
                         "writes to replicas are just local and are not propagated.");
    if (!arg_in_range(call, call->argv[1], 0, 1, NULL, &local) ||
        !arg_count(call, call->argv[2], &replicas) ||
        !arg_timeout_ms(call, call->argv[3], &wait.deadline_ms))
        return STATUS_INVALID;
    if (local && !store_settings(s->store)->appendonly)
        return call_fail(
            call, "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
    wait.lsn += engine_unit_is_open(call->engine);
    wait.replica_count = replicas;
    wait.is_for_disks = true;
    wait.needs_own_disk = local;
    if (!call->may_block) return waiting_reply_synced(s, call->reply, &wait);
    waiting_for_sync(s, connection_of(call->client), wait);
    return STATUS_OK;
}

static enum status abort_shutdown(struct call *call) {
    struct server *s = call_server(call);
    if (!s->shutdown.pending) return call_fail(call, "ERR No shutdown in progress.");
    logger_write(&s->log, LEVEL_WARNING, "A client has aborted the shutdown");
    s->shutdown.pending = false;
    replication_end_draining(s->replication);
    waiting_refuse_shutdown(s);
    return reply_ok(call->reply);
}

static enum status cmd_shutdown(struct call *call) {
    struct shutdown_request request = {.pending = true, .checkpoint = STORE_SAVE_IF_NEEDED};
    for (size_t i = 1; i < call->argc; i++) {
        struct slice option = call->argv[i];
        if (slice_is(option, "save") && request.checkpoint != STORE_NO_SAVE)
            request.checkpoint = STORE_SAVE;
        else if (slice_is(option, "nosave") && request.checkpoint != STORE_SAVE)
            request.checkpoint = STORE_NO_SAVE;
        else if (slice_is(option, "force"))
            request.forced = true;
        else if (slice_is(option, "abort") && call->argc == 2)
            return abort_shutdown(call);
        else if (slice_is(option, "now"))
            request.is_urgent = true;
        else
            return call_fail_syntax(call);
    }
    struct server *s = call_server(call);
    if (s->busy && request.checkpoint != STORE_NO_SAVE)
        return call_fail(call, "BUSY Redis is busy running a script. You can only call SCRIPT KILL "
                               "or SHUTDOWN NOSAVE.");
    logger_write(&s->log, LEVEL_WARNING, "A client has asked for a shutdown");
    s->shutdown = request;
    waiting_for_shutdown(s, call_connection(call));
    return STATUS_OK;
}

enum { SAVING = CMD_ADMIN | CMD_NO_SCRIPT };

/* clang-format off */
const struct command persistence_commands[] = {
    {.name = "bgrewriteaof", .run = cmd_bgrewriteaof, .arity = 1, .flags = SAVING, .syntax = "",
     .summary = "Starts a checkpoint, after any that is under way.",
     .difference = "Takes a checkpoint. Redis's AOF is left as it is."},
    {.name = "bgsave", .run = cmd_bgsave, .arity = -1, .flags = SAVING, .syntax = "[SCHEDULE]",
     .summary = "Starts a checkpoint, and writes `dbfilename` from the same cut.",
     .difference = "With SCHEDULE it follows a save that is under way, instead of failing."},
    {.name = "lastsave", .run = cmd_lastsave, .arity = 1,
     .flags = CMD_SHOWS_NO_DATA | CMD_ANY_TIME | CMD_FAST,
     .categories = CATEGORY_ADMIN | CATEGORY_DANGEROUS, .syntax = "",
     .summary = "Gives the Unix time of the last save."},
    {.name = "save", .run = cmd_save, .arity = 1, .flags = SAVING | CMD_NO_MULTI, .syntax = "",
     .summary = "Does what BGSAVE does while every client waits.",
     .difference = "Waits for a checkpoint that is under way, instead of failing."},
    {.name = "shutdown", .run = cmd_shutdown, .arity = -1,
     .flags = CMD_SHOWS_NO_DATA | CMD_OPERATOR | CMD_NO_MULTI | CMD_ALLOW_BUSY,
     .syntax = "[<NOSAVE|SAVE>] [NOW] [FORCE] [ABORT]",
     .summary = "Waits for replicas that lag, unless NOW, and then syncs the log and exits.",
     .difference = "Without SAVE it writes `dbfilename` only if that exists and is stale, and a "
                   "checkpoint only if the log lacks some changes."},
    {0},
};

const struct command waitaof_commands[] = {
    {.name = "waitaof", .run = cmd_waitaof, .arity = 4, .flags = CMD_BLOCKING,
     .categories = CATEGORY_CONNECTION, .syntax = "numlocal numreplicas timeout",
     .summary = "Waits until every write so far is on disk.",
     .difference = "Starts a sync rather than waiting for the next, under any `appendfsync`."},
    {0},
};
/* clang-format on */
