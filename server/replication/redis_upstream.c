#include "server/replication/redis_upstream.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/from_redis/intake.h"
#include "server/from_redis/stream.h"
#include "server/replication/state.h"

/* Without it, Valkey sends an older RDB, and fails on a hash that has field deadlines. */
#define VALKEY_VERSION "9.1.0"

enum {
    /* Redis does not ask for an ACK while its writes are paused, which is when a move needs one. */
    ACK_NEWS_MS = 10,
    ACK_ANYWAY_MS = 1000,
};

static struct redis_upstream *redis_of(struct replication *r) {
    return &r->upstream.redis;
}

static void warn(void *context, enum severity severity, const char *line) {
    const struct replication *r = context;
    (void)severity;
    WARN(r, "%s", line);
}

static struct observer observer_of(struct replication *r) {
    return (struct observer){.context = r, .log = warn};
}

static void take_input_up_to(struct peer *peer, struct slice rest) {
    peer->taken = peer->input.size - rest.size;
}

void redis_upstream_end(struct replication *r) {
    struct redis_upstream *u = redis_of(r);
    intake_free(u->intake);
    redis_stream_free(u->stream);
    *u = (struct redis_upstream){.has_met = u->has_met, .was_stuck = u->was_stuck};
}

/* ---- The handshake ---- */

void redis_upstream_begin(struct replication *r) {
    struct redis_upstream *u = redis_of(r);
    struct peer *peer = upstream_peer(r);
    if (r->members) {
        upstream_give_up(r, "it is no cairn server");
        return;
    }
    const char *announced = r->settings->announce_ip.host;
    if (*announced)
        PEER_PUT_COMMAND(peer, SLICE("REPLCONF"), SLICE("ip-address"), slice_of(announced));
    PEER_PUT_COMMAND(peer, SLICE("REPLCONF"), SLICE("capa"), SLICE("eof"), SLICE("capa"),
                     SLICE("psync2"));
    PEER_PUT_COMMAND(peer, SLICE("REPLCONF"), SLICE("version"), SLICE(VALKEY_VERSION));
    u->replies_due = *announced ? 3 : 2;
    u->has_met = true;
    u->stage = REDIS_GREETING;
    r->upstream.stage = UPSTREAM_ASKING;
}

/* A backup has a position too, but no terms, and was not restored only to be brought up to date. */
static struct redis_position own_position(const struct replication *r) {
    bool is_current = r->upstream.consents || store_role(r->store)->terms.count;
    return is_current && !r->upstream.redis.was_stuck ? redis_position_of(engine_of(r))
                                                      : (struct redis_position){0};
}

/* A Redis that has restarted has a new id, and may have come back with less, or with nothing. */
static bool continues(const struct redis_position *offered, const struct redis_position *own) {
    return own->id[0] && strcmp(own->id, offered->id) == 0 && own->offset <= offered->offset;
}

static enum status check_consent(const struct replication *r, const struct redis_position *offered,
                                 struct error *err) {
    struct redis_position own = own_position(r);
    if (r->upstream.consents || store_is_untouched(r->store) || continues(offered, &own))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID,
                     "%s. Promote this replica, or replace its data by repeating REPLICAOF",
                     own.id[0] ? "its data does not continue this replica's, as after a restart"
                               : "this replica has data that is not known to be from there");
}

/* An option that the primary refuses does no harm. */
static void hear_greeting(struct replication *r) {
    struct redis_upstream *u = redis_of(r);
    struct slice line;
    while (u->replies_due && peer_take_line(upstream_peer(r), &line)) u->replies_due--;
    if (u->replies_due) return;
    struct redis_position from = own_position(r);
    struct error err;
    if (check_consent(r, &from, &err) != STATUS_OK) { /* before the primary forks for nothing */
        upstream_halt(r, &err);
        return;
    }
    psync_begin(&u->psync, &from, &upstream_peer(r)->output);
    u->stage = REDIS_SYNCING;
    r->upstream.stage = UPSTREAM_STARTING;
}

/* ---- The stream ---- */

