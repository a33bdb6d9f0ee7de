/* The links that other servers have opened. A replica is fed from the log on the disk, no faster
 * than its socket takes it, so one that is slow costs no memory. Where the log does not reach back
 * far enough, it gets the newest checkpoint's file, and comes back for the log after that. */
#include "server/replication/state.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "recovery/checkpoint/format.h"
#include "server/replication/redis_feed.h"

enum {
    CHUNK_SIZE = 256 * KIB,
    READS_PER_FLUSH = 4,
    SHORT_LOG_BYTES = MIB, /* Replaying this much is quicker than any checkpoint. */
    KEPT_NOTICE_BYTES = 64 * KIB,
    UNSYNCED_MS = 10,
};

/* ---- Lifetime ---- */

struct replica *replication_accept(struct replication *r, void *connection, int fd,
                                   const union address *address) {
    struct replica *p = mem_alloc(sizeof *p);
    *p = (struct replica){.connection = connection, .member = NOBODY};
    address_format_host(address, p->address.host, sizeof p->address.host);
    peer_open(&p->peer, r->host.transport, &r->stats.traffic, fd, true,
              clock_steady_ms(r->host.platform->clock));
    buffer_append(&p->peer.output, SLICE("+OK\r\n"));
    link_before(&r->replicas, &p->all);
    return p;
}

void replication_forget(struct replica *p) {
    p->connection = NULL;
    p->peer.transport = NULL;
    peer_reject(&p->peer, "its connection was closed");
}

bool replication_is_fed(const struct replica *p) {
    return p->stage != FEED_NEW;
}

static void remove_replica(struct replication *r, struct replica *p) {
    if (p->connection) r->host.close(r->host.context, p->connection, p->peer.fault);
    link_remove(&p->all);
    if (p->redis) redis_feed_end(r, p);
    peer_close(&p->peer);
    aof_tail_close(&p->tail);
    file_close(p->checkpoint);
    buffer_free(&p->notices);
    mem_free(p);
}

void feed_close_all(struct replication *r) {
    FOR_EACH_REPLICA(p, r) remove_replica(r, p);
    redis_feed_forget_all(r);
}

void feed_refuse(struct replication *r, struct replica *p, const char *reason) {
    if (p->redis)
        redis_feed_explain(p, reason);
    else
        peer_put(&p->peer, &(struct message){.kind = MESSAGE_REFUSAL, .bytes = slice_of(reason)});
    peer_transmit(&p->peer, r->now_ms);
    peer_reject(&p->peer, reason);
    p->is_awaited = p->has_acked = false;
}

void feed_drop_all(struct replication *r, const char *reason) {
    FOR_EACH_REPLICA(p, r) {
        if (p->stage != FEED_NEW) feed_refuse(r, p, reason);
    }
}

/* ---- Who has what ---- */

uint64_t feed_awaited_lsn(const struct replication *r) {
    uint64_t lsn = NO_COMMIT_LIMIT;
    FOR_EACH_REPLICA(p, r) {
        if (p->is_awaited) lsn = MIN(lsn, p->ack.lsn);
    }
    return lsn;
}

size_t feed_count_heard(const struct replication *r, int64_t within_ms) {
    size_t count = 0;
    FOR_EACH_REPLICA(p, r) count += p->has_acked && r->now_ms - p->peer.heard_ms <= within_ms;
    return count;
}

size_t replication_count_holders(const struct replication *r, uint64_t lsn, bool on_disk) {
    size_t count = 0;
    FOR_EACH_REPLICA(p, r)
    count += p->has_acked && (on_disk ? p->ack.synced_lsn : p->ack.lsn) >= lsn;
    return count;
}

/* A member may have what is not committed, since it shows none of that and drops it if need be.
 * Any other replica gets only what a restart of this server cannot take back. */
static uint64_t shippable_lsn(const struct replication *r, const struct replica *p) {
    if (p->member != NOBODY) return store_log_progress(r->store).written_lsn;
    if (!r->members && !is_replica(r)) return store_log_progress(r->store).committed_lsn;
    return store_commit_point(r->store).lsn;
}

static void leave_behind(struct replication *r, struct replica *p, const char *reason) {
    p->is_awaited = false;
    p->mark_ms = 0;
    r->stats.left_behind++;
    WARN(r,
         "Replica %s:%u is left behind at LSN %" PRIu64
         " (%s): promoting it would lose the writes that are acknowledged from now on",
         ENDPOINT_ARGS(p->address), p->ack.lsn, reason);
}

