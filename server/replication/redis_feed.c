/*   replica                        this server
 *   PSYNC id offset, or SYNC  ->
 *                             <-   newlines, while a dump is written and its cut is committed
 *                             <-   +FULLRESYNC id offset, and the dump; or +CONTINUE id
 *                             <-   the committed log, as commands
 *   REPLCONF ACK offset       ->
 *
 * Each replica has a stream and an id of its own, since the bytes depend on its release. */
#include "server/replication/redis_feed.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/resp_array.h"
#include "base/resp_put.h"
#include "server/to_redis/offsets.h"
#include "server/to_redis/translate.h"
#include "store/loose_dump.h"

enum {
    ID_SIZE = 40,
    CHUNK_SIZE = 256 * KIB,
    CHUNKS_PER_TURN = 2,
    KEPT_STREAMS_MAX = 16,
    NEWLINE_MS = 1000,
    /* After a halt, a full sync is put off for this many times as long as the last dump took. */
    REST_FACTOR = 10,
    LEAST_REST_MS = 1000,
};

/* What outlives a link. */
struct redis_stream {
    struct link kept;
    char id[ID_SIZE + 1];
    uint64_t term_id;
    struct release release;
    struct offsets offsets;
    int64_t dump_ms; /* how long its dump took to make */
    bool is_loaded;  /* as an acknowledgement has shown */

    int64_t halted_until_ms; /* 0 unless it has come to something that cannot be sent */
    char halt_reason[160];
    struct endpoint replica; /* which by then may have no id to ask with */
};

struct redis_feed {
    struct greeting greeting;
    bool is_psync; /* An old SYNC gets no id, and acknowledges nothing. */
    bool was_refused;
    char asked_id[ID_SIZE + 1];
    uint64_t asked_offset;
    int64_t asked_ms, pinged_ms;
    struct redis_stream *stream;

    struct loose_dump *dump;
    struct buffer keyless_dump;

    struct translator translator;
    struct aof_assembler frames;
    struct aof_frame frame;
    struct record_reader records;
    bool is_in_frame, has_warned_of_producers;
    uint64_t lsn; /* the last of the last whole frame that it was given, or the dump's */
    struct buffer scratch;
};

/* ---- Streams ---- */

static void free_stream(struct redis_stream *stream) {
    if (!stream) return;
    link_remove(&stream->kept);
    offsets_free(&stream->offsets);
    mem_free(stream);
}

static struct redis_stream *kept_at(struct link *link) {
    return CONTAINER_OF(link, struct redis_stream, kept);
}

static void keep_stream(struct replication *r, struct redis_feed *f) {
    link_before(&r->redis_streams, &f->stream->kept);
    f->stream = NULL;
    size_t count = 0;
    for (struct link *at = r->redis_streams.next; at != &r->redis_streams; at = at->next) count++;
    if (count > KEPT_STREAMS_MAX) free_stream(kept_at(r->redis_streams.next));
}

void redis_feed_forget_all(struct replication *r) {
    for (struct link *at = r->redis_streams.next, *next; at != &r->redis_streams; at = next) {
        next = at->next;
        free_stream(kept_at(at));
    }
}

/* The replica may have noticed that its old link is broken before this server has. */
static struct redis_stream *find_stream(struct replication *r, const char *id) {
    FOR_EACH_REPLICA(old, r) {
        struct redis_feed *f = old->redis;
        if (!f || !f->stream || old->stage != FEED_STREAMING || strcmp(f->stream->id, id) != 0)
            continue;
        feed_refuse(r, old, "it has connected again");
        keep_stream(r, f);
    }
    for (struct link *at = r->redis_streams.next; at != &r->redis_streams; at = at->next)
        if (strcmp(kept_at(at)->id, id) == 0) return kept_at(at);
    return NULL;
}

static uint64_t term_id(const struct replication *r) {
    return terms_last(&store_role(r->store)->terms).id;
}

static void name_stream(const struct replication *r, struct redis_stream *stream) {
    const struct platform *platform = r->host.platform;
    stream->term_id = term_id(r);
    snprintf(stream->id, sizeof stream->id, "%016" PRIx64 "%016" PRIx64 "%08" PRIx32,
             platform_seed(platform), platform_seed(platform), (uint32_t)platform_seed(platform));
}

/* ---- Lifetime ---- */

