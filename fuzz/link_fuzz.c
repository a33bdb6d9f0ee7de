/* What a cairn takes from another over a link, and from its role file. An input is a stream of
 * messages. Each goes where a server would send it: terms to the search for a fork, reports to a
 * group's state machine, and pieces of log through the assembler to a replica's engine. Since a
 * fuzzer could not find checksums, a CHUNK's bytes are also sealed and sent as a frame. */
#include "base/hash.h"
#include "engine/dispatch/dispatch.h"
#include "engine/live_replay.h"
#include "fuzz/harness.h"
#include "server/replication/message.h"

struct receiver {
    struct engine *engine;
    struct replay *replay;
    bool has_halted;
    struct aof_assembler frames;
    struct terms terms;
    struct group group;
    int64_t now_ms;
};

static void check_round_trip(const struct message *m) {
    struct buffer once = {0}, twice = {0};
    struct message again;
    size_t size;
    message_encode(m, &once);
    FUZZ_CHECK(message_decode(buffer_slice(&once), &again, &size) == STATUS_OK &&
               size == once.size);
    message_encode(&again, &twice);
    FUZZ_CHECK(slice_equal(buffer_slice(&once), buffer_slice(&twice)));
    FUZZ_CHECK(message_decode(slice_make(once.data, size - 1), &again, &size) == STATUS_NOT_FOUND);
    buffer_free(&once);
    buffer_free(&twice);
}

static void take_piece(struct receiver *r, struct aof_piece piece) {
    struct aof_frame frame;
    struct error err;
    if (!aof_assembler_add(&r->frames, piece)) aof_assembler_free(&r->frames);
    while (!r->has_halted && aof_assembler_peek(&r->frames, &frame, &err) == STATUS_OK) {
        r->has_halted = frame.first_lsn != engine_lsn(r->engine) + 1 ||
                        replay_live(r->replay, r->engine, frame.payload, frame.first_lsn,
                                    frame.lsn_count, &err) != STATUS_OK;
        aof_assembler_drop(&r->frames, &frame);
    }
}

static void take_as_frame(struct receiver *r, struct slice payload) {
    struct aof_frame frame = {
        .first_lsn = engine_lsn(r->engine) + 1, .lsn_count = 1, .payload = payload};
    uint8_t header[AOF_FRAME_HEADER_SIZE];
    aof_frame_encode(&frame, 1, NULL, header);
    aof_assembler_free(&r->frames);
    take_piece(r, (struct aof_piece){1, 0, slice_make(header, sizeof header)});
    take_piece(r, (struct aof_piece){1, sizeof header, payload});
    FUZZ_CHECK(r->has_halted || engine_lsn(r->engine) == frame.first_lsn);
}

static void take_offer(struct receiver *r, const struct message *m) {
    struct terms offered;
    struct cursor in = cursor_over(m->bytes);
    terms_decode(&in, &offered);
    if (!cursor_finished(&in)) return;
    uint64_t lsn = engine_lsn(r->engine);
    FUZZ_CHECK(terms_fork(&r->terms, lsn, &offered, m->lsn).lsn <= MIN(lsn, m->lsn));
    r->terms = offered;
    terms_begin(&r->terms, (struct term){.number = 1, .id = 1, .first_lsn = lsn + 1});
}

static void take_report(struct receiver *r, const struct message *m) {
    struct group *g = &r->group;
    const struct membership *sender = &m->membership;
    uint64_t promised = g->promise.term;
    uint8_t from = 1 + sender->member % 2;
    r->now_ms += (int64_t)(m->number % 4000);
    if (m->kind == MESSAGE_FOLLOW) group_nominate(g, r->now_ms);
    if (m->kind == MESSAGE_QUESTION) group_hear_question(g, from, sender->report, r->now_ms);
    if (m->kind == MESSAGE_ANSWER)
        group_hear_answer(g, from, (struct group_answer){sender->report, r->now_ms}, r->now_ms);
    group_tick(g, (struct group_view){.is_linked = sender->run_id & 1}, r->now_ms);
    FUZZ_CHECK(g->promise.term >= promised);
    FUZZ_CHECK(group_source(g) == NOBODY || group_source(g) < g->size);
}

