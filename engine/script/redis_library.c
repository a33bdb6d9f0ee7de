/* The `redis` table of scripts. */
#include "base/integer.h"
#include "engine/dispatch/dispatch.h"
#include "engine/dispatch/permission.h"
#include "engine/script/interpreter.h"

enum { LEVEL_COUNT = 4, TO_LOG = 1, TO_REPLICAS = 2 };

/* With every digit, which Lua's own printing would not keep. */
static struct slice number_text(uint8_t *room, lua_Number number) {
    if (isnan(number) && signbit(number)) return SLICE("-nan");
    bool whole = number >= -0x1p62 && number <= 0x1p62 && number == (lua_Number)(int64_t)number;
    uint8_t *end = whole ? store_int64(room, (int64_t)number) : store_double(room, number);
    return slice_make(room, (size_t)(end - room));
}

/* Returns an error, or NULL. */
static const char *gather_request(lua_State *lua, struct scripts *s, struct request *request) {
    size_t argc = (size_t)lua_gettop(lua);
    if (argc == 0) return "ERR Please specify at least one argument for this redis lib call";
    s->arguments.size = 0;
    struct slice *argv = buffer_extend(&s->arguments, argc * (sizeof *argv + DOUBLE_TEXT_SIZE));
    struct double_text *digits = (struct double_text *)(argv + argc);
    for (size_t i = 0; i < argc; i++) {
        int index = (int)i + 1, type = lua_type(lua, index);
        if (type == LUA_TSTRING)
            argv[i] = lua_slice(lua, index);
        else if (type == LUA_TNUMBER)
            argv[i] = number_text(digits[i].bytes, lua_tonumber(lua, index));
        else
            return "ERR Lua redis lib command arguments must be strings or integers";
    }
    *request = (struct request){.client = &s->client, .argv = argv, .argc = argc};
    dispatch_resolve(s->engine, request);
    return NULL;
}

/* Pushes the reply, and returns whether it is an error. */
static bool run_command(lua_State *lua) {
    struct scripts *s = scripts_of(lua);
    struct request request;
    const char *refusal = gather_request(lua, s, &request);
    if (refusal) {
        push_error_table(lua, slice_of(refusal));
        return true;
    }
    if ((refusal = admission_check(&request, ORIGIN_SCRIPT, &s->text))) {
        if (request.command) request.command->stats->rejected++;
        stats_count_error(&s->engine->stats, slice_of(refusal));
        push_error_table(lua, slice_of(refusal));
        mark_error_counted(lua);
        return true;
    }
    if (request.command->flags & CMD_WRITE) { /* From now on a refusal would leave it half done. */
        s->run.wrote = true;
        s->client.policy |= POLICY_HAS_MEMORY | POLICY_HAS_DISK;
    }
    s->client.reply.bytes.size = 0;
    bool succeeded = dispatch_invoke_for_script(&request);
    struct cursor reply = cursor_over(buffer_slice(&s->client.reply.bytes));
    convert_reply_to_lua(lua, &reply);
    if (!succeeded) mark_error_counted(lua);
    return !succeeded;
}

static int redis_call(lua_State *lua) {
    return run_command(lua) ? lua_error(lua) : 1;
}

static int redis_pcall(lua_State *lua) {
    run_command(lua);
    return 1;
}

static bool has_one_string(lua_State *lua) {
    if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING) return true;
    push_error_table(lua, SLICE("ERR wrong number or type of arguments"));
    return false;
}

static int redis_error_reply(lua_State *lua) {
    if (!has_one_string(lua)) return 1;
    const char *text = lua_tostring(lua, 1);
    text += text[0] == '-';
    bool has_code = strchr(text, ' ') != NULL;
    push_error_table(lua, slice_of(lua_pushfstring(lua, "%s%s", has_code ? "" : "ERR ", text)));
    return 1;
}

static int redis_status_reply(lua_State *lua) {
    if (!has_one_string(lua)) return 1;
    lua_createtable(lua, 0, 1);
    lua_pushvalue(lua, 1);
    lua_setfield(lua, -2, "ok");
    return 1;
}

static int redis_sha1hex(lua_State *lua) {
    if (lua_gettop(lua) != 1) return raise_error(lua, "ERR wrong number of arguments");
    char text[SHA_TEXT_SIZE + 1];
    sha1_text(lua_isstring(lua, 1) ? lua_slice(lua, 1) : SLICE(""), text);
    lua_pushstring(lua, text);
    return 1;
}

