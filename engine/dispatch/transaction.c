#include "engine/dispatch/transaction.h"

unsigned transaction_flags_of(const struct request *request) {
    const struct command *c = request->command;
    if (!c->script_flags) return c->flags;
    return c->flags | (c->script_flags(request->client->engine, request->argv) & CMD_DENY_OOM);
}

/* The queue holds for each request its command's address, its argument count as a varint, and its
 * arguments, sized. */
bool transaction_queue(const struct request *request) {
    struct transaction *t = &request->client->transaction;
    size_t size = t->queued.size;
    for (size_t i = 0; i < request->argc; i++) size += request->argv[i].size;
    if (size > TRANSACTION_SIZE_MAX) return false;
    if (t->dirty_exec) return true;

    buffer_append_le(&t->queued, (uintptr_t)request->command, sizeof(uintptr_t));
    buffer_append_varint(&t->queued, request->argc);
    for (size_t i = 0; i < request->argc; i++) buffer_append_sized(&t->queued, request->argv[i]);
    t->flags |= transaction_flags_of(request);
    t->count++;
    return true;
}

struct request transaction_read(struct cursor *queued, struct buffer *arguments) {
    struct request request = {.command = (const struct command *)(uintptr_t)cursor_u64(queued)};
    request.argc = cursor_varint(queued);
    for (size_t i = 0; i < request.argc; i++)
        *ARRAY_PUSH(arguments, struct slice) = cursor_sized(queued);
    return request;
}

void transaction_run(struct client *client) {
    struct cursor queued = cursor_over(buffer_slice(&client->transaction.queued));
    struct buffer arguments = {0};
    while (queued.left) {
        struct request requests[DISPATCH_BATCH];
        size_t count = 0;
        for (arguments.size = 0; queued.left && count < DISPATCH_BATCH; count++) {
            requests[count] = transaction_read(&queued, &arguments);
            requests[count].client = client;
            requests[count].db_index = client->db_index;
        }
        dispatch_prepare(client->engine, requests, count, ARRAY_ITEMS(&arguments, struct slice));
        uint64_t ticks = engine_read_ticks(client->engine);
        for (size_t i = 0; i < count; i++) dispatch_run_queued(&requests[i], &ticks);
    }
    buffer_free(&arguments);
}
