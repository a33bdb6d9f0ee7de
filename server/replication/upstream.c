/* A replica's link to its primary, or a nominee's to the member whose log it fetches. It compares
 * the two histories, decides what may be given up, and takes in frames or a checkpoint. */
#include "server/replication/state.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/client/pubsub.h"
#include "engine/client/unit.h"
#include "recovery/role/replace.h"

static void end_session(struct replication *r) {
    struct upstream *u = &r->upstream;
    if (upstream_is_up(r)) u->down_since_ms = r->now_ms;
    if (u->incoming) fs_discard(store_folder(r->store), INCOMING_NAME);
    file_close(u->incoming);
    u->incoming = NULL;
    aof_assembler_free(&u->frames);
    redis_upstream_end(r);
    if (u->stage != UPSTREAM_HALTED) u->stage = UPSTREAM_DIALING;
}

void upstream_disconnect(struct replication *r) {
    end_session(r);
    dialer_retry(&r->upstream.dialer, &r->dialing, r->now_ms);
}

void upstream_aim(struct replication *r, const struct endpoint *source) {
    struct upstream *u = &r->upstream;
    end_session(r);
    if (!endpoint_equal(&u->dialer.target, source)) u->redis = (struct redis_upstream){0};
    dialer_aim(&u->dialer, source);
    u->stage = UPSTREAM_DIALING;
    u->next_start = START_FROM_LOG;
    u->consents = u->wants_replacement = false;
    u->down_since_ms = 0;
    u->trouble[0] = '\0';
}

bool replication_primary_link(const struct replication *r, struct primary_link *link) {
    const struct upstream *u = &r->upstream;
    if (!upstream_is_up(r) || !peer_is_sound(&u->dialer.peer)) return false;
    *link = (struct primary_link){.client_id = u->client_id,
                                  .fd = u->dialer.peer.source.fd,
                                  .address = u->dialer.address,
                                  .opened_ms = u->opened_ms,
                                  .heard_ms = u->dialer.peer.heard_ms};
    return true;
}

bool replication_break_link(struct replication *r) {
    if (!peer_is_sound(upstream_peer(r))) return false;
    peer_reject(upstream_peer(r), "CLIENT KILL has closed it");
    return true;
}

/* The link stays until the old primary closes it, or a reset could overtake the message. */
void upstream_leave(struct replication *r) {
    struct upstream *u = &r->upstream;
    if (!upstream_is_up(r) || u->redis.has_met) {
        upstream_aim(r, &(struct endpoint){0});
        return;
    }
    end_session(r);
    u->stage = UPSTREAM_LEAVING;
    upstream_peer(r)->is_resting = false;
    peer_put(upstream_peer(r), &(struct message){.kind = MESSAGE_PROMOTED});
    peer_transmit(upstream_peer(r), r->now_ms);
}

/* Says it once, however often it happens. */
static void complain(struct replication *r, const char *trouble) {
    struct upstream *u = &r->upstream;
    if (strcmp(trouble, u->trouble) == 0) return;
    snprintf(u->trouble, sizeof u->trouble, "%s", trouble);
    WARN(r, "Not replicating from %s:%u: %s", ENDPOINT_ARGS(u->dialer.target), trouble);
}

void upstream_give_up(struct replication *r, const char *trouble) {
    complain(r, trouble);
    upstream_disconnect(r);
}

void upstream_halt(struct replication *r, struct error *err) {
    error_wrap(err, STATUS_INVALID, "stopped until the next REPLICAOF or restart");
    upstream_give_up(r, err->message);
    r->upstream.stage = UPSTREAM_HALTED;
}

/* ---- Comparing histories ---- */

static void ask(struct replication *r) {
    struct endpoint own = r->settings->announce_ip;
    own.port = (uint16_t)dialer_own_port(r->host.settings);
    struct buffer address = {0};
    endpoint_encode(&own, &address);
    struct message follow = {.kind = MESSAGE_FOLLOW, .bytes = buffer_slice(&address)};
    if (r->members) follow.membership = members_introduce(r);
    peer_put(upstream_peer(r), &follow);
    buffer_free(&address);
    r->upstream.redis = (struct redis_upstream){0};
    r->upstream.stage = UPSTREAM_ASKING;
}