void replication_speak_redis(struct replica *p, const struct redis_request *request) {
    struct redis_feed *f = p->redis = mem_zalloc(sizeof *f);
    f->greeting = request->greeting;
    f->is_psync = request->is_psync;
    f->asked_ms = p->peer.heard_ms;
    f->asked_offset = request->offset;
    if (request->id.size == ID_SIZE) slice_copy((uint8_t *)f->asked_id, request->id);
    if (f->greeting.address.host[0]) p->address = f->greeting.address;
    p->address.port = f->greeting.address.port;
    p->peer.output.size = 0; /* It expects no OK. */
    p->stage = FEED_ASKED;
}

static bool wants_copy(const struct redis_feed *f) {
    return !f->greeting.wants_no_stream && !f->greeting.wants_no_keys;
}

/* A Redis comes back at once, and each full sync costs a dump. */
static void halt_stream(struct replication *r, struct replica *p, const char *reason) {
    struct redis_stream *stream = p->redis->stream;
    int64_t rest_ms = MAX(REST_FACTOR * stream->dump_ms, (int64_t)LEAST_REST_MS);
    stream->halted_until_ms = r->now_ms + rest_ms;
    stream->replica = p->address;
    snprintf(stream->halt_reason, sizeof stream->halt_reason, "%.*s",
             (int)sizeof stream->halt_reason - 1, reason);
    WARN(r, "Replica %s:%u cannot follow, and gets another full sync in %" PRId64 " s: %s",
         ENDPOINT_ARGS(p->address), rest_ms / 1000, reason);
    r->stats.redis_halts++;
}

static const char *find_halt(const struct replication *r, const struct endpoint *replica) {
    for (struct link *at = r->redis_streams.next; at != &r->redis_streams; at = at->next) {
        const struct redis_stream *stream = kept_at(at);
        if (r->now_ms < stream->halted_until_ms && endpoint_equal(&stream->replica, replica))
            return stream->halt_reason;
    }
    return NULL;
}

static void hint_at_release(struct replication *r, const struct replica *p) {
    struct release release = p->redis->stream->release;
    if (release.dialect == RDB_REDIS)
        WARN(r,
             "Replica %s:%u is taken for Redis %u.%u. If it is another release, from 7.2 on, name "
             "that in redis-replica-version",
             ENDPOINT_ARGS(p->address), RELEASE_ARGS(release.number));
}

void redis_feed_end(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    if (f->stream && f->is_psync && wants_copy(f) && p->stage >= FEED_COPYING) {
        if (!f->stream->is_loaded && !f->stream->halted_until_ms && !f->was_refused) {
            halt_stream(r, p, "it has hung up without loading the dump");
            hint_at_release(r, p);
        }
        keep_stream(r, f);
    }
    free_stream(f->stream);
    store_release_loose_dump(r->store, f->dump);
    buffer_free(&f->keyless_dump);
    aof_assembler_free(&f->frames);
    record_reader_free(&f->records);
    buffer_free(&f->scratch);
    mem_free(f);
}

/* After any other error, a Redis would ask again at once with SYNC. */
void redis_feed_explain(struct replica *p, const char *reason) {
    p->redis->was_refused = true;
    if (p->stage >= FEED_COPYING) return;
    struct buffer *out = &p->peer.output;
    buffer_printf(out, "-%s ", p->redis->is_psync ? "NOMASTERLINK" : "ERR");
    buffer_append(out, SLICE("The primary cannot send its data now: "));
    for (; *reason; reason++) buffer_append_u8(out, MAX((uint8_t)*reason, (uint8_t)' '));
    buffer_append(out, SLICE("\r\n"));
}

/* The replica keeps what it has until a later full sync takes it past this point. */
static void halt(struct replication *r, struct replica *p, const struct error *cause) {
    halt_stream(r, p, cause->message);
    feed_refuse(r, p, cause->message);
}

/* ---- Beginning ---- */

static void begin_streaming(struct replication *r, struct replica *p, struct run from) {
    struct redis_feed *f = p->redis;
    f->lsn = from.lsn;
    f->translator =
        (struct translator){.engine = engine_of(r), .release = f->stream->release, .db = from.db};
    f->pinged_ms = r->now_ms;
    p->stage = FEED_STREAMING;
    NOTICE(r, "Feeding replica %s:%u after LSN %" PRIu64 ", as %s %u.%u", ENDPOINT_ARGS(p->address),
           f->lsn, release_name(f->stream->release), RELEASE_ARGS(f->stream->release.number));
}

/* The bytes from here on are not those that were sent under the old id, so it gets a new one. */
static bool resume(struct replication *r, struct replica *p, struct redis_stream *stream) {
    struct run from;
    struct error err;
    if (stream->halted_until_ms || stream->term_id != term_id(r) ||
        !offsets_resume(&stream->offsets, p->redis->asked_offset - 1, &from) ||
        aof_tail_open(&p->tail, store_folder(r->store), from.lsn + 1, &err) != STATUS_OK)
        return false;
    link_remove(&stream->kept);
    name_stream(r, stream);
    p->redis->stream = stream;
    buffer_printf(&p->peer.output, "+CONTINUE %s\r\n", stream->id);
    r->stats.resumed++;
    stream->is_loaded = true;
    begin_streaming(r, p, from);
    return true;
}

