#include "server/from_redis/stream.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/resp_array.h"
#include "engine/dispatch/dispatch.h"
#include "recovery/redis/commands.h"

enum { WARNINGS_MAX = 50, KEPT_BYTES = 256 * 1024 };

enum step_kind {
    STEP_RUN,
    STEP_REFUSED,
    STEP_SELECT,
    STEP_MULTI,
    STEP_EXEC,
    STEP_GETACK,
    STEP_PING
};

/* What one command of the stream asks for. */
struct step {
    enum step_kind kind;
    size_t size;
    const char *refusal;
};

/* How far a unit that has not all come is known to go on. */
struct partial_unit {
    bool exists, is_transaction;
    size_t whole_bytes; /* of its commands so far */
    struct resp_progress progress;
};

struct redis_stream {
    struct client client;
    struct redis_position position;
    uint64_t asked_offset, skipped;
    bool skip_unsupported;
    struct observer observer;
    struct buffer address, text;
    struct redis_mending mending;
    struct partial_unit partial;

    /* The batch: whole units, with a request for each step. */
    struct buffer steps, requests, arguments;
};

static void describe_author(const struct signature *signature, struct buffer *out) {
    const struct redis_stream *s = CONTAINER_OF(signature, struct redis_stream, client.signature);
    author_encode(out,
                  &(struct author){.kind = signature->kind, .address = buffer_slice(&s->address)});
}

struct redis_stream *redis_stream_new(const struct redis_stream_options *options) {
    struct redis_stream *s = mem_alloc(sizeof *s);
    *s = (struct redis_stream){.position = options->start,
                               .skip_unsupported = options->skip_unsupported,
                               .observer = options->observer};
    buffer_append(&s->address, slice_of(options->address));
    client_init(&s->client, options->engine);
    s->client.policy = POLICY_RECORDED & ~(unsigned)POLICY_NO_LOG;
    s->client.reply.limit = SIZE_MAX;
    s->client.signature = (struct signature){.kind = AUTHOR_PRIMARY, .describe = describe_author};
    return s;
}

void redis_stream_free(struct redis_stream *s) {
    if (!s) return;
    client_destroy(&s->client);
    struct buffer *buffers[] = {&s->address, &s->text,     &s->mending.argv,
                                &s->steps,   &s->requests, &s->arguments};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_free(buffers[i]);
    mem_free(s);
}

const struct redis_position *redis_stream_position(const struct redis_stream *s) {
    return &s->position;
}

uint64_t redis_stream_asked_offset(const struct redis_stream *s) {
    return s->asked_offset;
}

/* ---- Parsing ---- */

/* Appends its words to the arguments. RESP_REQUEST, RESP_INCOMPLETE or a fault. */
static inline struct resp_result parse(struct redis_stream *s, struct slice input,
                                       struct resp_progress *progress) {
    static const struct resp_limits limits = {.max_arguments = INT32_MAX, .max_bulk_size = GIB};
    if (input.size == 0) return (struct resp_result){.verdict = RESP_INCOMPLETE};
    if (UNLIKELY(input.data[0] != '*')) return (struct resp_result){.verdict = RESP_BAD_COUNT};
    size_t size_before = s->arguments.size;
    struct resp_result result = resp_parse_array(input, &limits, progress, &s->arguments);
    if (UNLIKELY(s->arguments.size == size_before) && result.verdict == RESP_REQUEST)
        result.verdict = RESP_BAD_COUNT;
    return result;
}

/* Looks only at what is new, so a long unit costs no more for coming in pieces. */
static bool unit_is_incomplete(struct redis_stream *s, struct slice input) {
    struct partial_unit *unit = &s->partial;
    while (unit->exists) {
        s->arguments.size = 0;
        struct resp_result parsed =
            parse(s, slice_after(input, unit->whole_bytes), &unit->progress);
        if (parsed.verdict == RESP_INCOMPLETE) return true;
        if (parsed.verdict != RESP_REQUEST) break;
        struct slice name = ARRAY_ITEMS(&s->arguments, struct slice)[0];
        unit->is_transaction |= slice_is(name, "multi");
        unit->exists = unit->is_transaction && !slice_is(name, "exec");
        unit->whole_bytes += parsed.size;
    }
    *unit = (struct partial_unit){0};
    return false;
}

