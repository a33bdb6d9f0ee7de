/* What a Redis sends its replica: the answer to PSYNC, perhaps an RDB, and the stream. The outcome
 * must not depend on how the bytes are split between reads, and the log that they leave must bring
 * back the same data at the same position. */
#include "base/hash.h"
#include "engine/call/registry.h"
#include "engine/replay.h"
#include "fuzz/harness.h"
#include "server/from_redis/psync.h"
#include "server/from_redis/stream.h"
#include "tests/unit/support/engine_rig.h"

#define ID "0123456789012345678901234567890123456789"

struct replica {
    struct engine *engine, *replayed;
    struct psync psync;
    struct redis_stream *stream;
    struct buffer rdb;
    enum status status;
};

/* These may take gigabytes, or leave their result to chance. */
static struct engine *new_engine(void) {
    static const char *const left_out[] = {"setbit", "setrange", "bitfield", "spop"};
    struct engine *engine = engine_rig_new_engine();
    for (size_t i = 0; i < COUNT_OF(left_out); i++) {
        const struct command *command = registry_find(engine->registry, slice_of(left_out[i]));
        FUZZ_CHECK(registry_rename(engine->registry, command, SLICE("")));
    }
    return engine;
}

static void replay_frame(struct replica *r) {
    struct effects_batch batch = effects_pending(&r->engine->effects);
    if (batch.unit_count == 0) return;
    struct error err;
    struct replay *replay = replay_begin(r->replayed, (struct replay_filter){0});
    if (replay_payload(replay, batch.payload, batch.first_lsn, batch.unit_count, &err) != STATUS_OK)
        fuzz_fail("%s", err.message);
    replay_end(replay);
    effects_restart(&r->engine->effects);
    FUZZ_CHECK(slice_equal(effects_bookmark(&r->replayed->effects),
                           effects_bookmark(&r->engine->effects)));
    FUZZ_CHECK(r->status != STATUS_OK ||
               redis_position_of(r->replayed).offset == redis_stream_position(r->stream)->offset);
}

static void feed(struct replica *r, struct slice *input) {
    struct error err;
    if (!r->stream) {
        struct slice rdb;
        r->status = psync_read(&r->psync, input, &rdb, &err);
        buffer_append(&r->rdb, rdb);
        if (r->status != STATUS_OK || r->psync.phase != PSYNC_DONE) return;
        r->stream = redis_stream_new(&(struct redis_stream_options){
            .engine = r->engine, .start = r->psync.position, .address = "primary"});
    }
    uint64_t end = redis_stream_position(r->stream)->offset + input->size;
    r->status = redis_stream_apply(r->stream, input, &err);
    FUZZ_CHECK(redis_stream_position(r->stream)->offset + input->size == end);
    replay_frame(r);
}

/* Returns a digest of the outcome. */
static uint64_t follow(struct slice input, size_t read_size) {
    struct replica r = {.engine = new_engine(), .replayed = engine_rig_new_engine()};
    struct buffer request = {0};
    psync_begin(&r.psync, &(struct redis_position){.id = ID, .offset = 7}, &request);
    buffer_free(&request);
    for (size_t taken = 0, come = 0; come < input.size && r.status == STATUS_OK;) {
        come = MIN(come + read_size, input.size);
        struct slice unread = slice_make(input.data + taken, come - taken);
        feed(&r, &unread);
        taken = come - unread.size;
    }
    uint64_t facts[] = {r.status, engine_digest(r.engine), engine_lsn(r.engine),
                        r.stream ? redis_stream_position(r.stream)->offset : 0,
                        hash_checksum(0, buffer_slice(&r.rdb))};
    FUZZ_CHECK(engine_digest(r.replayed) == facts[1]);
    redis_stream_free(r.stream);
    engine_free(r.engine);
    engine_free(r.replayed);
    buffer_free(&r.rdb);
    return hash_checksum(0, slice_make(facts, sizeof facts));
}

void fuzz_one(struct slice input) {
    FUZZ_CHECK(follow(input, input.size) == follow(input, 1 + hash_checksum(0, input) % 50));
}

static void append_command(struct buffer *out, const char *line) {
    size_t count = 1;
    for (const char *c = line; *c; c++) count += *c == ' ';
    buffer_printf(out, "*%zu\r\n", count);
    for (size_t size; count--; line += size + 1) {
        size = strcspn(line, " ");
        buffer_printf(out, "$%zu\r\n%.*s\r\n", size, (int)size, line);
    }
}

static const char *const commands[] = {
    "SELECT 3",    "SET k v PXAT 1",      "MULTI",
    "RPUSH l a b", "LSET l 4294967296 c", "SELECT 0",
    "INCR n",      "PUBLISH c m",         "EXEC",
    "PING",        "REPLCONF GETACK *",   "XADD s MAXLEN = 1 LIMIT 5 1-1 f v",
    "DEL k",       "FUNCTION FLUSH",      "FLUSHALL"};

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const openings[] = {"+CONTINUE\r\n", "\n+CONTINUE " ID "\r\n",
                                           "+FULLRESYNC " ID " 12\r\n\n\n$5\r\nREDIS",
                                           "+FULLRESYNC " ID " 0\r\n$EOF:" ID "\r\nREDIS" ID};
    fuzz_target(plan, "recovery/redis/commands.c");
    fuzz_target(plan, "server/from_redis/position.c");
    fuzz_target(plan, "server/from_redis/psync.c");
    fuzz_target(plan, "server/from_redis/stream.c");
    struct buffer bytes = {0};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        bytes.size = 0;
        buffer_append(&bytes, slice_of(openings[i]));
        for (size_t j = 0; j < COUNT_OF(commands) - i; j++) append_command(&bytes, commands[j]);
        fuzz_seed(plan, buffer_slice(&bytes));
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        bytes.size = 0;
        append_command(&bytes, commands[i]);
        fuzz_word(plan, slice_prefix(buffer_slice(&bytes), 64));
    }
    fuzz_seed(plan, SLICE("-LOADING not yet\r\n"));
    buffer_free(&bytes);
}