static void request_dump(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    const struct greeting *g = &f->greeting;
    f->stream = mem_zalloc(sizeof *f->stream);
    link_init(&f->stream->kept);
    f->stream->release = release_of(g, r->settings->redis_release);
    struct rdb_format format = release_format(f->stream->release);
    bool is_backup = g->wants_no_stream && !g->valkey_number;
    if (g->wants_no_keys) {
        rdb_write_without_keys(g->wants_no_functions ? NULL : engine_of(r), &f->keyless_dump);
        f->lsn = own_lsn(r);
    } else {
        f->dump = store_request_loose_dump(r->store, is_backup ? NULL : &format);
    }
    p->stage = FEED_AWAITING_CHECKPOINT;
    r->stats.full_syncs++;
}

/* A stream begins with a frame, so it waits until all writes so far are in one. */
static void answer(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    const char *refusal = feed_find_refusal(r, &(struct membership){0});
    if (!refusal && f->is_psync) refusal = find_halt(r, &p->address);
    if (refusal) {
        feed_refuse(r, p, refusal);
        return;
    }
    if (!f->greeting.wants_no_stream &&
        (!feed_prepare_log(r) || store_log_progress(r->store).written_lsn != own_lsn(r)))
        return;
    struct redis_stream *old = find_stream(r, f->asked_id);
    if (old && wants_copy(f) && resume(r, p, old)) return;
    r->stats.not_resumed += f->asked_id[0] != '\0';
    free_stream(old);
    request_dump(r, p);
}

/* ---- The dump ---- */

static void warn_of_producers(struct replication *r, struct replica *p) {
    struct release release = p->redis->stream->release;
    if (p->redis->has_warned_of_producers) return;
    p->redis->has_warned_of_producers = true;
    WARN(r,
         "Replica %s:%u, as %s %u.%u, gets streams without their idempotent producers, and entries "
         "that XNACK has released under a consumer with an empty name",
         ENDPOINT_ARGS(p->address), release_name(release), RELEASE_ARGS(release.number));
}

static bool dump_is_ready(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    const struct loose_dump *dump = f->dump;
    if (dump && dump->status != STATUS_OK && dump->status != STATUS_BUSY) {
        WARN(r, "The dump for replica %s:%u has failed: %s", ENDPOINT_ARGS(p->address),
             dump->error.message);
        feed_refuse(r, p, dump->error.message);
    }
    if (dump && dump->status != STATUS_OK) return false;
    if (dump) f->lsn = dump->lsn;
    return f->lsn <= store_commit_point(r->store).lsn;
}

/* Some tools acknowledge nothing while their offset is 0, so none starts there. */
static void announce_dump(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    struct redis_stream *stream = f->stream;
    struct error err;
    if (!f->greeting.wants_no_stream &&
        aof_tail_open(&p->tail, store_folder(r->store), f->lsn + 1, &err) != STATUS_OK) {
        feed_refuse(r, p, err.message);
        return;
    }
    name_stream(r, stream);
    stream->dump_ms = r->now_ms - f->asked_ms;
    stream->offsets.end = f->lsn + 1;
    offsets_begin_run(&stream->offsets, (struct run){.lsn = f->lsn, .db = NO_DB_SELECTED});
    if (f->dump) {
        stream->release = release_after_loading(stream->release, f->dump->summary.version);
        if (f->dump->summary.newer_streams && f->dump->format.has_plain_streams)
            warn_of_producers(r, p);
    }
    p->checkpoint_bytes = f->dump ? f->dump->summary.size_bytes : f->keyless_dump.size;
    if (f->is_psync)
        buffer_printf(&p->peer.output, "+FULLRESYNC %s %" PRIu64 "\r\n", stream->id,
                      stream->offsets.end);
    buffer_printf(&p->peer.output, "$%" PRIu64 "\r\n", p->checkpoint_bytes);
    buffer_append(&p->peer.output, buffer_slice(&f->keyless_dump));
    p->copied_bytes = f->keyless_dump.size;
    buffer_free(&f->keyless_dump);
    NOTICE(r, "Sending a dump of %" PRIu64 " bytes to replica %s:%u", p->checkpoint_bytes,
           ENDPOINT_ARGS(p->address));
    p->stage = FEED_COPYING;
}

