/* Commands that manage function libraries and call their functions. */
#include "engine/commands/function.h"

#include "base/glob.h"
#include "base/integer.h"
#include "engine/commands/argument.h"
#include "engine/commands/eval.h"
#include "engine/rdb/libraries.h"
#include "engine/script/function.h"

/* Whatever the call then finds, its reply waits for the last change to any library. */
static struct libraries *open_libraries(struct call *call) {
    struct libraries *l = call->engine->libraries;
    visibility_see(&call->engine->visibility, l->lsn);
    return l;
}

static void note_change(struct call *call) {
    struct engine *engine = call->engine;
    call->changed = true;
    engine->changes++;
    if (engine->role != ROLE_LOADING)
        visibility_change(&engine->visibility, &engine->libraries->lsn, false);
}

static void log_library(struct call *call, struct slice code) {
    CALL_LOG(call, OP_FUNCTION, SLICE("LOAD"), SLICE("REPLACE"), code);
}

static enum status fail_with(struct call *call, struct buffer *refusal) {
    call_fail(call, "ERR %s", buffer_string(refusal));
    buffer_free(refusal);
    return STATUS_INVALID;
}

/* The word is often a library's code, put in the wrong place. */
static enum status fail_unknown(struct call *call, const char *what, struct slice word) {
    while (word.size && (word.data[word.size - 1] == '\n' || word.data[word.size - 1] == '\r'))
        word.size--;
    return call_fail(call, "ERR Unknown %s %.*s", what, SLICE_ARGS(word));
}

static enum status call_function(struct call *call, bool read_only) {
    struct function *f = libraries_find_function(open_libraries(call), call->argv[1]);
    if (!f) return call_fail(call, "ERR Function not found");
    int64_t key_count;
    if (!parse_int64(call->argv[2], &key_count))
        return call_fail(call, "ERR Bad number of keys provided");
    if (!eval_check_key_count(call, key_count)) return STATUS_INVALID;
    return script_run(call, &f->script, (size_t)key_count, read_only);
}

static unsigned function_flags(struct engine *engine, const struct slice *argv) {
    const struct function *f = libraries_find_function(engine->libraries, argv[1]);
    return f ? eval_command_flags(f->script.flags) : 0;
}

static enum status cmd_fcall(struct call *call) {
    return call_function(call, false);
}

static enum status cmd_fcall_ro(struct call *call) {
    return call_function(call, true);
}

static enum status load_recorded(struct call *call, struct slice code) {
    struct error err;
    if (libraries_store(call->engine->libraries, code, &err) != STATUS_OK)
        return call_fail(call, "ERR %s", err.message);
    note_change(call);
    log_library(call, code);
    return reply_ok(call->reply);
}

static enum status cmd_load(struct call *call) {
    for (size_t i = 2; i < call->argc - 1; i++)
        if (!slice_is(call->argv[i], "replace"))
            return fail_unknown(call, "option given:", call->argv[i]);
    struct slice code = call->argv[call->argc - 1];
    if (call->policy & POLICY_NO_REPLY) return load_recorded(call, code);
    struct buffer refusal = {0};
    const struct library *library =
        libraries_load(open_libraries(call), code, call->argc > 3, &refusal);
    if (!library) return fail_with(call, &refusal);
    note_change(call);
    log_library(call, code);
    return reply_bulk(call->reply, library->name);
}

static void log_deletion(struct call *call, struct slice name) {
    CALL_LOG(call, OP_FUNCTION, SLICE("DELETE"), name);
}

static enum status cmd_delete(struct call *call) {
    if (!libraries_delete(open_libraries(call), call->argv[2]))
        return call_fail(call, "ERR Library not found");
    note_change(call);
    log_deletion(call, call->argv[2]);
    return reply_ok(call->reply);
}

static void log_flush(struct call *call) {
    CALL_LOG(call, OP_FUNCTION, SLICE("FLUSH"));
}

