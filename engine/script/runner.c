/* Runs a script: its arguments, its result or error, and stopping it when it runs away. */
#include "engine/dispatch/dispatch.h"
#include "engine/script/interpreter.h"
#include "engine/script/libraries.h"

enum { INSTRUCTIONS_PER_CHECK = 10000 };

int64_t scripts_steady_us(const struct scripts *s) {
    struct engine *engine = s->engine;
    int64_t frozen_us = engine->clock_us;
    if (engine->host.set_time) engine->host.set_time(engine->host.context);
    engine_set_time(engine, frozen_us);
    return engine->steady_us;
}

static void let_others_in_if_late(const struct scripts *s) {
    struct engine *engine = s->engine;
    int64_t threshold_ms = engine->settings.busy_reply_threshold, frozen_us = engine->clock_us;
    if (!threshold_ms || !engine->listener.interrupt) return;
    if ((scripts_steady_us(s) - s->run.began_us) / 1000 >= threshold_ms)
        engine->listener.interrupt(engine->listener.context);
    engine_set_time(engine, frozen_us); /* TIME stands still in a script. */
}

static void supervise(lua_State *lua, lua_Debug *where) {
    (void)where;
    struct scripts *s = scripts_of(lua);
    const struct run *run = &s->run;
    if (!run->stop_error) {
        script_heap_keep_room(&s->heap, lua);
        let_others_in_if_late(s);
    }
    if (!run->stop_error) return;
    lua_sethook(lua, supervise, LUA_MASKCOUNT, 1); /* So that pcall cannot hold on. */
    push_error_table(lua, slice_of(run->stop_error));
    lua_error(lua);
}