/* The LSNs are this server's own, so they need a term of its own. */
static void begin_stream(struct replication *r, const struct redis_position *start) {
    struct redis_upstream *u = redis_of(r);
    struct error err;
    if (!store_term_is_own(r->store)) {
        struct role role = replication_wanted_role(r);
        if (store_begin_term(r->store, &role, TERM_START, 0, &err) != STATUS_OK) {
            upstream_give_up(r, err.message);
            return;
        }
        feed_drop_all(r, "a new term has begun");
    }
    char address[sizeof r->primary.host + sizeof ":65535"];
    snprintf(address, sizeof address, "%s:%u", ENDPOINT_ARGS(r->primary));
    redis_position_note(engine_of(r), start);
    u->stream = redis_stream_new(&(struct redis_stream_options){
        .engine = engine_of(r),
        .start = *start,
        .address = address,
        .skip_unsupported = store_settings(r->store)->import_skip_unsupported,
        .observer = observer_of(r)});
    u->stage = REDIS_STREAMING;
    u->was_stuck = r->upstream.consents = false;
    upstream_note_up(r);
    r->commit_lsn = own_lsn(r);
    NOTICE(r, "Replicating from the Redis at %s after offset %" PRIu64, address, start->offset);
}

static bool hear_stream(struct replication *r) {
    struct redis_upstream *u = redis_of(r);
    struct peer *peer = upstream_peer(r);
    if (engine_of(r)->pause.for_checkpoint) return false;
    store_set_time(r->store);
    struct slice input = peer_input(peer);
    struct error err;
    enum status st = redis_stream_apply(u->stream, &input, &err);
    take_input_up_to(peer, input);
    r->commit_lsn = own_lsn(r); /* The primary has shown all this already. */
    if (st == STATUS_INVALID) {
        u->was_stuck = true;
        upstream_halt(r, &err);
    }
    return st != STATUS_FULL;
}

/* ---- A full sync ---- */

/* Later data of the same stream takes the next LSN, so this server's replicas see a gap in its log
 * and fetch the checkpoint. Any other begins a lineage that they do not share. */
static void plan_terms(struct replication *r) {
    const struct terms *own = &store_role(r->store)->terms;
    struct terms *planned = &r->upstream.offered;
    struct redis_position position = redis_position_of(engine_of(r));
    bool goes_on = own->count && continues(&redis_of(r)->psync.position, &position);
    *planned = goes_on ? *own : (struct terms){0};
    terms_begin(planned, (struct term){.number = terms_last(own).number + 1,
                                       .id = platform_seed(r->host.platform) | 1,
                                       .first_lsn = goes_on ? own_lsn(r) + 1 : 1});
}

static enum status begin_intake(struct replication *r, struct error *err) {
    struct redis_upstream *u = redis_of(r);
    enum status st = check_consent(r, &u->psync.position, err);
    if (st != STATUS_OK) return st;
    NOTICE(r, "Receiving all the data of the Redis at %s:%u", ENDPOINT_ARGS(r->primary));
    r->upstream.stage = UPSTREAM_COPYING;
    plan_terms(r);
    return intake_begin(r->store, r->host.platform, &u->psync.position,
                        terms_last(&r->upstream.offered).first_lsn, &u->intake, err);
}

/* Each try makes the primary fork, so a failure on this side is not retried. */
static void hear_sync(struct replication *r) {
    struct redis_upstream *u = redis_of(r);
    struct slice input = peer_input(upstream_peer(r)), rdb;
    struct error err;
    enum status st = psync_read(&u->psync, &input, &rdb, &err);
    take_input_up_to(upstream_peer(r), input);
    if (st != STATUS_OK) {
        upstream_give_up(r, err.message);
        return;
    }
    if (!u->psync.is_full) {
        if (u->psync.phase == PSYNC_DONE) begin_stream(r, &u->psync.position);
        return;
    }
    if (!u->intake) st = begin_intake(r, &err);
    if (st == STATUS_OK && rdb.size) st = intake_add(u->intake, rdb, &err);
    r->upstream.received_bytes = u->psync.received_bytes;
    r->upstream.incoming_bytes = u->psync.rdb_bytes ? u->psync.rdb_bytes : UINT64_MAX;
    if (st != STATUS_OK) {
        upstream_halt(r, &err);
    } else if (u->psync.phase == PSYNC_DONE) {
        intake_convert(u->intake);
        u->stage = REDIS_CONVERTING;
    }
}

