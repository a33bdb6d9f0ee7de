/* The stream for a Redis or Valkey replica. The first byte chooses the release. The rest is tried
 * as a frame's payload, and then steers random commands, whose stream must give another engine the
 * same data, although the link breaks and resumes on the way. */
#include "base/resp_array.h"
#include "base/resp_put.h"
#include "fuzz/harness.h"
#include "server/from_redis/stream.h"
#include "server/to_redis/offsets.h"
#include "server/to_redis/translate.h"
#include "tests/unit/support/engine_rig.h"
#include "tools/workload/workload.h"

enum { FRAMES_MAX = 64, COMMANDS_PER_FRAME = 5, INPUT_SIZE = 1000 };

static const struct release releases[] = {{RDB_REDIS, RELEASE(8, 8)},  {RDB_REDIS, RELEASE(8, 0)},
                                          {RDB_REDIS, RELEASE(7, 4)},  {RDB_REDIS, RELEASE(7, 2)},
                                          {RDB_VALKEY, RELEASE(9, 1)}, {RDB_VALKEY, RELEASE(8, 0)}};

static bool translate_payload(struct translator *t, struct slice payload, struct buffer *out) {
    struct record_reader records = {0};
    struct error err;
    enum status st = STATUS_OK;
    record_reader_start(&records, payload, 1);
    for (const struct record *record; st == STATUS_OK && (record = record_reader_next(&records));)
        st = translate_record(t, record, out, &err);
    record_reader_free(&records);
    return st == STATUS_OK;
}

/* Returns how many bytes the first `count` commands take, or all if they are fewer. */
static size_t measure_commands(struct slice bytes, size_t count) {
    struct buffer words = {0};
    size_t size = 0;
    for (; count && size < bytes.size; count--) {
        struct resp_result result =
            resp_parse_stored_array(slice_after(bytes, size), SIZE_MAX / 2, &words);
        FUZZ_CHECK(result.verdict == RESP_REQUEST);
        size += result.size;
    }
    buffer_free(&words);
    return size;
}

static void try_payload(struct translator t, struct slice payload) {
    struct buffer out = {0};
    translate_payload(&t, payload, &out);
    FUZZ_CHECK(measure_commands(buffer_slice(&out), SIZE_MAX) == out.size);
    buffer_free(&out);
}

/* A frame's place in it stands for its LSN. */
struct log {
    struct buffer payloads[FRAMES_MAX];
    size_t count;
};

static void write_log(struct engine *engine, struct slice choices, struct log *log) {
    static struct workload *workload; /* Making one takes longer than most inputs do. */
    struct error err;
    if (!workload && workload_new(&(struct workload_options){.evenly = true}, &workload, &err))
        fuzz_fail("%s", err.message);
    workload_restart(workload, choices);
    struct client client;
    client_init(&client, engine);
    while (log->count < FRAMES_MAX && !workload_out_of_choices(workload)) {
        for (size_t i = 0; i < COMMANDS_PER_FRAME; i++) {
            struct workload_request request = workload_next(workload, engine->now_ms);
            dispatch_one(&client, request.argv, request.argc);
        }
        struct effects_batch batch = effects_pending(&engine->effects);
        if (batch.unit_count == 0) continue;
        buffer_append(&log->payloads[log->count++], batch.payload);
        effects_restart(&engine->effects);
    }
    client_destroy(&client);
}

/* Puts a PING after every frame whose place is a multiple of `ping_every`. */
static bool send_log(const struct log *log, struct run from, size_t ping_every,
                     struct translator *t, struct offsets *o, struct buffer *out) {
    t->db = from.db;
    for (size_t i = from.lsn; i < log->count; i++) {
        size_t start = out->size;
        offsets_begin_run(o, (struct run){.lsn = i, .db = t->db});
        if (!translate_payload(t, buffer_slice(&log->payloads[i]), out)) return false;
        offsets_count(o, out, start);
        if (i % ping_every || offsets_are_retracing(o)) continue;
        start = out->size;
        offsets_begin_run(o, (struct run){.lsn = i + 1, .db = t->db, .is_aside = true});
        RESP_PUT_COMMAND(out, SLICE("PING"));
        offsets_count(o, out, start);
    }
    return true;
}

static void check_copy(struct slice stream, uint64_t digest) {
    struct engine *engine = engine_rig_new_engine();
    struct redis_stream *s =
        redis_stream_new(&(struct redis_stream_options){.engine = engine, .address = "primary"});
    struct error err;
    if (redis_stream_apply(s, &stream, &err) != STATUS_OK) fuzz_fail("%s", err.message);
    FUZZ_CHECK(stream.size == 0 && engine_digest(engine) == digest);
    redis_stream_free(s);
    engine_free(engine);
}

void fuzz_one(struct slice input) {
    struct cursor in = cursor_over(input);
    struct engine *engine = engine_rig_new_engine();
    struct translator t = {.engine = engine, .db = NO_DB_SELECTED};
    t.release = releases[cursor_u8(&in) % COUNT_OF(releases)];
    size_t commands_before_break = cursor_u8(&in);
    struct slice rest = cursor_take(&in, in.left);
    try_payload(t, rest);

    struct log log = {0};
    struct offsets offsets = {0};
    struct buffer stream = {0};
    struct run from = {.db = NO_DB_SELECTED};
    write_log(engine, rest, &log);
    offsets_begin_run(&offsets, from);
    if (send_log(&log, from, 5, &t, &offsets, &stream) && !t.has_left_out_producers) {
        stream.size = measure_commands(buffer_slice(&stream), commands_before_break);
        offsets_forget_before(&offsets, stream.size);
        FUZZ_CHECK(offsets_resume(&offsets, stream.size, &from));
        FUZZ_CHECK(send_log(&log, from, 2, &t, &offsets, &stream) && offsets.end == stream.size);
        check_copy(buffer_slice(&stream), engine_digest(engine));
    }
    for (size_t i = 0; i < log.count; i++) buffer_free(&log.payloads[i]);
    offsets_free(&offsets);
    buffer_free(&stream);
    engine_free(engine);
}

void fuzz_describe(struct fuzz_plan *plan) {
    fuzz_target(plan, "server/to_redis/offsets.c");
    fuzz_target(plan, "server/to_redis/translate.c");
    fuzz_max_size(plan, INPUT_SIZE);
    fuzz_reaches_widely(plan);
    struct random random = {0};
    uint8_t bytes[INPUT_SIZE];
    for (size_t seed = 0; seed < 8 * COUNT_OF(releases); seed++) {
        for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)random_next(&random);
        bytes[0] = (uint8_t)seed;
        bytes[1] %= 32;
        fuzz_seed(plan, slice_make(bytes, sizeof bytes));
    }
    fuzz_seed(plan, SLICE("\x04\x00\x04\x01\x0b\x01\x01k"));
}