static void end_dump(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    store_release_loose_dump(r->store, f->dump);
    f->dump = NULL;
    p->stage = FEED_COPIED;
    if (!f->greeting.wants_no_stream)
        begin_streaming(r, p, (struct run){.lsn = f->lsn, .db = NO_DB_SELECTED});
}

static void copy_chunk(struct replication *r, struct replica *p) {
    struct buffer *out = &p->peer.output;
    struct error err = {"its dump has been cut short"};
    size_t size = MIN(p->checkpoint_bytes - p->copied_bytes, (uint64_t)CHUNK_SIZE), got = 0;
    if (size && (file_read(p->redis->dump->file, p->copied_bytes, buffer_reserve(out, size), size,
                           &got, &err) != STATUS_OK ||
                 got < size)) {
        feed_refuse(r, p, err.message);
        return;
    }
    out->size += size;
    p->copied_bytes += size;
    p->peer.heard_ms = r->now_ms; /* It says nothing meanwhile, but it reads. */
    if (p->copied_bytes == p->checkpoint_bytes) end_dump(r, p);
}

/* ---- The stream ---- */

static void begin_run(struct redis_feed *f, bool is_aside) {
    offsets_begin_run(&f->stream->offsets,
                      (struct run){.lsn = f->lsn, .db = f->translator.db, .is_aside = is_aside});
}

static void put_aside(struct replica *p, const struct slice *argv, size_t argc) {
    size_t start = p->peer.output.size;
    begin_run(p->redis, true);
    resp_put_command(&p->peer.output, argv, argc);
    offsets_count(&p->redis->stream->offsets, &p->peer.output, start);
}

static void put_notice(struct replica *p, struct slice bytes) {
    struct message m;
    size_t size;
    if (message_decode(bytes, &m, &size) != STATUS_OK) return;
    if (m.kind == MESSAGE_PUBLISH)
        put_aside(
            p, (struct slice[]){slice_of(m.flag ? "SPUBLISH" : "PUBLISH"), m.channel, m.bytes}, 3);
    else if (p->redis->is_psync)
        put_aside(p, (struct slice[]){SLICE("REPLCONF"), SLICE("GETACK"), SLICE("*")}, 3);
}

/* Each of the next three returns whether it has got any further. */

static bool put_next_aside(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    if (offsets_are_retracing(&f->stream->offsets)) return false;
    struct slice notice =
        engine_of(r)->running ? (struct slice){0} : feed_take_notice(r, p, f->lsn);
    if (notice.size) {
        put_notice(p, notice);
        return true;
    }
    if (r->now_ms - f->pinged_ms < 1000 * r->settings->ping_period_s) return false;
    f->pinged_ms = r->now_ms;
    put_aside(p, &SLICE("PING"), 1);
    return true;
}

static bool read_log(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    uint64_t commit_lsn = store_commit_point(r->store).lsn;
    struct aof_piece piece;
    struct error err = {"the log is out of order"};
    enum status st = aof_assembler_peek(&f->frames, &f->frame, &err);
    if (st == STATUS_OK) {
        if (aof_frame_last_lsn(&f->frame) > commit_lsn) return false;
        begin_run(f, false);
        record_reader_start(&f->records, f->frame.payload, f->frame.first_lsn);
        f->is_in_frame = true;
        return true;
    }
    if (st == STATUS_NOT_FOUND) {
        if (!aof_tail_has_more(&p->tail, commit_lsn)) return false;
        f->scratch.size = 0;
        st = aof_tail_read(&p->tail, commit_lsn, &f->scratch, &piece, &err);
    }
    if (st != STATUS_OK || (piece.bytes.size && !aof_assembler_add(&f->frames, piece)))
        halt(r, p, &err);
    return true;
}

static bool put_records(struct replication *r, struct replica *p) {
    struct redis_feed *f = p->redis;
    struct buffer *out = &p->peer.output;
    const struct record *record = NULL;
    struct error err;
    size_t start = out->size;
    while (out->size - start < CHUNK_SIZE && (record = record_reader_next(&f->records))) {
        enum status st = translate_record(&f->translator, record, out, &err);
        if (st == STATUS_OK) continue;
        out->size = start;
        error_wrap(&err, st, "LSN %" PRIu64, record->lsn);
        halt(r, p, &err);
        hint_at_release(r, p);
        return true;
    }
    offsets_count(&f->stream->offsets, out, start);
    if (f->translator.has_left_out_producers) warn_of_producers(r, p);
    if (record) return true;
    if (f->records.cursor.failed) halt(r, p, &(struct error){"a record in the log is malformed"});
    f->lsn = aof_frame_last_lsn(&f->frame);
    f->is_in_frame = false;
    aof_assembler_drop(&f->frames, &f->frame);
    return true;
}