/* Under load a replica is never quite level, so it is enough that it is close. */
static void review_wait(struct replication *r, struct replica *p) {
    int64_t timeout_ms = r->settings->ack_timeout_ms;
    bool may_wait = r->members ? r->members->is_forced && p->member != NOBODY : !is_replica(r);
    if (!may_wait || !timeout_ms || !p->has_acked || !p->ack.may_lead) {
        p->is_awaited = false;
    } else if (p->is_awaited) {
        if (p->owes_since_ms && r->now_ms - p->owes_since_ms >= timeout_ms)
            leave_behind(r, p, "it is silent for replica-ack-timeout");
    } else if (p->mark_ms && p->ack.lsn >= p->mark_lsn) {
        p->is_awaited = r->now_ms - p->mark_ms <= timeout_ms / 2 || p->ack.lsn == own_lsn(r);
        p->mark_ms = 0;
        if (p->is_awaited)
            NOTICE(r, "Replica %s:%u has caught up: writes wait for it", ENDPOINT_ARGS(p->address));
    }
}

/* ---- Beginning ---- */

const char *feed_find_refusal(struct replication *r, const struct membership *sender) {
    const struct terms *terms = &store_role(r->store)->terms;
    if (!store_folder(r->store)) return "its data folder is read-only";
    if (sender->group_id) return members_refusal(r, sender);
    if (!is_replica(r)) return is_leader(r) ? NULL : "it is not serving yet";
    bool has_all = terms_last(terms).first_lsn <= own_lsn(r) + 1 && !r->doubt_lsn;
    return upstream_is_up(r) && has_all ? NULL : "it is a replica that is not up to date itself";
}

static void hear_follow(struct replication *r, struct replica *p, const struct message *m) {
    struct endpoint announced;
    struct cursor in = cursor_over(m->bytes);
    endpoint_decode(&in, &announced);
    const char *refusal =
        in.failed ? "the address is malformed" : feed_find_refusal(r, &m->membership);
    if (refusal) {
        feed_refuse(r, p, refusal);
        return;
    }
    p->address.port = announced.port;
    if (announced.host[0]) p->address = announced;
    if (m->membership.group_id) p->member = m->membership.member;
    FOR_EACH_REPLICA(old, r) {
        if (old->stage != FEED_NEW && p->member != NOBODY && old->member == p->member)
            feed_refuse(r, old, "it has connected again");
    }
    p->stage = FEED_ASKED;
}

/* A primary that was alone may have no term yet, and no log. */
bool feed_prepare_log(struct replication *r) {
    struct error err;
    if (!r->members && !is_replica(r) && !store_term_is_own(r->store)) {
        struct role role = replication_wanted_role(r);
        if (!replication_note_save(r, store_begin_term(r->store, &role, TERM_START, 0, &err), &err))
            return false;
    }
    return store_log_progress(r->store).is_whole;
}

static void offer(struct replication *r, struct replica *p) {
    if (!feed_prepare_log(r)) return;
    struct buffer terms = {0};
    terms_encode(&store_role(r->store)->terms, &terms);
    peer_put(
        &p->peer,
        &(struct message){.kind = MESSAGE_OFFER, .lsn = own_lsn(r), .bytes = buffer_slice(&terms)});
    buffer_free(&terms);
    p->stage = FEED_OFFERED;
}

static bool log_is_long(const struct store_info *info) {
    return info->log_bytes > MAX(info->checkpoint.size_bytes / 2, (uint64_t)SHORT_LOG_BYTES);
}

static void await_checkpoint(struct replication *r, struct replica *p, uint64_t least_lsn,
                             bool must_be_new) {
    struct store_info info = store_info(r->store);
    if (p->is_awaited) leave_behind(r, p, "the log no longer has what it needs");
    aof_tail_close(&p->tail);
    p->stage = FEED_AWAITING_CHECKPOINT;
    p->has_acked = false;
    p->least_lsn = MIN(least_lsn, own_lsn(r));
    p->failures_seen = info.checkpoint.failed;
    p->least_completed = info.checkpoint.completed + (must_be_new || log_is_long(&info));
    r->stats.full_syncs++;
}