static struct step refuse(const char *refusal) {
    return (struct step){.kind = STEP_REFUSED, .refusal = refusal};
}

/* Leaves the database of the commands after it in the request. */
static struct step plan_select(const struct engine *engine, struct request *request) {
    uint64_t db;
    if (request->argc != 2 || !parse_uint64(request->argv[1], &db) ||
        db >= (uint64_t)engine->settings.databases)
        return refuse("no such database; see the setting `databases`");
    request->db_index = (uint32_t)db;
    return (struct step){.kind = STEP_SELECT};
}

/* Redis 6 can be set to send a script in place of its effects. It would have to see the very same
 * random numbers and order of members here. */
static struct step plan_run(const struct command *command) {
    if (UNLIKELY(command->categories & CATEGORY_SCRIPTING) && command_key_spec_count(command))
        return refuse("set lua-replicate-commands yes in Redis, so that it sends effects");
    return (struct step){.kind = STEP_RUN};
}

static struct step plan(const struct engine *engine, struct request *request) {
    redis_command_resolve(engine, request);
    const char *refusal = admission_check(request, ORIGIN_IMPORT, NULL);
    if (LIKELY(!refusal)) return plan_run(request->command);
    struct slice name = request->argv[0];
    if (slice_is(name, "multi")) return (struct step){.kind = STEP_MULTI};
    if (slice_is(name, "exec")) return (struct step){.kind = STEP_EXEC};
    if (slice_is(name, "select")) return plan_select(engine, request);
    if (slice_is(name, "ping")) return (struct step){.kind = STEP_PING};
    if (slice_is(name, "replconf") && request->argc > 1 && slice_is(request->argv[1], "getack"))
        return (struct step){.kind = STEP_GETACK};
    return refuse(refusal);
}

/* Fills the batch from `input`. Returns RESP_REQUEST if that may have more. */
static enum resp_verdict gather(struct redis_stream *s, struct slice input) {
    s->steps.size = s->requests.size = s->arguments.size = 0;
    uint32_t db = s->position.db;
    size_t count = 0, whole_count = 0;
    struct resp_result parsed = {.verdict = RESP_REQUEST};
    for (bool in_transaction = false; in_transaction || count < DISPATCH_BATCH;) {
        size_t first = ARRAY_COUNT(&s->arguments, struct slice);
        parsed = parse(s, input, &(struct resp_progress){0});
        if (parsed.verdict != RESP_REQUEST) break;
        struct request *request = ARRAY_PUSH(&s->requests, struct request);
        *request = (struct request){.client = &s->client,
                                    .argv = ARRAY_ITEMS(&s->arguments, struct slice) + first,
                                    .argc = ARRAY_COUNT(&s->arguments, struct slice) - first,
                                    .db_index = db};
        struct step *step = ARRAY_PUSH(&s->steps, struct step);
        *step = plan(s->client.engine, request);
        step->size = parsed.size;
        db = request->db_index;
        input = slice_after(input, parsed.size);
        in_transaction = step->kind == STEP_MULTI || (in_transaction && step->kind != STEP_EXEC);
        count++;
        if (!in_transaction) whole_count = count;
    }
    s->partial.exists = parsed.verdict == RESP_INCOMPLETE && (input.size || count > whole_count);
    s->steps.size = whole_count * sizeof(struct step);

    /* The arguments may have moved as they grew. */
    struct request *requests = ARRAY_ITEMS(&s->requests, struct request);
    const struct slice *argv = ARRAY_ITEMS(&s->arguments, struct slice);
    for (size_t i = 0; i < whole_count; argv += requests[i++].argc) requests[i].argv = argv;
    return parsed.verdict;
}

/* ---- Running ---- */

static enum status cannot_apply(struct redis_stream *s, const struct request *request,
                                struct slice error, struct error *err) {
    const char *what = redis_command_describe(request, error, &s->text);
    /* Without a SELECT, the commands after it would run in the wrong database. */
    if (!s->skip_unsupported || slice_is(request->argv[0], "select"))
        return error_set(err, STATUS_INVALID, "cairn cannot apply %s", what);
    if (++s->skipped <= WARNINGS_MAX)
        observer_log(&s->observer, SEVERITY_WARNING, "Left out %s%s", what,
                     s->skipped == WARNINGS_MAX ? ". Any more go unreported" : "");
    return STATUS_OK;
}

