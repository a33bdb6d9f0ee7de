/* INFO's fields and ROLE's reply, as Redis has them. An offset is an LSN, but on the replica of a
 * Redis, where it and the id are that server's. */
#include "server/replication/state.h"

#include <inttypes.h>

#include "base/integer.h"
#include "server/io/info_line.h"

static struct redis_position place_in_redis(const struct replication *r) {
    bool follows_redis = r->store && r->upstream.redis.has_met;
    return follows_redis ? redis_position_of(engine_of(r)) : (struct redis_position){0};
}

static uint64_t offset_of(const struct replication *r) {
    if (r->upstream.redis.has_met) return place_in_redis(r).offset;
    return r->store ? own_lsn(r) : 0;
}

static bool is_listed(const struct replica *p) {
    return p->stage != FEED_NEW && peer_is_sound(&p->peer);
}

static size_t count_listed(const struct replication *r) {
    size_t count = 0;
    FOR_EACH_REPLICA(p, r) count += is_listed(p);
    return count;
}

static bool link_is_up(const struct replication *r) {
    return upstream_is_up(r) && (!r->members || r->members->phase == GROUP_FOLLOWING);
}

/* One that has never had its primary's data would make an empty primary. */
static int64_t priority_of(const struct replication *r) {
    if (!r->store || r->upstream.redis.was_stuck) return 0;
    if (r->members) return r->members->promise.has_state ? r->settings->priority : 0;
    bool has_been_up = link_is_up(r) || r->upstream.down_since_ms;
    bool has_data = own_lsn(r) > 0 || (has_been_up && r->upstream.offered_lsn == 0);
    return has_data ? r->settings->priority : 0;
}

/* Sentinel reads no priority from a primary, so it might choose a member that has no state yet. */
static bool passes_for_replica(const struct replication *r) {
    return is_replica(r) || (r->members && !r->members->promise.has_state);
}

static const char *primary_host(const struct replication *r) {
    return is_replica(r) ? r->primary.host : "?";
}

static void put_link(const struct replication *r, int64_t now_ms, struct buffer *out) {
    const struct upstream *u = &r->upstream;
    bool is_up = link_is_up(r), is_copying = u->stage == UPSTREAM_COPYING;
    info_text(out, "master_host", primary_host(r));
    info_integer(out, "master_port", r->primary.port);
    info_text(out, "master_link_status", is_up ? "up" : "down");
    info_integer(out, "master_last_io_seconds_ago",
                 is_up ? (now_ms - u->dialer.peer.heard_ms) / 1000 : -1);
    info_integer(out, "master_sync_in_progress", is_copying || u->wants_replacement);
    info_integer(out, "slave_read_repl_offset", (int64_t)offset_of(r));
    info_integer(out, "slave_repl_offset", (int64_t)offset_of(r));
    if (is_copying) {
        info_integer(out, "master_sync_total_bytes", (int64_t)u->incoming_bytes);
        info_integer(out, "master_sync_read_bytes", (int64_t)u->received_bytes);
        info_integer(out, "master_sync_left_bytes",
                     (int64_t)(u->incoming_bytes - u->received_bytes));
    }
    /* Sentinel passes over a replica that has been cut off for long, but any member is safe. */
    if (!is_up)
        info_integer(out, "master_link_down_since_seconds",
                     u->down_since_ms && !r->members ? (now_ms - u->down_since_ms) / 1000 : -1);
    info_integer(out, "slave_priority", priority_of(r));
    info_integer(out, "slave_read_only", 1);
    info_integer(out, "replica_announced", r->settings->is_announced);
    if (u->trouble[0]) info_text(out, "cairn_link_error", u->trouble);
}

static void put_replicas(const struct replication *r, int64_t now_ms, struct buffer *out) {
    size_t index = 0, awaited = 0;
    info_integer(out, "connected_slaves", (int64_t)count_listed(r));
    if (r->settings->min_replicas && r->settings->min_replicas_max_lag_s)
        info_integer(
            out, "min_slaves_good_slaves",
            (int64_t)feed_count_heard(r, 1000 * r->settings->min_replicas_max_lag_s + 999));
    FOR_EACH_REPLICA(p, r) {
        if (!is_listed(p)) continue;
        const char *state = p->stage == FEED_STREAMING ? "online"
                            : p->stage >= FEED_COPYING ? "send_bulk"
                                                       : "wait_bgsave";
        buffer_printf(out, "slave%zu:ip=%s,port=%u,state=%s,offset=%" PRIu64 ",lag=%" PRId64 "\r\n",
                      index++, ENDPOINT_ARGS(p->address), state, p->ack.lsn,
                      (now_ms - p->peer.heard_ms) / 1000);
        awaited += p->is_awaited;
    }
    info_integer(out, "cairn_awaited_replicas", (int64_t)awaited);
    info_integer(out, "cairn_replicas_left_behind", (int64_t)r->stats.left_behind);
    info_integer(out, "cairn_redis_replica_halts", (int64_t)r->stats.redis_halts);
}