/* Why the writes after the fork may not be dropped for this primary's, or NULL. */
static const char *find_objection(const struct replication *r, struct fork fork) {
    const struct upstream *u = &r->upstream;
    const struct role *own = store_role(r->store);
    if (fork.lsn == own_lsn(r) || u->consents) return NULL;
    if (fork.forced_term > terms_last(&own->terms).number) return NULL;
    if (fork.is_related && (fork.after_promotion || r->members)) return NULL;
    if (fork.is_related)
        return "it has restarted with fewer writes than this replica has. Promote this one, or "
               "drop those writes by repeating REPLICAOF";
    if (u->offered_lsn == 0)
        return "it is empty, and this replica has data. Promote this one, or drop its data by "
               "repeating REPLICAOF";
    if (store_is_untouched(r->store)) return NULL;
    return "its data is unrelated to this replica's. To replace this one's, repeat REPLICAOF";
}

/* The log is a prefix of the primary's, so the primary's terms describe it from now on. */
static bool adopt_terms(struct replication *r) {
    struct role role = replication_wanted_role(r);
    if (terms_equal(&role.terms, &r->upstream.offered)) return true;
    role.terms = r->upstream.offered;
    struct error err;
    feed_drop_all(r, "a new term has begun");
    return replication_note_save(r, store_save_role(r->store, &role, &err), &err);
}

static void start(struct replication *r, enum start_kind kind, uint64_t lsn) {
    struct upstream *u = &r->upstream;
    peer_put(upstream_peer(r), &(struct message){.kind = MESSAGE_START, .flag = kind, .lsn = lsn});
    u->stage = UPSTREAM_STARTING;
    u->acked = (struct acknowledgement){.lsn = UINT64_MAX};
}

static void consider_offer(struct replication *r, const struct message *offer) {
    struct upstream *u = &r->upstream;
    struct cursor in = cursor_over(offer->bytes);
    terms_decode(&in, &u->offered);
    u->offered_lsn = offer->lsn;
    if (!cursor_finished(&in) || !u->offered.count || engine_of(r)->effects.unit_count) {
        peer_reject(upstream_peer(r), "its offer cannot be taken");
        return;
    }
    uint64_t lsn = own_lsn(r);
    struct fork fork = terms_fork(&store_role(r->store)->terms, lsn, &u->offered, offer->lsn);
    const char *objection = find_objection(r, fork);
    /* An older checkpoint would take away writes that this replica has acknowledged. */
    u->replacement = (struct replacement){
        .fork_lsn = fork.is_related && fork.lsn < lsn ? fork.lsn : NO_COMMIT_LIMIT,
        .least_lsn = fork.is_related ? MIN(lsn, offer->lsn) : 0};
    if (objection) {
        upstream_give_up(r, objection);
    } else if (fork.lsn == lsn && !adopt_terms(r)) {
        upstream_give_up(r, "its terms cannot be saved");
    } else if (fork.lsn == lsn && u->next_start == START_FROM_LOG) {
        u->consents = false;
        start(r, START_FROM_LOG, lsn);
    } else if (fork.is_related && u->next_start == START_FROM_LOG) {
        u->wants_replacement = true;
    } else {
        start(r, MAX(u->next_start, START_FROM_CHECKPOINT), u->replacement.least_lsn);
    }
}

/* ---- A checkpoint ---- */

static void begin_copy(struct replication *r, uint64_t size) {
    struct upstream *u = &r->upstream;
    struct error err;
    if (upstream_is_up(r)) u->replacement.least_lsn = own_lsn(r);
    end_session(r);
    if (fs_open(store_folder(r->store), INCOMING_NAME, FILE_CREATE, &u->incoming, &err) !=
        STATUS_OK) {
        upstream_give_up(r, err.message);
        return;
    }
    NOTICE(r, "Receiving a checkpoint of %" PRIu64 " bytes from %s:%u", size,
           ENDPOINT_ARGS(u->dialer.target));
    u->stage = UPSTREAM_COPYING;
    u->received_bytes = 0;
    u->incoming_bytes = size;
}

static void take_chunk(struct replication *r, struct slice bytes) {
    struct upstream *u = &r->upstream;
    struct error err;
    if (file_write(u->incoming, u->received_bytes, bytes, &err) != STATUS_OK ||
        file_pace(u->incoming, bytes.size, &err) != STATUS_OK) {
        upstream_give_up(r, err.message);
        return;
    }
    u->received_bytes += bytes.size;
    if (u->received_bytes < u->incoming_bytes) return;
    file_close(u->incoming);
    u->incoming = NULL;
    u->replacement.terms = &u->offered;
    u->wants_replacement = true;
}

