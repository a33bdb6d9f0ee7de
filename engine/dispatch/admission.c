#include "engine/dispatch/admission.h"

#include "engine/call/registry.h"
#include "engine/dispatch/permission.h"
#include "engine/dispatch/transaction.h"
#include "engine/upkeep/eviction.h"

enum { ECHOED_MAX = 128, ARGUMENT_LOG_OVERHEAD = 5, RECORD_LOG_OVERHEAD = 64 };

enum { SCRIPT_LOG_SIZE = 4096 }; /* a guess, made at its first write */

enum rule {
    RULE_AUTH = 1 << 0,
    RULE_CONNECTION = 1 << 1, /* what MULTI, a subscription or another's script allows */
    RULE_ROLE = 1 << 2,
    RULE_SCRIPT = 1 << 3,
    RULE_AOF = 1 << 4,
    RULE_ROOM = 1 << 5,
};

/* A woken command needs no room of its own: the write that wakes it is admitted with headroom. */
static const unsigned rules_of[] = {
    [ORIGIN_CLIENT] = RULE_AUTH | RULE_CONNECTION | RULE_ROLE | RULE_ROOM,
    [ORIGIN_TRANSACTION] = RULE_AUTH | RULE_ROLE,
    [ORIGIN_WOKEN] = RULE_AUTH | RULE_ROLE,
    [ORIGIN_SCRIPT] = RULE_SCRIPT | RULE_ROOM,
    [ORIGIN_LOG] = 0,
    [ORIGIN_IMPORT] = RULE_AOF,
};

/* The name may be one that `rename-command` has taken away, and its arguments passwords. */
static struct slice echoed_argument(const struct request *request, size_t index) {
    const struct command *c =
        registry_find_original(request->client->engine->registry, request->argv[0]);
    if (!c) return request->argv[index];
    if (c->subcommands) c = registry_find_subcommand(c, request->argv[1]);
    if (c) return command_shown_argument(c, request->argv, index);
    return index == 1 ? request->argv[index] : SLICE("(redacted)");
}

static void describe_unknown(const struct request *request, struct buffer *text) {
    const struct slice *argv = request->argv;
    const struct command *container = registry_find(request->client->engine->registry, argv[0]);
    if (container) {
        buffer_printf(text, "ERR unknown subcommand '%.*s'. Try ",
                      SLICE_ARGS(slice_prefix(argv[1], ECHOED_MAX)));
        buffer_append_upper(text, slice_of(container->called));
        buffer_append(text, SLICE(" HELP."));
        return;
    }
    buffer_printf(text, "ERR unknown command '%.*s'",
                  SLICE_ARGS(slice_prefix(argv[0], ECHOED_MAX)));
    if (request->argc > 1) buffer_append(text, SLICE(", with args beginning with: "));
    size_t end = text->size + ECHOED_MAX;
    for (size_t i = 1; i < request->argc && text->size < end; i++)
        buffer_printf(text, "'%.*s' ",
                      SLICE_ARGS(slice_prefix(echoed_argument(request, i), end - text->size)));
}

static size_t log_size(const struct request *request) {
    size_t size = RECORD_LOG_OVERHEAD;
    for (size_t i = 1; i < request->argc; i++)
        size += ARGUMENT_LOG_OVERHEAD + request->argv[i].size;
    return size;
}

static NO_INLINE const char *describe_misfit(const struct request *request, enum origin origin,
                                             struct buffer *scratch) {
    const struct command *command = request->command;
    if (origin == ORIGIN_SCRIPT)
        return command ? "ERR Wrong number of args calling Redis command from script"
                       : "ERR Unknown Redis command called from script";
    if (origin == ORIGIN_IMPORT || origin == ORIGIN_LOG)
        return command && command->run ? "wrong number of arguments" : "no such write command";
    if (command)
        buffer_printf(scratch, ARITY_ERROR, command->full_name);
    else
        describe_unknown(request, scratch);
    return buffer_string(scratch);
}

static ALWAYS_INLINE const char *check_connection(const struct request *request,
                                                  struct buffer *scratch) {
    const struct client *client = request->client;
    unsigned flags = request->command->flags;
    if (UNLIKELY(client->engine->running) && !(flags & CMD_ALLOW_BUSY))
        return engine_busy_error(client->engine);
    if (LIKELY(!client_is_subscribed(client)) || client->reply.protocol != 2 ||
        flags & CMD_WHILE_SUBSCRIBED)
        return NULL;
    buffer_printf(scratch,
                  "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
                  "QUIT / RESET are allowed in this context",
                  request->command->full_name);
    return buffer_string(scratch);
}

const char *admission_check_role(const struct client *client, unsigned flags) {
    if (client->policy & POLICY_NO_EXPIRY) return NULL; /* It is the primary's. */
    if (flags & CMD_WRITE) return client->engine->refusals.write;
    return flags & CMD_STALE ? NULL : client->engine->refusals.read;
}