static enum status cmd_flush(struct call *call) {
    if (call->argc > 3) return call_fail_subcommand_syntax(call);
    if (call->argc == 3 && !slice_is(call->argv[2], "sync") && !slice_is(call->argv[2], "async"))
        return call_fail(call, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
    libraries_flush(open_libraries(call));
    note_change(call);
    log_flush(call);
    return reply_ok(call->reply);
}

static enum status cmd_dump(struct call *call) {
    struct buffer payload = {0};
    libraries_dump(open_libraries(call), &payload);
    reply_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
    return STATUS_OK;
}

/* A Redis that follows the log checks each record alone, so a function must leave its old library
 * before the new one is loaded. */
static enum status restore(struct call *call, struct slice codes, enum library_policy policy) {
    struct restoration r = {
        .codes = codes, .policy = policy, .is_recorded = call->policy & POLICY_NO_REPLY};
    struct buffer refusal = {0};
    if (!libraries_restore(open_libraries(call), &r, &refusal)) return fail_with(call, &refusal);
    if (codes.size || policy == LIBRARIES_FLUSH) note_change(call);
    if (policy == LIBRARIES_FLUSH) log_flush(call);
    for (struct cursor in = cursor_over(buffer_slice(&r.displaced)); in.left;)
        log_deletion(call, cursor_sized(&in));
    for (struct cursor in = cursor_over(codes); in.left;) log_library(call, cursor_sized(&in));
    buffer_free(&r.displaced);
    return reply_ok(call->reply);
}

static enum status cmd_restore(struct call *call) {
    if (call->argc > 4) return call_fail_subcommand_syntax(call);
    enum library_policy policy = LIBRARIES_APPEND;
    if (call->argc == 4 && slice_is(call->argv[3], "replace"))
        policy = LIBRARIES_REPLACE;
    else if (call->argc == 4 && slice_is(call->argv[3], "flush"))
        policy = LIBRARIES_FLUSH;
    else if (call->argc == 4 && !slice_is(call->argv[3], "append"))
        return call_fail(call, "ERR Wrong restore policy given, value should be either FLUSH, "
                               "APPEND or REPLACE.");
    struct buffer codes = {0};
    const char *error = rdb_read_libraries(call->argv[2], &codes);
    enum status st =
        error ? call_fail(call, "ERR %s", error) : restore(call, buffer_slice(&codes), policy);
    buffer_free(&codes);
    return st;
}

static void reply_function(struct reply *reply, const struct function *f) {
    reply_map(reply, 3);
    reply_bulk(reply, SLICE("name"));
    reply_bulk(reply, slice_of(f->script.name));
    reply_bulk(reply, SLICE("description"));
    if (f->description.data)
        reply_bulk(reply, f->description);
    else
        reply_null(reply);
    reply_bulk(reply, SLICE("flags"));
    unsigned flags = f->script.flags & ~(unsigned)SCRIPT_DECLARES_FLAGS;
    reply_set(reply, (size_t)__builtin_popcount(flags));
    for (unsigned i = 0; script_flag_names[i]; i++)
        if (flags >> i & 1) reply_status(reply, script_flag_names[i]);
}

static void reply_library(struct reply *reply, const struct library *library, bool with_code) {
    reply_map(reply, with_code ? 4 : 3);
    reply_bulk(reply, SLICE("library_name"));
    reply_bulk(reply, library->name);
    reply_bulk(reply, SLICE("engine"));
    reply_bulk(reply, SLICE("LUA"));
    reply_bulk(reply, SLICE("functions"));
    reply_array(reply, library_function_count(library));
    for (size_t i = 0; i < library_function_count(library); i++)
        reply_function(reply, library_function(library, i));
    if (!with_code) return;
    reply_bulk(reply, SLICE("library_code"));
    reply_bulk(reply, library->code);
}

static enum status cmd_list(struct call *call) {
    bool with_code = false;
    const struct slice *pattern = NULL;
    for (size_t i = 2; i < call->argc; i++) {
        if (!with_code && slice_is(call->argv[i], "withcode"))
            with_code = true;
        else if (pattern || !slice_is(call->argv[i], "libraryname"))
            return fail_unknown(call, "argument", call->argv[i]);
        else if (++i < call->argc)
            pattern = &call->argv[i];
        else
            return call_fail(call, "ERR library name argument was not given");
    }
    if (pattern && !arg_pattern(call, *pattern)) return STATUS_INVALID;
    struct libraries *l = open_libraries(call);
    libraries_compile(l);
    struct buffer list = {0};
    size_t count = libraries_list(l, &list), shown = 0, mark = reply_mark(call->reply);
    for (size_t i = 0; i < count; i++) {
        const struct library *library = ARRAY_ITEMS(&list, const struct library *)[i];
        if (pattern && !glob_match_any_case(*pattern, library->name)) continue;
        reply_library(call->reply, library, with_code);
        shown++;
    }
    buffer_free(&list);
    return reply_header_at(call->reply, mark, REPLY_ARRAY, shown);
}

static void reply_running(struct reply *reply, struct running_script running) {
    reply_map(reply, 3);
    reply_bulk(reply, SLICE("name"));
    reply_bulk(reply, slice_of(running.script->name));
    reply_bulk(reply, SLICE("command"));
    reply_array(reply, running.call->argc);
    for (size_t i = 0; i < running.call->argc; i++) reply_bulk(reply, running.call->argv[i]);
    reply_bulk(reply, SLICE("duration_ms"));
    reply_integer(reply, running.duration_ms);
}

static enum status cmd_stats(struct call *call) {
    struct running_script running = script_running(call->engine);
    if (running.script && !call->engine->runs_function)
        return call_fail(call, "%s", engine_busy_error(call->engine));
    /* While a function runs, the unit is its caller's and this reply must not wait for it. */
    struct libraries_usage usage =
        libraries_usage(running.script ? call->engine->libraries : open_libraries(call));
    struct reply *reply = call->reply;
    reply_map(reply, 2);
    reply_bulk(reply, SLICE("running_script"));
    if (running.script)
        reply_running(reply, running);
    else
        reply_null(reply);
    reply_bulk(reply, SLICE("engines"));
    reply_map(reply, 1);
    reply_bulk(reply, SLICE("LUA"));
    reply_map(reply, 2);
    reply_bulk(reply, SLICE("libraries_count"));
    reply_integer(reply, (int64_t)usage.library_count);
    reply_bulk(reply, SLICE("functions_count"));
    return reply_integer(reply, (int64_t)usage.function_count);
}

static enum status cmd_kill(struct call *call) {
    return script_kill(call, true);
}

enum { CHANGES_LIBRARIES = CMD_WRITE | CMD_NO_SCRIPT };

/* clang-format off */
static const struct command function_subcommands[] = {
    {.name = "load", .run = cmd_load, .arity = -3, .flags = CHANGES_LIBRARIES | CMD_DENY_OOM,
     .syntax = "[REPLACE] function-code", .summary = "Stores a library of Lua functions.",
     .difference = "Two functions of one library may not differ in letter case alone."},
    {.name = "delete", .run = cmd_delete, .arity = 3, .flags = CHANGES_LIBRARIES,
     .syntax = "library-name", .summary = "Deletes a library."},
    {.name = "flush", .run = cmd_flush, .arity = -2, .flags = CHANGES_LIBRARIES,
     .syntax = "[<ASYNC|SYNC>]", .summary = "Deletes all libraries."},
    {.name = "list", .run = cmd_list, .arity = -2, .flags = CMD_NO_SCRIPT,
     .syntax = "[LIBRARYNAME library-name-pattern] [WITHCODE]",
     .summary = "Lists libraries and their functions."},
    {.name = "dump", .run = cmd_dump, .arity = 2, .flags = CMD_NO_SCRIPT, .syntax = "",
     .summary = "Serializes all libraries."},
    {.name = "restore", .run = cmd_restore, .arity = -3, .flags = CHANGES_LIBRARIES | CMD_DENY_OOM,
     .syntax = "serialized-libraries [<FLUSH|APPEND|REPLACE>]",
     .summary = "Stores the libraries that FUNCTION DUMP gave, all or none."},
    {.name = "stats", .run = cmd_stats, .arity = 2, .flags = CMD_NO_SCRIPT | CMD_ALLOW_BUSY,
     .syntax = "", .summary = "Counts libraries and functions, and tells of one that is running."},
    {.name = "kill", .run = cmd_kill, .arity = 2, .flags = CMD_NO_SCRIPT | CMD_ALLOW_BUSY,
     .syntax = "", .summary = "Stops a long function that has not written."},
    {0},
};

const struct command function_commands[] = {
    {.name = "fcall", .run = cmd_fcall, EVALUATES(KEY_READS_AND_EDITS),
     .script_flags = function_flags,
     .flags = RUNS_SCRIPT | CMD_MAY_GROW, .syntax = "function numkeys [key]... [arg]...",
     .summary = "Runs a function as one unit."},
    {.name = "fcall_ro", .run = cmd_fcall_ro, EVALUATES(KEY_READS), .flags = RUNS_SCRIPT | CMD_READ,
     .script_flags = function_flags, .syntax = "function numkeys [key]... [arg]...",
     .summary = "Runs a function that has the flag no-writes."},
    {.name = "function", .arity = -2, .subcommands = function_subcommands, .opcode = OP_FUNCTION,
     .syntax = "", .summary = "Manages function libraries."},
    {0},
};
/* clang-format on */