void upstream_note_replaced(struct replication *r) {
    struct upstream *u = &r->upstream;
    struct replacement *done = &u->replacement;
    u->wants_replacement = false;
    if (done->outcome == STATUS_OK) {
        u->next_start = START_FROM_LOG;
        u->consents = false;
        u->dialer.retry_ms = 0;
        r->doubt_lsn = 0;
        if (u->redis.stage == REDIS_INSTALLING) redis_upstream_note_installed(r);
    } else if (done->outcome == STATUS_INVALID || u->redis.stage == REDIS_INSTALLING) {
        upstream_halt(r, &done->error);
    } else {
        complain(r, done->error.message);
        u->next_start = done->terms ? START_FROM_NEW_CHECKPOINT : START_FROM_CHECKPOINT;
        u->dialer.retry_ms = r->now_ms + (done->terms ? LATELY_MS : 0);
    }
}

/* ---- The stream ---- */

void upstream_note_up(struct replication *r) {
    struct upstream *u = &r->upstream;
    u->stage = UPSTREAM_STREAMING;
    u->trouble[0] = '\0';
    u->dialer.rest_ms = 0;
}

static void note_streaming(struct replication *r) {
    struct upstream *u = &r->upstream;
    if (upstream_is_up(r)) return;
    upstream_note_up(r);
    if (!r->members) r->commit_lsn = 0; /* It may be of another history. */
    store_limit_commit(r->store, r->commit_lsn);
    NOTICE(r, "Replicating from %s:%u after LSN %" PRIu64, ENDPOINT_ARGS(u->dialer.target),
           own_lsn(r));
}

static void reject_frame(struct replication *r, const struct aof_frame *frame, struct error *err) {
    struct upstream *u = &r->upstream;
    u->replacement = (struct replacement){.fork_lsn = frame->first_lsn - 1};
    upstream_halt(r, err);
    u->wants_replacement = true;
}

/* Returns whether it has taken all that are whole. */
static bool take_frames(struct replication *r) {
    struct upstream *u = &r->upstream;
    struct aof_frame frame;
    struct error err;
    enum status st;
    while ((st = aof_assembler_peek(&u->frames, &frame, &err)) == STATUS_OK) {
        if (frame.first_lsn != own_lsn(r) + 1) {
            upstream_give_up(r, "a frame is out of sequence");
            return false;
        }
        st = store_take_frame(r->store, &frame, &err);
        if (st == STATUS_FULL || store_failure(r->store)) return false;
        if (st != STATUS_OK) {
            reject_frame(r, &frame, &err);
            return false;
        }
        aof_assembler_drop(&u->frames, &frame);
    }
    if (st == STATUS_NOT_FOUND) return true;
    u->next_start = START_FROM_NEW_CHECKPOINT;
    error_wrap(&err, st, "its log is damaged after LSN %" PRIu64, own_lsn(r));
    upstream_give_up(r, err.message);
    return false;
}

static void publish(struct replication *r, const struct message *m) {
    struct engine *engine = engine_of(r);
    engine->visibility.shown.lsn = MIN(m->lsn, own_lsn(r));
    pubsub_publish(engine, m->channel, m->bytes, m->flag);
    unit_end(engine);
    replication_publish(r, m);
}

/* Outside a group the primary steps down before the promotion is saved, so the disk is tried first.
 * Hanging up ends the FAILOVER. */
static void take_over(struct replication *r) {
    struct role role = replication_wanted_role(r);
    struct error err;
    enum status st = r->members ? STATUS_OK : store_save_role(r->store, &role, &err);
    if (st == STATUS_OK) {
        replication_promote(r, false);
        return;
    }
    error_wrap(&err, st, "this replica cannot take over");
    upstream_give_up(r, err.message);
}

/* Returns false for a message that has no place in a stream. */
static bool hear_stream(struct replication *r, const struct message *m) {
    switch (m->kind) {
    case MESSAGE_LOG: return aof_assembler_add(&r->upstream.frames, m->piece);
    case MESSAGE_COMMIT: r->commit_lsn = MAX(r->commit_lsn, m->lsn); return true;
    case MESSAGE_PUBLISH: publish(r, m); return true;
    case MESSAGE_SYNC: store_request_sync(r->store); return true;
    case MESSAGE_TAKE_OVER: take_over(r); return true;
    default: return false;
    }
}