static int redis_setresp(lua_State *lua) {
    if (lua_gettop(lua) != 1) return raise_error(lua, "ERR redis.setresp() requires one argument.");
    lua_Number protocol = lua_tonumber(lua, 1);
    if (protocol != 2 && protocol != 3) return raise_error(lua, "ERR RESP version must be 2 or 3.");
    scripts_of(lua)->client.reply.protocol = (uint8_t)protocol;
    return 0;
}

static int redis_log(lua_State *lua) {
    struct scripts *s = scripts_of(lua);
    if (lua_gettop(lua) < 2)
        return raise_error(lua, "ERR redis.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1))
        return raise_error(lua, "ERR First argument must be a number (log level).");
    lua_Number level = lua_tonumber(lua, 1);
    if (!(level >= 0 && level < LEVEL_COUNT)) return raise_error(lua, "ERR Invalid log level.");
    s->text.size = 0;
    for (int i = 2; i <= lua_gettop(lua) && s->text.size < MIB; i++) {
        if (!lua_isstring(lua, i)) continue;
        if (i > 2) buffer_append_u8(&s->text, ' ');
        buffer_append(&s->text, slice_prefix(lua_slice(lua, i), MIB));
    }
    const struct engine_listener *listener = &s->engine->listener;
    if (listener->log) listener->log(listener->context, (unsigned)level, buffer_slice(&s->text));
    return 0;
}

static int redis_set_repl(lua_State *lua) {
    if (lua_gettop(lua) != 1)
        return raise_error(lua, "ERR redis.set_repl() requires one argument.");
    lua_Number where = lua_tonumber(lua, 1);
    if (!(where >= 0 && where <= (TO_LOG | TO_REPLICAS)))
        return raise_error(lua, "ERR Invalid replication flags. "
                                "Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    if (where == TO_LOG || where == (TO_LOG | TO_REPLICAS)) return 0;
    return raise_error(lua, "ERR every write is logged: use REPL_AOF or REPL_ALL");
}

/* Scripts ask for their effects to be logged, which is the only way there is. */
static int redis_replicate_commands(lua_State *lua) {
    lua_pushboolean(lua, true);
    return 1;
}

/* Lines for the debugger, which a script may still have. As in Redis when none is attached. */
static int redis_ignore(lua_State *lua) {
    (void)lua;
    return 0;
}

static int redis_acl_check_cmd(lua_State *lua) {
    struct request request;
    const char *error = gather_request(lua, scripts_of(lua), &request);
    if (!error && !request.command) error = "ERR Invalid command passed to redis.acl_check_cmd()";
    if (!error && !command_arity_fits(request.command, request.argc))
        error = "ERR Wrong number of args for redis.acl_check_cmd()";
    if (error) return raise_error(lua, error);
    lua_pushboolean(lua, !permission_check(request.client->user, &request).reason);
    return 1;
}

int redis_library_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"call", redis_call},
        {"pcall", redis_pcall},
        {"error_reply", redis_error_reply},
        {"status_reply", redis_status_reply},
        {"sha1hex", redis_sha1hex},
        {"setresp", redis_setresp},
        {"log", redis_log},
        {"set_repl", redis_set_repl},
        {"acl_check_cmd", redis_acl_check_cmd},
        {NULL, NULL},
    };
    static const luaL_Reg for_eval_alone[] = {
        {"replicate_commands", redis_replicate_commands},
        {"breakpoint", redis_ignore},
        {"debug", redis_ignore},
        {NULL, NULL},
    };
    static const struct {
        const char *name;
        int value;
    } constants[] = {
        {"LOG_DEBUG", 0},
        {"LOG_VERBOSE", 1},
        {"LOG_NOTICE", 2},
        {"LOG_WARNING", 3},
        {"REPL_NONE", 0},
        {"REPL_AOF", TO_LOG},
        {"REPL_REPLICA", TO_REPLICAS},
        {"REPL_SLAVE", TO_REPLICAS},
        {"REPL_ALL", TO_LOG | TO_REPLICAS},
        {"REDIS_VERSION_NUM", 0x080800},
    };
    lua_push_library(lua, functions);
    if (!scripts_of(lua)->is_for_functions) luaL_register(lua, NULL, for_eval_alone);
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        lua_pushinteger(lua, constants[i].value);
        lua_setfield(lua, -2, constants[i].name);
    }
    lua_set_text(lua, "REDIS_VERSION", "8.8.0");
    return 1;
}
