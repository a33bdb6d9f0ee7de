#include "engine/replay.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "engine/call/registry.h"
#include "engine/dispatch/dispatch.h"
#include "engine/upkeep/eviction.h"

struct replay {
    struct engine *engine;
    struct replay_filter filter;
    struct client client;
    struct record_reader reader;

    /* The batch. Its arguments lie one record after another in `arguments`. */
    struct record records[DISPATCH_BATCH];
    size_t count;
    struct buffer arguments;
};

struct replay *replay_begin(struct engine *engine, struct replay_filter filter) {
    struct replay *r = mem_alloc(sizeof *r);
    *r = (struct replay){.engine = engine, .filter = filter};
    client_init(&r->client, engine);
    r->client.reply.limit = SIZE_MAX;
    r->client.policy = POLICY_RECORDED;
    engine_begin_loading(engine);
    return r;
}

void replay_end(struct replay *r) {
    if (!r) return;
    engine_end_loading(r->engine);
    client_destroy(&r->client);
    record_reader_free(&r->reader);
    buffer_free(&r->arguments);
    mem_free(r);
}

static enum status lacks_database(const struct replay *r, const struct record *record,
                                  struct error *err) {
    return error_set(err, STATUS_INVALID,
                     "LSN %" PRIu64 " uses a database beyond the %" PRId64
                     " that `databases` allows",
                     record->lsn, r->engine->settings.databases);
}

static enum status run(struct replay *r, const struct record *record, const struct request *request,
                       struct error *err) {
    struct buffer *reply = &r->client.reply.bytes;
    reply->size = 0;
    r->client.db_index = record->db;
    r->engine->now_ms = record->time_ms;
    if (UNLIKELY(r->engine->settings.maxmemory)) eviction_pack_while_loading(r->engine);
    if (LIKELY(dispatch_invoke(request, false))) return STATUS_OK;

    struct slice message = slice_make(reply->data + 1, reply->size - 3);
    if (slice_equal(message, SLICE(NO_SUCH_DB_ERROR))) return lacks_database(r, record, err);
    if (r->filter.failed && r->filter.failed(r->filter.context, record, message)) return STATUS_OK;
    struct buffer quoted = {0};
    buffer_append_quoted(&quoted, slice_prefix(message, 200));
    error_set(err, STATUS_DAMAGED, "LSN %" PRIu64 ": %s fails with %s", record->lsn,
              request->command->name, buffer_string(&quoted));
    buffer_free(&quoted);
    return STATUS_DAMAGED;
}

static enum status run_batch(struct replay *r, struct error *err) {
    struct request requests[DISPATCH_BATCH];
    struct slice *argv = ARRAY_ITEMS(&r->arguments, struct slice);
    size_t count = r->count;
    if (count == 0) return STATUS_OK;
    r->count = r->arguments.size = 0;
    for (size_t i = 0; i < count; argv += r->records[i++].argc) {
        struct record *record = &r->records[i];
        const struct command *command = registry_by_opcode(r->engine->registry, record->opcode);
        if (command && command->subcommands && record->argc > 1)
            command = registry_find_subcommand(command, argv[1]);
        requests[i] = (struct request){
            .client = &r->client, .argc = record->argc, .db_index = record->db, .command = command};
        if (admission_check(&requests[i], ORIGIN_LOG, NULL))
            return error_set(err, STATUS_DAMAGED, "LSN %" PRIu64 ": no command fits opcode %u",
                             record->lsn, record->opcode);
        if (record->db >= r->engine->settings.databases) return lacks_database(r, record, err);
        record->argv = argv;
    }
    dispatch_prepare(r->engine, requests, count, ARRAY_ITEMS(&r->arguments, struct slice));
    enum status st = STATUS_OK;
    for (size_t i = 0; i < count && st == STATUS_OK; i++)
        st = run(r, &r->records[i], &requests[i], err);
    return st;
}

static void add_to_batch(struct replay *r, const struct record *record) {
    r->records[r->count++] = *record;
    buffer_append(&r->arguments, slice_make(record->argv, record->argc * sizeof *record->argv));
}

enum status replay_record(struct replay *r, const struct record *record, struct error *err) {
    add_to_batch(r, record);
    return run_batch(r, err);
}

enum status replay_payload(struct replay *r, struct slice payload, uint64_t first_lsn,
                           uint32_t unit_count, struct error *err) {
    record_reader_start(&r->reader, payload, first_lsn);
    enum status st = STATUS_OK;
    for (const struct record *record;
         st == STATUS_OK && (record = record_reader_next(&r->reader));) {
        if (r->filter.accept && !r->filter.accept(r->filter.context, record)) continue;
        add_to_batch(r, record);
        if (r->count == DISPATCH_BATCH) st = run_batch(r, err);
    }
    if (st == STATUS_OK) st = run_batch(r, err);
    if (st != STATUS_OK) return st;

    uint64_t last_lsn = first_lsn + unit_count - 1;
    if (r->reader.cursor.failed || r->reader.last.lsn != last_lsn)
        return error_set(err, STATUS_DAMAGED, "the records from LSN %" PRIu64 " on are malformed",
                         first_lsn);
    effects_set_lsn(&r->engine->effects, last_lsn);
    effects_set_bookmark(&r->engine->effects, last_lsn, r->reader.bookmark);
    return STATUS_OK;
}