static void hear(struct replication *r, const struct message *m) {
    struct upstream *u = &r->upstream;
    bool has_started = u->stage == UPSTREAM_STARTING || upstream_is_up(r);
    bool takes_log = has_started && terms_equal(&store_role(r->store)->terms, &u->offered);
    if (m->kind == MESSAGE_REFUSAL && !m->bytes.size) return; /* The sender is getting ready. */
    if (m->kind == MESSAGE_REFUSAL) {
        peer_fail(upstream_peer(r), "%.*s", SLICE_ARGS(m->bytes));
    } else if (m->kind == MESSAGE_OFFER && u->stage == UPSTREAM_ASKING) {
        consider_offer(r, m);
    } else if (m->kind == MESSAGE_CHECKPOINT && has_started) {
        begin_copy(r, m->number);
    } else if (m->kind == MESSAGE_CHUNK && u->stage == UPSTREAM_COPYING) {
        take_chunk(r, m->bytes);
    } else {
        if (takes_log) note_streaming(r);
        if (!takes_log || !hear_stream(r, m)) peer_reject(upstream_peer(r), "it is out of step");
    }
}

/* Returns false while the disk keeps a frame out. */
static bool hear_all(struct replication *r) {
    struct upstream *u = &r->upstream;
    struct message m;
    while (u->stage != UPSTREAM_LEAVING && !u->wants_replacement) {
        if (upstream_is_up(r) && !take_frames(r)) return false;
        if (!peer_take_message(upstream_peer(r), &m)) break;
        hear(r, &m);
    }
    return true;
}

static void attend(struct replication *r) {
    struct upstream *u = &r->upstream;
    struct peer *peer = upstream_peer(r);
    if (!peer->is_resting) peer_receive(peer, r->now_ms);
    if (u->stage == UPSTREAM_LEAVING) peer->taken = peer->input.size;
    bool is_held_up = engine_of(r)->running ||
                      !(u->dialer.stage == DIAL_REDIS ? redis_upstream_hear(r) : hear_all(r));
    peer->is_resting = is_held_up && peer->transport;
    if (peer->is_resting) peer->heard_ms = r->now_ms;
    if (peer->transport && r->now_ms - peer->heard_ms > r->dialing.patience_ms)
        peer_fail(peer, "it has fallen silent");
}

void upstream_tick(struct replication *r) {
    struct upstream *u = &r->upstream;
    if (u->stage == UPSTREAM_HALTED || u->wants_replacement) return;
    if (r->members && !r->members->is_settled) return;
    if (dialer_tick(&u->dialer, &r->dialing, r->now_ms)) {
        u->client_id = ++engine_of(r)->last_client_id;
        u->opened_ms = r->now_ms;
        if (u->dialer.stage == DIAL_CAIRN)
            ask(r);
        else
            redis_upstream_begin(r);
    }
    if (u->dialer.stage >= DIAL_CAIRN) attend(r);
    if (!upstream_peer(r)->fault[0] || u->wants_replacement) return;
    if (u->stage == UPSTREAM_LEAVING)
        upstream_aim(r, &(struct endpoint){0});
    else
        upstream_give_up(r, upstream_peer(r)->fault);
}

/* Before the stream has begun, it only shows that the replica is alive. */
static void acknowledge(struct replication *r) {
    struct upstream *u = &r->upstream;
    struct log_progress log = store_log_progress(r->store);
    struct acknowledgement ack = {
        .lsn = log.committed_lsn,
        .synced_lsn = store_settings(r->store)->appendonly ? log.synced_lsn : 0,
        .may_lead = r->members ? r->members->promise.has_state : r->settings->priority > 0};
    bool has_news = ack.lsn != u->acked.lsn || ack.synced_lsn != u->acked.synced_lsn ||
                    ack.may_lead != u->acked.may_lead;
    if (!has_news && r->now_ms - upstream_peer(r)->spoke_ms < HEARTBEAT_MS) return;
    peer_put(upstream_peer(r), &(struct message){.kind = MESSAGE_ACK, .ack = u->acked = ack});
}

int upstream_flush(struct replication *r, int wait_ms) {
    struct upstream *u = &r->upstream;
    if (u->stage == UPSTREAM_HALTED) return wait_ms;
    if (u->dialer.stage == DIAL_REDIS)
        wait_ms = redis_upstream_speak(r, wait_ms);
    else if (u->stage >= UPSTREAM_STARTING && u->stage <= UPSTREAM_STREAMING &&
             !upstream_peer(r)->is_jammed)
        acknowledge(r);
    peer_transmit(upstream_peer(r), r->now_ms);
    return dialer_wait_ms(&u->dialer, r->now_ms, wait_ms);
}