void runner_supervise(struct scripts *s) {
    lua_sethook(s->lua, supervise, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
}

/* NULL if no script is running. */
static struct scripts *busy_interpreter(const struct engine *engine) {
    struct scripts *s = engine->runs_function ? engine->libraries->interpreter : engine->scripts;
    return s && s->run.call ? s : NULL;
}

bool script_is_caller(const struct call *call) {
    const struct scripts *s = busy_interpreter(call->engine);
    return s && call->client == &s->client;
}

struct running_script script_running(const struct engine *engine) {
    const struct scripts *s = busy_interpreter(engine);
    if (!s) return (struct running_script){0};
    return (struct running_script){s->run.script, s->run.call,
                                   (engine->steady_us - s->run.began_us) / 1000};
}

enum status script_kill(struct call *call, bool is_function) {
    struct scripts *s = busy_interpreter(call->engine);
    if (!s) return call_fail(call, "NOTBUSY No scripts in execution right now.");
    if (s->run.wrote)
        return call_fail(call,
                         "UNKILLABLE Sorry the script already executed write commands against "
                         "the dataset. You can either wait the script termination or kill "
                         "the server in a hard way using the SHUTDOWN NOSAVE command.");
    if (is_function != s->is_for_functions)
        return call_fail(call, "%s", engine_busy_error(call->engine));
    s->run.stop_error = "ERR Script killed by user with SCRIPT KILL...";
    return reply_ok(call->reply);
}

static void push_strings(lua_State *lua, const struct slice *items, size_t count) {
    lua_push_array(lua, count);
    for (size_t i = 0; i < count; i++) {
        lua_push_slice(lua, items[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
}

/* Moves the value on top to the global that an upvalue of run_protected names. */
static void set_global(lua_State *lua, int name_upvalue) {
    lua_pushvalue(lua, lua_upvalueindex(name_upvalue));
    lua_insert(lua, -2);
    lua_rawset(lua, lua_upvalueindex(1));
}

/* Its upvalues are the table behind the globals, and the names KEYS and ARGV. */
static int run_protected(lua_State *lua) {
    const struct scripts *s = scripts_of(lua);
    const struct run *run = &s->run;
    const struct slice *keys = run->call->argv + 3;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, run->script->function);
    push_strings(lua, keys, run->key_count);
    if (!s->is_for_functions) set_global(lua, 2);
    push_strings(lua, keys + run->key_count, run->call->argc - 3 - run->key_count);
    if (!s->is_for_functions) set_global(lua, 3);
    lua_call(lua, s->is_for_functions ? 2 : 0, 1);
    convert_lua_to_reply(lua, run->call->reply);
    return 0;
}

void runner_forget_arguments(struct scripts *s) {
    lua_rawgeti(s->lua, LUA_REGISTRYINDEX, s->globals);
    luaL_getmetafield(s->lua, -1, "__index");
    lua_pushnil(s->lua);
    lua_setfield(s->lua, -2, "KEYS");
    lua_pushnil(s->lua);
    lua_setfield(s->lua, -2, "ARGV");
    lua_pop(s->lua, 2);
}

/* Pushes the text of the error in argument 1. */
static void push_error_text(lua_State *lua) {
    if (lua_istable(lua, 1)) {
        if (!push_field_of_type(lua, "err", LUA_TSTRING) &&
            !push_field_of_type(lua, "err", LUA_TNUMBER))
            lua_pushliteral(lua, "ERR unknown error");
    } else if (lua_isboolean(lua, 1)) {
        lua_pushstring(lua, lua_toboolean(lua, 1) ? "ERR true" : "ERR false");
    } else {
        lua_pushfstring(lua, "ERR %s",
                        lua_isstring(lua, 1) ? lua_tostring(lua, 1) : luaL_typename(lua, 1));
    }
}

/* The function that raised the error, or its caller if that is written in C. */
static bool find_failed_frame(lua_State *lua, lua_Debug *frame) {
    if (!lua_getstack(lua, 1, frame) || !lua_getinfo(lua, "Sl", frame)) return false;
    if (strcmp(frame->what, "C") != 0) return true;
    return lua_getstack(lua, 2, frame) && lua_getinfo(lua, "Sl", frame);
}

/* Turns any error into its reply's text, while the stack still shows where it arose. */
static int describe_error(lua_State *lua) {
    const struct run *run = &scripts_of(lua)->run;
    run->call->relays_error = lua_istable(lua, 1) && error_is_counted(lua);
    push_error_text(lua);
    lua_pushfstring(lua, "%s script: %s", lua_tostring(lua, -1), run->script->name);
    lua_Debug frame;
    if (find_failed_frame(lua, &frame))
        lua_pushfstring(lua, "%s, on %s:%d.", lua_tostring(lua, -1), frame.source,
                        frame.currentline);
    return 1;
}

int runner_open(lua_State *lua) {
    struct scripts *s = scripts_of(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, s->globals);
    luaL_getmetafield(lua, -1, "__index");
    lua_pushliteral(lua, "KEYS");
    lua_pushliteral(lua, "ARGV");
    lua_pushcclosure(lua, run_protected, 3);
    s->runner = luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_pushcfunction(lua, describe_error);
    s->error_handler = luaL_ref(lua, LUA_REGISTRYINDEX);
    runner_supervise(s);
    return 0;
}

static enum status fail_with_error(struct scripts *s, int lua_status) {
    const struct run *run = &s->run;
    if (lua_status == LUA_ERRRUN) return call_fail(run->call, "%s", lua_tostring(s->lua, -1));
    return call_fail(run->call, "ERR %s script: %s",
                     lua_status == LUA_ERRMEM ? "the script needs more than script-max-memory"
                                              : "stack overflow",
                     run->script->name);
}

/* A script that declares its flags is refused as a whole, before it has done anything. */
static const char *check_declared_writes(const struct call *call, const struct script *script,
                                         bool read_only) {
    if (!(script->flags & SCRIPT_DECLARES_FLAGS) || script->flags & SCRIPT_NO_WRITES) return NULL;
    if (read_only) return "ERR Can not execute a script with write flag using *_ro command.";
    unsigned flags = CMD_WRITE | (script->flags & SCRIPT_ALLOW_OOM ? 0 : CMD_DENY_OOM);
    return admission_check_room(call->client, flags, 1);
}

static enum status admit(struct call *call, const struct script *script, bool read_only) {
    const char *refusal = check_declared_writes(call, script, read_only);
    if (!refusal && !(script->flags & SCRIPT_ALLOW_STALE))
        refusal = admission_check_role(call->client, CMD_READ);
    return refusal ? call_fail(call, "%s", refusal) : STATUS_OK;
}

enum status script_run(struct call *call, struct script *script, size_t key_count, bool read_only) {
    if (admit(call, script, read_only) != STATUS_OK) return STATUS_INVALID;
    key_prefetch_many(call, call->argv + 3, key_count, 1);
    struct scripts *s = script->interpreter;
    call->engine->runs_function = s->is_for_functions;
    s->run = (struct run){.call = call,
                          .script = script,
                          .key_count = key_count,
                          .began_us = call->engine->steady_us};
    s->client.policy = call->policy & ~(unsigned)POLICY_NO_REPLY;
    if (read_only || script->flags & SCRIPT_NO_WRITES) s->client.policy |= POLICY_READ_ONLY;
    if (script->flags & SCRIPT_DECLARES_FLAGS) s->client.policy |= POLICY_HAS_MEMORY;
    s->client.db_index = call->client->db_index;
    s->client.user = call->client->user;
    s->client.reply.protocol = 2;
    s->client.reply.limit = (size_t)call->engine->settings.max_reply_size;

    lua_rawgeti(s->lua, LUA_REGISTRYINDEX, s->error_handler);
    lua_rawgeti(s->lua, LUA_REGISTRYINDEX, s->runner);
    scripts_enter(s);
    int lua_status = lua_pcall(s->lua, 0, 0, 1);
    enum status st = lua_status == 0 ? STATUS_OK : fail_with_error(s, lua_status);
    if (st == STATUS_OK && s->run.returned_error) call->command->stats->failed++;
    scripts_leave(s);
    if (s->run.stop_error) runner_supervise(s);
    s->run.call = NULL;
    call->engine->runs_function = false;
    return st;
}