static void hear_start(struct replication *r, struct replica *p, const struct message *m) {
    struct store_info info = store_info(r->store);
    struct error err;
    bool log_is_slower = m->lsn == 0 && (info.checkpoint.lsn > 0 || log_is_long(&info));
    if (m->lsn > own_lsn(r) || m->flag >= START_KINDS) {
        feed_refuse(r, p, "the request is impossible");
    } else if (m->flag != START_FROM_LOG || log_is_slower) {
        await_checkpoint(r, p, m->lsn, m->flag == START_FROM_NEW_CHECKPOINT);
    } else if (aof_tail_open(&p->tail, store_folder(r->store), m->lsn + 1, &err) != STATUS_OK) {
        r->stats.not_resumed++;
        await_checkpoint(r, p, m->lsn + 1, false);
    } else {
        r->stats.resumed++;
        p->stage = FEED_STREAMING;
        p->told_commit_lsn = UINT64_MAX;
        p->mark_lsn = shippable_lsn(r, p);
        p->mark_ms = r->now_ms;
        NOTICE(r, "Feeding replica %s:%u after LSN %" PRIu64, ENDPOINT_ARGS(p->address), m->lsn);
    }
}

/* ---- A checkpoint ---- */

static void begin_copy(struct replication *r, struct replica *p) {
    struct checkpoint_info newest = store_info(r->store).checkpoint;
    struct error err;
    if (!newest.exists || newest.lsn < p->least_lsn || newest.completed < p->least_completed) {
        if (newest.failed > p->failures_seen)
            feed_refuse(r, p, "its checkpoints are failing");
        else if (!newest.running && store_request_checkpoint(r->store, &err) != STATUS_OK)
            feed_refuse(r, p, err.message);
        return;
    }
    if (newest.lsn > shippable_lsn(r, p)) return;
    struct fs *folder = store_folder(r->store);
    if (fs_open(folder, checkpoint_name(newest.lsn).text, FILE_READ, &p->checkpoint, &err) !=
            STATUS_OK ||
        file_size(p->checkpoint, &p->checkpoint_bytes, &err) != STATUS_OK) {
        feed_refuse(r, p, err.message);
        return;
    }
    NOTICE(r, "Sending %s to replica %s:%u", file_name(p->checkpoint), ENDPOINT_ARGS(p->address));
    peer_put(&p->peer,
             &(struct message){.kind = MESSAGE_CHECKPOINT, .number = p->checkpoint_bytes});
    p->stage = FEED_COPYING;
}

static void send_chunk(struct replication *r, struct replica *p) {
    struct buffer *out = &p->peer.output;
    struct error err = {"its checkpoint has been cut short"};
    size_t start = out->size, got = 0;
    peer_put(&p->peer, &(struct message){.kind = MESSAGE_CHUNK});
    if (file_read(p->checkpoint, p->copied_bytes, buffer_reserve(out, CHUNK_SIZE), CHUNK_SIZE, &got,
                  &err) != STATUS_OK ||
        got == 0) {
        out->size = start;
        feed_refuse(r, p, err.message);
        return;
    }
    out->size += got;
    message_extend(out, start);
    p->copied_bytes += got;
    if (p->copied_bytes >= p->checkpoint_bytes) p->stage = FEED_COPIED;
}

/* ---- The stream ---- */

/* It leaves after the log has, up to `lsn`. */
static void add_notice(struct replica *p, uint64_t lsn, const struct message *m) {
    buffer_append_le(&p->notices, lsn, 8);
    message_encode(m, &p->notices);
}

void replication_publish(struct replication *r, const struct message *publish) {
    if (link_alone(&r->replicas)) return;
    size_t limit = (size_t)r->host.settings->output_limits[CLASS_PUBSUB].hard_bytes;
    size_t size = publish->channel.size + publish->bytes.size + 64;
    FOR_EACH_REPLICA(p, r) {
        if (p->stage != FEED_STREAMING) continue;
        bool fits = size <= MESSAGE_SIZE_MAX &&
                    (!limit || p->notices.size - p->notices_sent + size <= limit);
        if (fits) add_notice(p, MAX(own_lsn(r), publish->lsn), publish);
        if (!fits && !p->has_lost_notices)
            WARN(r, "Replica %s:%u misses published messages, which are over the pubsub limit",
                 ENDPOINT_ARGS(p->address));
        p->has_lost_notices = !fits;
    }
}

void replication_hurry(struct replication *r, uint64_t lsn, bool on_disk) {
    if (!r->store || link_alone(&r->replicas)) return;
    if (store_log_progress(r->store).committed_lsn < lsn) store_request_sync(r->store);
    FOR_EACH_REPLICA(p, r) {
        if (!(on_disk || p->redis) || p->stage != FEED_STREAMING || p->hurried_lsn >= lsn) continue;
        p->hurried_lsn = lsn;
        add_notice(p, lsn, &(struct message){.kind = MESSAGE_SYNC});
    }
}

