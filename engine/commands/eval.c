/* Commands that run Lua scripts and manage their cache. */
#include "engine/commands/eval.h"

#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/commands/function.h"
#include "engine/script/scripts.h"

static enum status fail_no_script(struct call *call) {
    return call_fail(call, "NOSCRIPT No matching script. Please use EVAL.");
}

bool eval_check_key_count(struct call *call, int64_t key_count) {
    if (key_count < 0) return call_refuse(call, "ERR Number of keys can't be negative");
    return (size_t)key_count <= call->argc - 3 ||
           call_refuse(call, "ERR Number of keys can't be greater than number of args");
}

static enum status evaluate(struct call *call, bool by_sha, bool read_only) {
    int64_t key_count;
    if (by_sha && call->argv[1].size != SHA_TEXT_SIZE) return fail_no_script(call);
    if (!arg_int64(call, call->argv[2], &key_count) || !eval_check_key_count(call, key_count))
        return STATUS_INVALID;
    struct script *script =
        by_sha ? script_find(call->engine, call->argv[1]) : script_load(call, call->argv[1], false);
    if (!script) return by_sha ? fail_no_script(call) : STATUS_INVALID;
    return script_run(call, script, (size_t)key_count, read_only);
}

static enum status cmd_eval(struct call *call) {
    return evaluate(call, false, false);
}

static enum status cmd_evalsha(struct call *call) {
    return evaluate(call, true, false);
}

static enum status cmd_eval_ro(struct call *call) {
    return evaluate(call, false, true);
}

static enum status cmd_evalsha_ro(struct call *call) {
    return evaluate(call, true, true);
}

unsigned eval_command_flags(unsigned script_flags) {
    if (script_flags & SCRIPT_NO_WRITES) return CMD_READ;
    bool needs_memory = script_flags & SCRIPT_DECLARES_FLAGS && !(script_flags & SCRIPT_ALLOW_OOM);
    return needs_memory ? CMD_DENY_OOM : 0;
}

static unsigned source_flags(struct engine *engine, const struct slice *argv) {
    (void)engine;
    return eval_command_flags(script_declared_flags(argv[1]));
}

static unsigned sha_flags(struct engine *engine, const struct slice *argv) {
    const struct script *script = script_find(engine, argv[1]);
    return script ? eval_command_flags(script->flags) : 0;
}

static enum status cmd_load(struct call *call) {
    const struct script *script = script_load(call, call->argv[2], true);
    return script ? reply_bulk(call->reply, slice_of(script->name)) : STATUS_INVALID;
}

static enum status cmd_exists(struct call *call) {
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++)
        reply_integer(call->reply, script_find(call->engine, call->argv[i]) != NULL);
    return STATUS_OK;
}

static enum status cmd_flush(struct call *call) {
    if (call->argc > 3 ||
        (call->argc == 3 && !slice_is(call->argv[2], "sync") && !slice_is(call->argv[2], "async")))
        return call_fail(call, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
    scripts_free(call->engine->scripts);
    call->engine->scripts = NULL;
    return reply_ok(call->reply);
}

static enum status cmd_kill(struct call *call) {
    return script_kill(call, false);
}

/* clang-format off */
static const struct command script_subcommands[] = {
    {.name = "load", .run = cmd_load, .arity = 3, .flags = CMD_NO_SCRIPT | CMD_STALE,
     .syntax = "script", .summary = "Compiles a script and gives the SHA-1 to run it by."},
    {.name = "exists", .run = cmd_exists, .arity = -3, .flags = CMD_NO_SCRIPT, .syntax = "sha1...",
     .summary = "Tells which scripts are in the cache."},
    {.name = "flush", .run = cmd_flush, .arity = -2, .flags = CMD_NO_SCRIPT,
     .syntax = "[<ASYNC|SYNC>]", .summary = "Empties the cache and starts the interpreter afresh."},
    {.name = "kill", .run = cmd_kill, .arity = 2, .flags = CMD_NO_SCRIPT | CMD_ALLOW_BUSY,
     .syntax = "", .summary = "Stops a long script that has not written."},
    {0},
};

static const struct command script_commands[] = {
    {.name = "eval", .run = cmd_eval, EVALUATES(KEY_READS_AND_EDITS),
     .script_flags = source_flags,
     .flags = RUNS_SCRIPT | CMD_MAY_GROW, .syntax = "script numkeys [key]... [arg]...",
     .summary = "Runs a Lua script as one unit.",
     .difference = "`redis.set_repl` refuses to keep a write out of the log."},
    {.name = "evalsha", .run = cmd_evalsha, EVALUATES(KEY_READS_AND_EDITS),
     .script_flags = sha_flags,
     .flags = RUNS_SCRIPT | CMD_MAY_GROW, .syntax = "sha1 numkeys [key]... [arg]...",
     .summary = "Runs a script from the cache."},
    {.name = "eval_ro", .run = cmd_eval_ro, EVALUATES(KEY_READS), .flags = RUNS_SCRIPT | CMD_READ,
     .script_flags = source_flags,
     .syntax = "script numkeys [key]... [arg]...", .summary = "Runs a script that may not write."},
    {.name = "evalsha_ro", .run = cmd_evalsha_ro, EVALUATES(KEY_READS), .script_flags = sha_flags,
     .flags = RUNS_SCRIPT | CMD_READ, .syntax = "sha1 numkeys [key]... [arg]...",
     .summary = "Runs a script from the cache that may not write."},
    {.name = "script", .arity = -2, .subcommands = script_subcommands, .syntax = "",
     .summary = "Manages scripts.", .difference = "There is no SCRIPT DEBUG."},
    {0},
};
/* clang-format on */

const struct command_family script_family = {"scripting",
                                             COMMAND_TABLES(script_commands, function_commands)};
