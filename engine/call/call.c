#include "engine/call/call.h"

#include "base/integer.h"
#include "engine/keyspace/db.h"

enum { SMALL_RECORD_SIZE = 1024 };

enum status call_fail(struct call *call, const char *format, ...) {
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    reply_truncate(call->reply, call->reply_start);
    call->reply->overflowed = false;
    reply_error(call->reply, buffer_slice(&message));
    call->failed = true;
    if (call->command) call->command->stats->failed++;
    if (!call->relays_error) stats_count_error(&call->engine->stats, buffer_slice(&message));
    buffer_free(&message);
    return STATUS_INVALID;
}

bool call_refuse(struct call *call, const char *error) {
    call_fail(call, "%s", error);
    return false;
}

enum status call_fail_syntax(struct call *call) {
    return call_fail(call, "ERR syntax error");
}

enum status call_fail_arity(struct call *call) {
    return call_fail(call, ARITY_ERROR, call->command->full_name);
}

enum status call_fail_subcommand_syntax(struct call *call) {
    struct buffer container = {0};
    buffer_append_upper(&container, slice_of(call->command->parent->name));
    call_fail(call, "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try %s HELP.",
              SLICE_ARGS(call->argv[1]), buffer_string(&container));
    buffer_free(&container);
    return STATUS_INVALID;
}

enum status call_fail_type(struct call *call) {
    return call_fail(call, "WRONGTYPE Operation against a key holding the wrong kind of value");
}

bool call_check_string_size(struct call *call, uint64_t offset, uint64_t added) {
    uint64_t most = call->policy & POLICY_NO_LIMITS
                        ? STRING_SIZE_MAX
                        : (uint64_t)call->engine->settings.proto_max_bulk_len;
    if (offset <= most && added <= most - offset) return true;
    return call_refuse(call, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
}

static bool logs(const struct call *call) {
    return !(call->policy & POLICY_NO_LOG);
}

bool call_may_write(struct call *call) {
    if (!logs(call) || call->policy & POLICY_NO_EXPIRY) return true; /* It has written before. */
    return call->engine->role != ROLE_REPLICA && !engine_clients_are_paused(call->engine) &&
           !engine_admit_to_log(call->engine, SMALL_RECORD_SIZE, false);
}

static struct signature *author_of(const struct call *call) {
    struct engine *engine = call->engine;
    if (UNLIKELY(!call->client))
        return call->expiring ? &engine->effects.expiry : &engine->effects.eviction;
    /* What a script writes is its caller's. */
    return &(engine->running ? engine->running : call->client)->signature;
}

void call_log_begin(struct call *call, enum opcode opcode, size_t count) {
    struct engine *engine = call->engine;
    call->logged = true;
    if (!logs(call)) return;
    effects_begin_record(&engine->effects, author_of(call), call->db->index, engine->now_ms, opcode,
                         count);
    engine->effects.unit_visible |= !call->expiring;
}

void call_log_argument(struct call *call, struct slice argument) {
    if (logs(call)) effects_add_argument(&call->engine->effects, argument);
}

void call_log_integer(struct call *call, int64_t argument) {
    struct integer_text text;
    if (logs(call)) call_log_argument(call, integer_text(&text, argument));
}

void call_log(struct call *call, enum opcode opcode, const struct slice *args, size_t count) {
    call_log_begin(call, opcode, count);
    if (!logs(call)) return;
    for (size_t i = 0; i < count; i++) effects_add_argument(&call->engine->effects, args[i]);
}

void call_log_as(struct call *call, enum opcode opcode) {
    call_log(call, opcode, call->argv + 1, call->argc - 1);
}

enum status call_block(struct call *call, const struct wait *wait) {
    if (!call->may_block) return blocking_reply_timeout(call->reply, wait);
    call->blocked = true;
    struct wait whole = *wait;
    if (!wait->argv) {
        whole.argv = call->argv;
        whole.argc = call->argc;
    }
    blocking_add(call->client, call->command, &whole);
    return STATUS_OK;
}