static bool is_stale(const struct client *client, unsigned flags) {
    return client->engine->role == ROLE_REPLICA && admission_check_role(client, flags & CMD_STALE);
}

/* Writes, and what old releases log beside them: scripts, and PFCOUNT. */
static bool belongs_in_aof(const struct command *c) {
    if (c->flags & CMD_ADMIN) return false;
    return c->flags & (CMD_WRITE | CMD_READ | CMD_HAS_EFFECTS) ||
           c->categories & CATEGORY_SCRIPTING;
}

static NO_INLINE const char *check_memory(const struct client *client, unsigned flags,
                                          size_t size) {
    struct engine *engine = client->engine;
    if (!(flags & (CMD_DENY_OOM | CMD_MAY_GROW)) || client->policy & POLICY_HAS_MEMORY) return NULL;
    /* A script that may only read asks for the log only to evict, and on a full disk or in a pause
     * does not. */
    if (!(flags & (CMD_WRITE | CMD_DENY_OOM)) &&
        (eviction_used_memory(engine) <= (size_t)engine->settings.maxmemory ||
         engine->role == ROLE_REPLICA || engine_is_paused(engine) ||
         engine_admit_to_log(engine, size, false)))
        return NULL;
    if (!eviction_make_room(engine) && flags & CMD_DENY_OOM)
        return "OOM command not allowed when used memory > 'maxmemory'.";
    return NULL;
}

inline const char *admission_check_room(const struct client *client, unsigned flags, size_t size) {
    struct engine *engine = client->engine;
    if (flags & CMD_WRITE && !(client->policy & POLICY_HAS_DISK)) {
        if (UNLIKELY(engine->refusals.write)) return engine->refusals.write;
        const char *refusal = engine_admit_to_log(engine, size, flags & CMD_DENY_OOM);
        if (refusal) return refusal;
    }
    return LIKELY(!engine->settings.maxmemory) ? NULL : check_memory(client, flags, size);
}

static ALWAYS_INLINE const char *check_room(const struct request *request, enum origin origin) {
    const struct client *client = request->client;
    const struct transaction *t = &client->transaction;
    unsigned flags = request->command->flags;
    if (flags & CMD_EXEC)
        return admission_check_room(client, t->flags,
                                    t->queued.size + t->count * RECORD_LOG_OVERHEAD);
    if (UNLIKELY(t->open)) flags = transaction_flags_of(request);
    if (!(flags & (CMD_WRITE | CMD_DENY_OOM | CMD_MAY_GROW))) return NULL;
    return admission_check_room(client, flags,
                                origin == ORIGIN_SCRIPT ? SCRIPT_LOG_SIZE : log_size(request));
}

static ALWAYS_INLINE const char *check(const struct request *request, enum origin origin,
                                       struct buffer *scratch) {
    const struct command *command = request->command;
    const struct client *client = request->client;
    if (UNLIKELY(!command || !command->run || !command_arity_fits(command, request->argc)))
        return describe_misfit(request, origin, scratch);
    unsigned rules = rules_of[origin], flags = command->flags;
    const char *refusal;
    if (rules & RULE_AUTH && UNLIKELY(client->needs_auth) && !(flags & CMD_NO_AUTH))
        return "NOAUTH Authentication required.";
    if (rules & RULE_CONNECTION && UNLIKELY(flags & CMD_NO_MULTI) && client->transaction.open)
        return "ERR Command not allowed inside a transaction";
    if (rules & RULE_SCRIPT && flags & CMD_NO_SCRIPT)
        return "ERR This Redis command is not allowed from script";
    if (rules & RULE_SCRIPT && UNLIKELY(client->engine->refusals.read) && is_stale(client, flags))
        return "ERR Can not execute the command on a stale replica";
    if (UNLIKELY(client->user->is_restricted) &&
        (refusal = permission_enforce(request, origin, scratch)))
        return refusal;
    if (rules & RULE_CONNECTION && (refusal = check_connection(request, scratch))) return refusal;
    if (rules & RULE_ROLE && UNLIKELY(client->engine->role == ROLE_LOADING) &&
        !(flags & CMD_LOADING))
        return "LOADING Redis is loading the dataset in memory";
    if (UNLIKELY(client->policy & POLICY_READ_ONLY) &&
        flags & (CMD_WRITE | CMD_MAY_WRITE | CMD_HAS_EFFECTS))
        return "ERR Write commands are not allowed from read-only scripts.";
    if (UNLIKELY(client->engine->refusals.write) && rules & (RULE_ROLE | RULE_SCRIPT) &&
        (refusal = admission_check_role(client, flags)))
        return refusal;
    if (rules & RULE_AOF && !belongs_in_aof(command)) return "no such write command";
    return rules & RULE_ROOM ? check_room(request, origin) : NULL;
}

const char *admission_check(const struct request *request, enum origin origin,
                            struct buffer *scratch) {
    return check(request, origin, scratch);
}

inline const char *admission_check_client(const struct request *request, struct buffer *scratch) {
    return check(request, ORIGIN_CLIENT, scratch);
}