struct slice feed_take_notice(struct replication *r, struct replica *p, uint64_t given_lsn) {
    if (p->notices_sent && p->notices_sent >= p->notices.size - p->notices_sent) {
        buffer_drop_front(&p->notices, p->notices_sent);
        if (p->notices.size == 0) buffer_reset(&p->notices, KEPT_NOTICE_BYTES);
        p->notices_sent = 0;
    }
    if (p->notices.size == 0) return (struct slice){0};
    const uint8_t *at = p->notices.data + p->notices_sent;
    if (MIN(load_le(at, 8), own_lsn(r)) > given_lsn) return (struct slice){0};
    size_t size = MESSAGE_HEADER_SIZE + load_le(at + 9, 4);
    p->notices_sent += 8 + size;
    return slice_make(at + 8, size);
}

static void send_notices(struct replication *r, struct replica *p) {
    while (peer_unsent_bytes(&p->peer) < CHUNK_SIZE) {
        struct slice notice = feed_take_notice(r, p, aof_tail_given_lsn(&p->tail));
        if (!notice.size) return;
        buffer_append(&p->peer.output, notice);
    }
}

static void send_log(struct replication *r, struct replica *p) {
    struct buffer *out = &p->peer.output;
    size_t start = out->size;
    struct aof_piece piece = {.salt = p->tail.salt, .offset = p->tail.offset};
    struct error err;
    peer_put(&p->peer, &(struct message){.kind = MESSAGE_LOG, .piece = piece});
    enum status st = aof_tail_read(&p->tail, shippable_lsn(r, p), out, &piece, &err);
    message_extend(out, start);
    if (!piece.bytes.size) out->size = start;
    if (st == STATUS_OK) return;
    WARN(r, "Replica %s:%u needs a checkpoint: %s", ENDPOINT_ARGS(p->address), err.message);
    r->stats.not_resumed++;
    await_checkpoint(r, p, MAX(p->tail.next_lsn, p->tail.wanted_lsn), false);
}

static bool has_more(const struct replication *r, const struct replica *p) {
    if (!peer_is_sound(&p->peer) || p->peer.is_jammed) return false;
    if (p->stage != FEED_STREAMING) return p->stage == FEED_COPYING;
    return aof_tail_has_more(&p->tail, shippable_lsn(r, p));
}

/* Any but a member may show what this server shows, which can be more than its primary has said. */
static uint64_t commit_lsn(const struct replication *r, const struct replica *p) {
    return p->member != NOBODY ? r->commit_lsn : store_commit_point(r->store).lsn;
}

/* A commit alone waits a millisecond for a frame to travel with. Returns whether it is waiting. */
static bool tell_commit(struct replication *r, struct replica *p, bool has_company) {
    int64_t quiet_ms = r->now_ms - p->peer.spoke_ms;
    bool has_news = p->told_commit_lsn != commit_lsn(r, p);
    bool is_due = has_company || quiet_ms > 1 || p->told_commit_lsn == UINT64_MAX;
    if (!(has_news && is_due) && quiet_ms < HEARTBEAT_MS) return has_news;
    p->told_commit_lsn = commit_lsn(r, p);
    peer_put(&p->peer, &(struct message){.kind = MESSAGE_COMMIT, .lsn = p->told_commit_lsn});
    return false;
}

static void note_debt(struct replication *r, struct replica *p) {
    uint64_t lsn = shippable_lsn(r, p);
    if (p->ack.lsn < lsn && !p->owes_since_ms) p->owes_since_ms = r->now_ms;
    if (p->is_awaited || p->mark_ms || aof_tail_has_more(&p->tail, lsn)) return;
    p->mark_lsn = lsn;
    p->mark_ms = r->now_ms;
}

static int feed(struct replication *r, struct replica *p, int wait_ms) {
    struct peer *peer = &p->peer;
    peer_transmit(peer, r->now_ms);
    if (p->stage == FEED_STREAMING && !peer->is_jammed && tell_commit(r, p, has_more(r, p)))
        wait_ms = MIN(wait_ms, 1);
    for (int reads = 0; reads < READS_PER_FLUSH && has_more(r, p); reads++) {
        (p->stage == FEED_COPYING ? send_chunk : send_log)(r, p);
        if (peer_unsent_bytes(peer) >= CHUNK_SIZE) peer_transmit(peer, r->now_ms);
    }
    bool is_preparing = p->stage == FEED_ASKED || p->stage == FEED_AWAITING_CHECKPOINT;
    if (is_preparing && !peer->is_jammed && r->now_ms - peer->spoke_ms >= HEARTBEAT_MS)
        peer_put(peer, &(struct message){.kind = MESSAGE_REFUSAL});
    size_t notices = p->notices.size - p->notices_sent;
    if (p->stage == FEED_STREAMING) {
        if (!engine_of(r)->running) send_notices(r, p);
        note_debt(r, p);
    }
    peer_transmit(peer, r->now_ms);
    bool notices_move = p->notices.size && p->notices.size - p->notices_sent < notices;
    return has_more(r, p) || notices_move || peer->fault[0] ? 0 : wait_ms;
}