static enum status run(struct redis_stream *s, struct request *request, struct error *err) {
    s->client.db_index = request->db_index;
    s->client.reply.bytes.size = 0;
    redis_command_mend(&s->mending, request);
    if (LIKELY(dispatch_invoke(request, false))) return STATUS_OK;
    return cannot_apply(s, request, redis_command_error(&s->client), err);
}

/* Returns the index after the unit that begins at `first`. */
static size_t find_unit_end(const struct step *steps, size_t first) {
    size_t last = first;
    if (steps[first].kind == STEP_MULTI)
        while (steps[last].kind != STEP_EXEC) last++;
    return last + 1;
}

/* What can be refused is refused before the unit changes anything. */
static enum status run_unit(struct redis_stream *s, size_t first, size_t end, struct error *err) {
    const struct step *steps = ARRAY_ITEMS(&s->steps, struct step);
    struct request *requests = ARRAY_ITEMS(&s->requests, struct request);
    size_t count = ARRAY_COUNT(&s->steps, struct step);
    struct engine *engine = s->client.engine;
    enum status st = STATUS_OK;
    for (size_t i = first; i < end && st == STATUS_OK; i++)
        if (UNLIKELY(steps[i].kind == STEP_REFUSED))
            st = cannot_apply(s, &requests[i], slice_of(steps[i].refusal), err);
    if (st != STATUS_OK) return st;

    uint64_t offset = s->position.offset;
    dispatch_begin_unit(&s->client);
    for (size_t i = first; i < end && st == STATUS_OK; i++) {
        if (i % DISPATCH_BATCH == 0)
            dispatch_prepare(engine, &requests[i], MIN(count - i, (size_t)DISPATCH_BATCH),
                             requests[i].argv);
        offset += steps[i].size;
        if (LIKELY(steps[i].kind == STEP_RUN)) st = run(s, &requests[i], err);
        if (UNLIKELY(steps[i].kind == STEP_GETACK)) s->asked_offset = offset;
    }
    dispatch_end_unit(&s->client);
    dispatch_serve_blocked(engine);
    if (st != STATUS_OK) return st;
    s->position.offset = offset;
    s->position.db = requests[end - 1].db_index;
    return STATUS_OK;
}

static enum status run_batch(struct redis_stream *s, struct error *err) {
    enum status st = STATUS_OK;
    size_t count = ARRAY_COUNT(&s->steps, struct step);
    for (size_t first = 0, end; first < count && st == STATUS_OK; first = end) {
        end = find_unit_end(ARRAY_ITEMS(&s->steps, struct step), first);
        uint64_t lsn = engine_lsn(s->client.engine);
        st = run_unit(s, first, end, err);
        /* Half a transaction cannot be taken back, and leaves the data at no place in the stream.
         */
        if (st != STATUS_OK && engine_lsn(s->client.engine) != lsn) s->position.id[0] = 0;
    }
    return st;
}

enum status redis_stream_apply(struct redis_stream *s, struct slice *input, struct error *err) {
    struct engine *engine = s->client.engine;
    if (input->size == 0 || unit_is_incomplete(s, *input)) return STATUS_OK;
    if (s->position.db >= engine->settings.databases)
        return error_set(err, STATUS_INVALID,
                         "the stream is in database %" PRIu32 ", beyond what `databases` allows",
                         s->position.db);
    const char *refusal = engine_admit_to_log(engine, input->size, true);
    if (refusal) return error_set(err, STATUS_FULL, "%s", refusal);

    enum status st = STATUS_OK;
    enum resp_verdict verdict = RESP_REQUEST;
    while (st == STATUS_OK && verdict == RESP_REQUEST) {
        uint64_t offset = s->position.offset;
        verdict = gather(s, *input);
        st = run_batch(s, err);
        *input = slice_after(*input, s->position.offset - offset);
    }
    if (s->position.id[0]) redis_position_note(engine, &s->position);
    struct buffer *grown[] = {&s->steps, &s->requests, &s->arguments, &s->client.reply.bytes};
    for (size_t i = 0; i < COUNT_OF(grown); i++) buffer_reset(grown[i], KEPT_BYTES);
    if (st == STATUS_OK && verdict != RESP_INCOMPLETE)
        st = error_set(err, STATUS_INVALID, "the stream has bytes that are no command");
    return error_wrap(err, st, "offset %" PRIu64, s->position.offset);
}
