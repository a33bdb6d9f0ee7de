#include "engine/client/transaction.h"

#include "engine/client/watch.h"

enum { KEPT_QUEUE_SIZE = 4096 };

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
    t->flags |= request->command->flags;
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
        struct db *dbs[DISPATCH_BATCH];
        size_t count = 0;
        for (arguments.size = 0; queued.left && count < DISPATCH_BATCH; count++) {
            requests[count] = transaction_read(&queued, &arguments);
            requests[count].client = client;
            dbs[count] = client->engine->dbs[client->db_index];
        }
        const struct slice *argv = ARRAY_ITEMS(&arguments, struct slice);
        for (size_t i = 0; i < count; argv += requests[i++].argc) requests[i].argv = argv;
        dispatch_prefetch(requests, dbs, count);
        for (size_t i = 0; i < count; i++) dispatch_invoke(&requests[i], false);
    }
    buffer_free(&arguments);
}

void transaction_discard(struct client *client) {
    struct transaction *t = &client->transaction;
    t->open = t->dirty_exec = false;
    t->flags = 0;
    t->count = 0;
    buffer_reset(&t->queued, KEPT_QUEUE_SIZE);
    watches_clear(client);
}