static void take_as_role_file(struct slice bytes) {
    struct buffer file = {0};
    struct role role;
    struct error err;
    buffer_append(&file, bytes);
    buffer_append_le(&file, hash_checksum(0, bytes), 8);
    if (role_decode(buffer_slice(&file), &role, &err) == STATUS_OK)
        FUZZ_CHECK(role.terms.count <= TERM_LIMIT && !strchr(role.primary.host, '\n'));
    buffer_free(&file);
}

static struct engine *new_engine(void) {
    struct engine_settings settings = {0};
    settings_init(engine_setting_table, &settings);
    struct engine *engine =
        engine_new(&settings, &(struct hash_secret){{1}}, 1, (struct engine_host){0});
    engine_set_time(engine, 1800000000000000);
    return engine;
}

void fuzz_one(struct slice input) {
    struct receiver r = {.engine = new_engine(), .now_ms = 1};
    r.engine->role = ROLE_REPLICA;
    r.replay = replay_new_live(r.engine);
    group_init(&r.group, 3, (struct promise){.has_state = input.size % 2}, r.now_ms);
    r.group.self = 0;
    struct message m;
    for (size_t size; message_decode(input, &m, &size) == STATUS_OK;
         input = slice_after(input, size)) {
        check_round_trip(&m);
        if (m.kind == MESSAGE_LOG) take_piece(&r, m.piece);
        if (m.kind == MESSAGE_CHUNK) take_as_frame(&r, m.bytes);
        if (m.kind == MESSAGE_OFFER) take_offer(&r, &m);
        if (m.kind == MESSAGE_REFUSAL) take_as_role_file(m.bytes);
        if (m.kind == MESSAGE_FOLLOW || m.kind >= MESSAGE_QUESTION) take_report(&r, &m);
    }
    aof_assembler_free(&r.frames);
    replay_end(r.replay);
    engine_free(r.engine);
}

static void add_write(struct buffer *seed) {
    struct engine *engine = new_engine();
    struct client client;
    client_init(&client, engine);
    dispatch_one(&client, (const struct slice[]){SLICE("SET"), SLICE("k"), SLICE("v")}, 3);
    message_encode(&(struct message){.kind = MESSAGE_CHUNK,
                                     .bytes = effects_pending(&engine->effects).payload},
                   seed);
    client_destroy(&client);
    engine_free(engine);
}

void fuzz_describe(struct fuzz_plan *plan) {
    struct role role = {.primary = {"host", 1}};
    struct buffer seed = {0}, terms = {0}, file = {0};
    for (uint64_t i = 1; i < 4; i++)
        terms_begin(&role.terms, (struct term){i, i, i, TERM_PROMOTION});
    terms_encode(&role.terms, &terms);
    role_encode(&role, &file);
    add_write(&seed);
    for (enum message_kind kind = MESSAGE_FOLLOW; kind <= MESSAGE_ANSWER; kind++) {
        struct message m = {.kind = kind, .lsn = 5, .membership.report.promise = {2, 1, true}};
        m.bytes =
            kind == MESSAGE_REFUSAL ? slice_make(file.data, file.size - 8) : buffer_slice(&terms);
        message_encode(&m, &seed);
    }
    fuzz_seed(plan, buffer_slice(&seed));
    fuzz_target(plan, "server/replication/message.c");
    fuzz_target(plan, "server/replication/group.c");
    fuzz_target(plan, "recovery/role/terms.c");
    fuzz_max_size(plan, 1024);
    buffer_free(&seed);
    buffer_free(&terms);
    buffer_free(&file);
}