static void install_when_converted(struct replication *r) {
    struct redis_upstream *u = redis_of(r);
    if (!intake_is_converted(u->intake)) return;
    struct observer observer = observer_of(r);
    struct error err;
    if (intake_conclude(u->intake, &observer, &err) != STATUS_OK) {
        upstream_halt(r, &err);
        return;
    }
    intake_free(u->intake);
    u->intake = NULL;
    u->stage = REDIS_INSTALLING;
    r->upstream.replacement =
        (struct replacement){.fork_lsn = NO_COMMIT_LIMIT, .terms = &r->upstream.offered};
    r->upstream.wants_replacement = true;
}

void redis_upstream_note_installed(struct replication *r) {
    struct redis_position start = redis_position_of(engine_of(r));
    upstream_peer(r)->heard_ms = r->now_ms;
    begin_stream(r, &start);
}

/* ---- Each turn ---- */

bool redis_upstream_hear(struct replication *r) {
    const struct redis_upstream *u = redis_of(r);
    if (u->stage == REDIS_GREETING) hear_greeting(r);
    if (u->stage == REDIS_SYNCING) hear_sync(r);
    if (u->stage == REDIS_CONVERTING) install_when_converted(r);
    if (u->stage == REDIS_STREAMING) return hear_stream(r);
    return u->stage < REDIS_CONVERTING;
}

/* The log has reached `reached_lsn`, and the data is at `lsn` and `offset`. */
static void raise_watermark(struct watermark *w, uint64_t reached_lsn, uint64_t lsn,
                            uint64_t offset) {
    if (reached_lsn < w->next_lsn) return;
    *w = (struct watermark){reached_lsn >= lsn ? offset : w->next_offset, lsn, offset};
}

/* An ACK vouches for what is committed here, so Redis's WAIT waits for this server's disk. */
static int acknowledge(struct replication *r, int wait_ms) {
    struct redis_upstream *u = redis_of(r);
    struct log_progress log = store_log_progress(r->store);
    bool keeps_log = store_settings(r->store)->appendonly;
    uint64_t offset = redis_stream_position(u->stream)->offset;
    raise_watermark(&u->committed, log.committed_lsn, own_lsn(r), offset);
    if (keeps_log) raise_watermark(&u->synced, log.synced_lsn, own_lsn(r), offset);

    bool has_news =
        u->committed.offset != u->acked_offset || u->synced.offset != u->acked_synced_offset;
    bool is_asked = has_news && u->acked_offset < redis_stream_asked_offset(u->stream);
    int64_t due_in_ms = u->acked_ms + (has_news ? ACK_NEWS_MS : ACK_ANYWAY_MS) - r->now_ms;
    if (due_in_ms > 0 && !is_asked) return (int)MIN(wait_ms, due_in_ms);
    u->acked_ms = r->now_ms;
    u->acked_offset = u->committed.offset;
    u->acked_synced_offset = u->synced.offset;
    psync_append_ack(&upstream_peer(r)->output, u->acked_offset,
                     keeps_log ? &u->acked_synced_offset : NULL);
    return wait_ms;
}

int redis_upstream_speak(struct replication *r, int wait_ms) {
    const struct redis_upstream *u = redis_of(r);
    struct peer *peer = upstream_peer(r);
    if (peer->is_jammed) return wait_ms;
    if (u->stage == REDIS_STREAMING) return acknowledge(r, wait_ms);
    bool is_loading = u->stage == REDIS_CONVERTING || u->stage == REDIS_INSTALLING;
    if (is_loading && r->now_ms - peer->spoke_ms >= ACK_ANYWAY_MS)
        buffer_append_u8(&peer->output, '\n'); /* or the primary would hang up */
    return wait_ms;
}
