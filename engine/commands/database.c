/* Commands on whole databases, and TIME. */
#include "engine/call/databases.h"
#include "engine/client/tracking.h"
#include "engine/commands/argument.h"
#include "engine/commands/families.h"
#include "engine/commands/memory.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/sliced_copy.h"

static enum status cmd_dbsize(struct call *call) {
    return reply_integer(call->reply, (int64_t)call->db->entries.count);
}

static enum status flush(struct call *call, uint32_t first, uint32_t count) {
    if (call->argc > 2 ||
        (call->argc == 2 && !slice_is(call->argv[1], "sync") && !slice_is(call->argv[1], "async")))
        return call_fail_syntax(call);
    call_log(call, call->command->opcode, NULL, 0); /* First, as `call->db` is about to go. */
    call->changed = true;
    sliced_copy_cancel(call->engine);
    for (uint32_t i = first; i < first + count; i++) db_flush(call->engine, i);
    if (call->engine->tracking) tracking_invalidate_all(call->engine);
    return reply_ok(call->reply);
}

static enum status cmd_flushdb(struct call *call) {
    return flush(call, call->db->index, 1);
}

static enum status cmd_flushall(struct call *call) {
    enum status st = flush(call, 0, (uint32_t)call->engine->settings.databases);
    call->engine->flushalls += st == STATUS_OK;
    return st;
}

static enum status cmd_swapdb(struct call *call) {
    int64_t index;
    struct db *a, *b;
    if (!arg_in_range(call, call->argv[1], INT32_MIN, INT32_MAX, "ERR invalid first DB index",
                      &index) ||
        !arg_in_range(call, call->argv[2], INT32_MIN, INT32_MAX, "ERR invalid second DB index",
                      &index) ||
        !arg_db(call, call->argv[1], &a) || !arg_db(call, call->argv[2], &b))
        return STATUS_INVALID;
    call->changed = true;
    db_swap(call->engine, a->index, b->index);
    if (call->engine->tracking && a != b) tracking_invalidate_all(call->engine);
    return reply_ok(call->reply);
}

static enum status cmd_time(struct call *call) {
    reply_array(call->reply, 2);
    reply_bulk_integer(call->reply, call->engine->clock_us / 1000000);
    return reply_bulk_integer(call->reply, call->engine->clock_us % 1000000);
}

#define FLUSHES .arity = -1, .flags = CMD_WRITE, .syntax = "[<ASYNC|SYNC>]"

/* clang-format off */
static const struct command database_commands[] = {
    {.name = "dbsize", .run = cmd_dbsize, .arity = 1, .flags = CMD_READ | CMD_FAST,
     .categories = CATEGORY_KEYSPACE, .syntax = "",
     .summary = "Counts the keys of the selected database."},
    {.name = "flushdb", .run = cmd_flushdb, FLUSHES,
     .categories = CATEGORY_KEYSPACE | CATEGORY_DANGEROUS, .opcode = OP_FLUSHDB,
     .summary = "Deletes all keys of the selected database.",
     .difference = "The memory is freed in the background, after SYNC too."},
    {.name = "flushall", .run = cmd_flushall, FLUSHES,
     .categories = CATEGORY_KEYSPACE | CATEGORY_DANGEROUS, .opcode = OP_FLUSHALL,
     .summary = "Deletes all keys of all databases.",
     .difference = "The memory is freed in the background, after SYNC too."},
    {.name = "swapdb", .run = cmd_swapdb, .arity = 3, .flags = CMD_WRITE | CMD_FAST,
     .categories = CATEGORY_KEYSPACE | CATEGORY_DANGEROUS, .opcode = OP_SWAPDB,
     .syntax = "index1 index2", .summary = "Exchanges two databases' keys.",
     .difference = "Clients that track keys are told to drop them all, as after a flush."},
    {.name = "time", .run = cmd_time, .arity = 1, .flags = CMD_SHOWS_NO_DATA | CMD_LOADING | CMD_STALE | CMD_FAST,
     .syntax = "", .summary = "Gives the Unix time in seconds, and the microseconds past that."},
    {0},
};
/* clang-format on */

const struct command_family database_family = {"server",
                                               COMMAND_TABLES(database_commands, memory_commands)};