static const char *group_state(const struct members *m) {
    if (m->group.self == NOBODY) return "finding-itself";
    if (m->phase == GROUP_LEADING && m->is_established) return m->is_forced ? "forced" : "leading";
    if (m->phase != GROUP_FOLLOWING || m->group.nominated_ms) return "nominated";
    return m->promise.has_state ? "following" : "joining";
}

void replication_write_info(const struct replication *r, struct buffer *out) {
    static const char *const failover_states[] = {"no-failover", "waiting-for-sync",
                                                  "failover-in-progress"};
    int64_t now_ms = clock_steady_ms(r->host.platform->clock);
    const struct terms *terms = r->store ? &store_role(r->store)->terms : NULL;
    struct term term = terms ? terms_last(terms) : (struct term){0};
    info_text(out, "role", passes_for_replica(r) ? "slave" : "master");
    if (passes_for_replica(r)) put_link(r, now_ms, out);
    put_replicas(r, now_ms, out);
    info_text(out, "master_failover_state", failover_states[r->failover.stage]);
    struct redis_position place = place_in_redis(r);
    if (place.id[0])
        info_text(out, "master_replid", place.id);
    else
        buffer_printf(out, "master_replid:%016" PRIx64 "%016" PRIx64 "%08" PRIx32 "\r\n",
                      terms ? terms->lineage : 0, term.id, (uint32_t)term.number);
    buffer_printf(out, "master_replid2:%040d\r\n", 0);
    info_integer(out, "master_repl_offset", (int64_t)offset_of(r));
    info_integer(out, "second_repl_offset", -1);
    info_integer(out, "cairn_term", (int64_t)term.number);
    if (r->members) info_text(out, "cairn_group_state", group_state(r->members));
}

void replication_write_stats(const struct replication *r, struct buffer *out) {
    info_integer(out, "sync_full", (int64_t)r->stats.full_syncs);
    info_integer(out, "sync_partial_ok", (int64_t)r->stats.resumed);
    info_integer(out, "sync_partial_err", (int64_t)r->stats.not_resumed);
    info_count(out, "total_net_repl_input_bytes", r->stats.traffic.received);
    info_count(out, "total_net_repl_output_bytes", r->stats.traffic.sent);
}

void replication_reset_stats(struct replication *r) {
    r->stats = (struct replication_stats){0};
}

size_t replication_buffer_bytes(const struct replication *r) {
    size_t bytes = 0;
    FOR_EACH_REPLICA(p, r) {
        bytes += p->peer.input.capacity + p->peer.output.capacity + p->notices.capacity;
    }
    return bytes;
}

static const char *link_state(const struct replication *r) {
    const struct upstream *u = &r->upstream;
    if (link_is_up(r)) return "connected";
    if (u->stage == UPSTREAM_STARTING || u->stage == UPSTREAM_COPYING) return "sync";
    return u->dialer.stage == DIAL_WAITING ? "connect" : "handshake";
}

void replication_reply_role(const struct replication *r, struct reply *reply) {
    struct integer_text digits;
    bool is_slave = passes_for_replica(r);
    reply_array(reply, is_slave ? 5 : 3);
    reply_text(reply, is_slave ? "slave" : "master");
    if (is_slave) {
        reply_text(reply, primary_host(r));
        reply_integer(reply, r->primary.port);
        reply_text(reply, link_state(r));
        reply_integer(reply, link_is_up(r) ? (int64_t)offset_of(r) : -1);
        return;
    }
    reply_integer(reply, (int64_t)offset_of(r));
    reply_array(reply, replication_count_holders(r, 0, false));
    FOR_EACH_REPLICA(p, r) {
        if (!p->has_acked) continue;
        reply_array(reply, 3);
        reply_text(reply, p->address.host);
        reply_bulk(reply, integer_text(&digits, p->address.port));
        reply_bulk(reply, integer_text(&digits, (int64_t)p->ack.lsn));
    }
}