/* Returns whether there may be more. Steps are counted too, since some make no bytes. */
static bool stream_chunk(struct replication *r, struct replica *p) {
    for (int steps = 0; steps < 256 && peer_unsent_bytes(&p->peer) < CHUNK_SIZE; steps++) {
        if (!peer_is_sound(&p->peer)) return false;
        uint64_t read_offset = p->tail.offset;
        if (!(p->redis->is_in_frame ? put_records(r, p) : put_next_aside(r, p) || read_log(r, p)))
            return false;
        if (p->tail.offset != read_offset) steps += 32;
    }
    return true;
}

int redis_feed_send(struct replication *r, struct replica *p, int wait_ms) {
    struct peer *peer = &p->peer;
    peer_transmit(peer, r->now_ms);
    if (p->stage == FEED_ASKED && peer_is_sound(peer) && !engine_of(r)->running) {
        answer(r, p);
        if (p->stage != FEED_ASKED) wait_ms = 0;
    }
    if (p->stage == FEED_AWAITING_CHECKPOINT && peer_is_sound(peer) && dump_is_ready(r, p))
        announce_dump(r, p);
    if (p->stage < FEED_COPYING && !peer->is_jammed && r->now_ms - peer->spoke_ms >= NEWLINE_MS)
        buffer_append_u8(&peer->output, '\n');
    bool has_more = p->stage == FEED_COPYING || p->stage == FEED_STREAMING;
    for (int i = 0; i < CHUNKS_PER_TURN && has_more && peer_is_sound(peer) && !peer->is_jammed;
         i++) {
        if (p->stage == FEED_COPYING)
            copy_chunk(r, p);
        else
            has_more = p->stage == FEED_STREAMING && stream_chunk(r, p);
        peer_transmit(peer, r->now_ms);
    }
    peer_transmit(peer, r->now_ms);
    if (p->stage == FEED_COPIED && !peer_unsent_bytes(peer)) peer_fail(peer, "it has its dump");
    return (has_more && !peer->is_jammed) || peer->fault[0] ? 0 : wait_ms;
}

/* ---- Hearing ---- */

/* Sets `*lsn` to the last that a replica has whole at that offset, if that is known. */
static bool note_offset(const struct redis_feed *f, uint64_t offset, uint64_t *lsn) {
    const struct offsets *offsets = &f->stream->offsets;
    const struct run *run = offsets_find(offsets, offset);
    if (run) *lsn = MAX(*lsn, offset == offsets->end ? f->lsn : run->lsn);
    return run;
}

/* REPLCONF ACK offset [FACK offset] */
static void hear_command(struct replica *p, const struct slice *argv, size_t argc) {
    struct redis_feed *f = p->redis;
    uint64_t offset, synced;
    if (p->stage != FEED_STREAMING || !f->stream || !f->is_psync || argc < 3 ||
        !slice_is(argv[0], "replconf") || !slice_is(argv[1], "ack") ||
        !parse_uint64(argv[2], &offset) || !note_offset(f, offset, &p->ack.lsn))
        return;
    p->has_acked = f->stream->is_loaded = true;
    if (argc >= 5 && slice_is(argv[3], "fack") && parse_uint64(argv[4], &synced) &&
        note_offset(f, synced, &p->ack.synced_lsn))
        offset = MIN(offset, synced);
    offsets_forget_before(&f->stream->offsets, offset);
}

static bool hear_next(struct replica *p) {
    static const struct resp_limits limits = {.max_arguments = 16, .max_bulk_size = KIB};
    struct slice input = peer_input(&p->peer), line;
    if (!input.size || input.data[0] != '*') return peer_take_line(&p->peer, &line);
    struct buffer *words = &p->redis->scratch;
    words->size = 0;
    struct resp_result result = resp_parse_array(input, &limits, &(struct resp_progress){0}, words);
    if (result.verdict != RESP_REQUEST && result.verdict != RESP_INCOMPLETE)
        peer_reject(&p->peer, "it does not speak Redis's protocol");
    if (result.verdict != RESP_REQUEST) return false;
    p->peer.taken += result.size;
    hear_command(p, ARRAY_ITEMS(words, struct slice), ARRAY_COUNT(words, struct slice));
    return true;
}

void redis_feed_hear(struct replication *r, struct replica *p) {
    while (hear_next(p)) continue;
    bool owes_no_word = p->stage == FEED_STREAMING ? !p->redis->is_psync : p->stage < FEED_COPYING;
    if (owes_no_word) p->peer.heard_ms = r->now_ms;
}