/* No client waits for an expiry or a relaxed write, so its sync would take up to a second, and the
 * replicas would get it no sooner. */
static int bound_lag(struct replication *r, int wait_ms) {
    struct log_progress log = store_log_progress(r->store);
    if (link_alone(&r->replicas) || log.committed_lsn >= log.written_lsn) {
        r->unsynced_since_ms = 0;
        return wait_ms;
    }
    if (!r->unsynced_since_ms) r->unsynced_since_ms = r->now_ms;
    if (r->now_ms - r->unsynced_since_ms >= UNSYNCED_MS) {
        store_request_sync(r->store);
        r->unsynced_since_ms = r->now_ms;
    }
    return MIN(wait_ms, UNSYNCED_MS);
}

int feed_flush(struct replication *r, int wait_ms) {
    wait_ms = bound_lag(r, wait_ms);
    FOR_EACH_REPLICA(p, r) {
        if (p->stage == FEED_AWAITING_CHECKPOINT && !p->redis && peer_is_sound(&p->peer))
            begin_copy(r, p);
        wait_ms = (p->redis ? redis_feed_send : feed)(r, p, wait_ms);
    }
    return wait_ms;
}

/* ---- Hearing ---- */

static void hear_ack(struct replication *r, struct replica *p, struct acknowledgement ack) {
    if (p->stage != FEED_STREAMING) return;
    if (ack.lsn > own_lsn(r)) {
        feed_refuse(r, p, "it has acknowledged what it was not sent");
        return;
    }
    if (ack.lsn > p->ack.lsn) p->owes_since_ms = 0;
    p->ack = ack;
    p->has_acked = true;
}

static void hear(struct replication *r, struct replica *p, const struct message *m) {
    if (m->kind == MESSAGE_ACK)
        hear_ack(r, p, m->ack);
    else if (m->kind == MESSAGE_QUESTION && p->stage == FEED_NEW && r->members)
        members_answer(r, &p->peer, m);
    else if (m->kind == MESSAGE_QUESTION)
        feed_refuse(r, p, "it has no replica-group");
    else if (m->kind == MESSAGE_FOLLOW && p->stage == FEED_NEW)
        hear_follow(r, p, m);
    else if (m->kind == MESSAGE_START && p->stage == FEED_OFFERED)
        hear_start(r, p, m);
    else if (m->kind == MESSAGE_PROMOTED)
        failover_hear_promoted(r, p);
    else
        feed_refuse(r, p, "the link is out of step");
}

static void hear_all(struct replication *r, struct replica *p) {
    struct message m;
    while (peer_take_message(&p->peer, &m)) hear(r, p, &m);
    if (p->stage == FEED_ASKED && peer_is_sound(&p->peer)) offer(r, p);
}

static void attend(struct replication *r, struct replica *p) {
    peer_receive(&p->peer, r->now_ms);
    if (engine_of(r)->running) return; /* What has come waits for the script. */
    (p->redis ? redis_feed_hear : hear_all)(r, p);
    if (p->stage == FEED_ASKED) p->peer.heard_ms = r->now_ms; /* It is waiting for this server. */
    if (r->now_ms - p->peer.heard_ms > 1000 * r->settings->timeout_s)
        peer_fail(&p->peer, "it is silent for repl-timeout");
    if (!p->redis && peer_unsent_bytes(&p->peer) > 2 * (size_t)MESSAGE_SIZE_MAX)
        peer_fail(&p->peer, "it reads nothing");
    review_wait(r, p);
    if (!p->peer.fault[0]) return;
    if (p->is_awaited)
        leave_behind(r, p, p->peer.fault);
    else if (p->stage == FEED_STREAMING)
        NOTICE(r, "Replica %s:%u is gone: %s", ENDPOINT_ARGS(p->address), p->peer.fault);
    remove_replica(r, p);
}

void feed_tick(struct replication *r) {
    FOR_EACH_REPLICA(p, r) attend(r, p);
}
