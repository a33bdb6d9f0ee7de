#include "server/core/metrics.h"

#include <inttypes.h>

#include "engine/upkeep/eviction.h"
#include "server/replication/places.h"

/* ---- The format. Every name gets the prefix cairn_. ---- */

static void put_heading(struct buffer *out, const char *type, const char *name, const char *help) {
    buffer_printf(out, "# HELP cairn_%s %s\n# TYPE cairn_%s %s\n", name, help, name, type);
}

static void put_counter(struct buffer *out, const char *name, uint64_t value, const char *help) {
    put_heading(out, "counter", name, help);
    buffer_printf(out, "cairn_%s %" PRIu64 "\n", name, value);
}

static void put_gauge(struct buffer *out, const char *name, uint64_t value, const char *help) {
    put_heading(out, "gauge", name, help);
    buffer_printf(out, "cairn_%s %" PRIu64 "\n", name, value);
}

static double seconds_of(int64_t us) {
    return (double)MAX(us, 0) / 1e6;
}

static void put_seconds(struct buffer *out, const char *name, int64_t ms, const char *help) {
    put_heading(out, "gauge", name, help);
    buffer_printf(out, "cairn_%s %.3f\n", name, seconds_of(1000 * ms));
}

static void put_histogram(struct buffer *out, const char *name, const struct histogram *h,
                          const char *help) {
    put_heading(out, "histogram", name, help);
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        count += h->counts[i];
        buffer_printf(out, "cairn_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                      seconds_of(histogram_bound_us(i)), count);
    }
    count += h->counts[HISTOGRAM_BOUNDS];
    buffer_printf(out, "cairn_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    buffer_printf(out, "cairn_%s_sum %.6f\ncairn_%s_count %" PRIu64 "\n", name,
                  seconds_of(h->sum_us), name, count);
}

/* ---- The figures ---- */

static void put_traffic(const struct server *s, struct buffer *out) {
    const struct server_stats *stats = &s->stats;
    put_gauge(out, "clients", s->connection_count, "Open connections.");
    put_gauge(out, "clients_limit", (uint64_t)s->settings->maxclients, "The setting maxclients.");
    put_counter(out, "connections_total", stats->connections, "Connections accepted.");
    put_counter(out, "rejected_connections_total", stats->rejected_connections,
                "Connections refused.");
    put_counter(out, "commands_total", s->engine->stats.commands, "Commands run.");
    put_counter(out, "error_replies_total", s->engine->stats.error_replies, "Error replies.");
    put_counter(out, "received_bytes_total", stats->input_bytes, "Bytes from clients.");
    put_counter(out, "sent_bytes_total", stats->output_bytes, "Bytes to clients.");
    put_gauge(out, "resident_bytes", process_resident_bytes(), "Memory of the process.");
}

static void put_data(const struct engine *engine, struct buffer *out) {
    const struct engine_stats *stats = &engine->stats;
    uint64_t keys = 0;
    for (int64_t i = 0; i < engine->settings.databases; i++) keys += engine->dbs[i]->entries.count;
    put_gauge(out, "keys", keys, "Keys in all databases.");
    put_gauge(out, "data_bytes", eviction_used_memory(engine), "Memory that counts for maxmemory.");
    put_gauge(out, "data_limit_bytes", (uint64_t)engine->settings.maxmemory,
              "The setting maxmemory; 0 is no limit.");
    put_gauge(out, "eviction_enabled", engine->settings.maxmemory_policy != EVICT_NOTHING,
              "1 unless maxmemory-policy is noeviction.");
    put_counter(out, "keyspace_hits_total", stats->keyspace_hits, "Reads that found their key.");
    put_counter(out, "keyspace_misses_total", stats->keyspace_misses, "Reads that did not.");
    put_counter(out, "expired_keys_total", stats->expired_keys, "Keys that have expired.");
    put_counter(out, "evicted_keys_total", stats->evicted_keys, "Keys evicted for maxmemory.");
}

static void put_log(const struct server *s, const struct store_info *info, int64_t now_us,
                    struct buffer *out) {
    struct histogram syncs = store_sync_durations(s->store);
    put_gauge(out, "log_enabled", info->logging != AOF_OFF, "1 with appendonly yes.");
    put_gauge(out, "lsn", info->lsn, "The last write.");
    put_gauge(out, "committed_lsn", store_commit_point(s->store).lsn, "The last committed write.");
    put_gauge(out, "synced_lsn", info->synced_lsn, "The last synced write.");
    put_counter(out, "log_written_bytes_total", info->log.written_bytes,
                "Bytes written to the log.");
    put_histogram(out, "sync_duration_seconds", &syncs, "How long each sync of the log took.");
    put_histogram(out, "commit_duration_seconds", &s->write_ages.commits,
                  "From the end of each round of writes until it was committed.");
    put_seconds(out, "uncommitted_age_seconds",
                write_ages_uncommitted_us(&s->write_ages, now_us) / 1000,
                "The age of the oldest write that is not committed.");
    put_gauge(out, "clients_awaiting_commit", s->held_count, "Clients whose replies are held.");
}

static void put_disk(const struct store_info *info, struct buffer *out) {
    put_heading(out, "gauge", "disk_state", "1 for the state that the disk is in.");
    for (enum space_state state = SPACE_AMPLE; state <= SPACE_LOST; state++)
        buffer_printf(out, "cairn_disk_state{state=\"%s\"} %d\n", space_state_name(state),
                      state == info->disk_state);
    put_counter(out, "refused_writes_total", info->refused_writes,
                "Writes refused because of the disk.");
}

static void put_checkpoints(const struct checkpoint_info *c, int64_t unix_ms, struct buffer *out) {
    put_seconds(out, "checkpoint_age_seconds", unix_ms - c->time_ms,
                "Since the last checkpoint, or without one since the start.");
    put_gauge(out, "checkpoint_unsaved_changes", c->changes_since, "Changes since then.");
    put_gauge(out, "checkpoint_size_bytes", c->size_bytes, "The size of the last checkpoint.");
    put_seconds(out, "checkpoint_duration_seconds", c->last_duration_ms, "How long the last took.");
    put_gauge(out, "checkpoint_running", c->running, "1 while one is being written.");
    put_gauge(out, "checkpoint_failing", c->failures_in_a_row > 0, "1 if the last try failed.");
    put_counter(out, "checkpoints_total", c->completed, "Checkpoints completed.");
    put_counter(out, "checkpoint_failures_total", c->failed, "Checkpoints that failed.");
}

static void put_history(const struct server *s, const struct history_info *h, int64_t unix_ms,
                        struct buffer *out) {
    put_seconds(out, "history_reach_seconds", unix_ms - h->oldest_ms,
                "How far back the data can be rebuilt.");
    put_seconds(out, "history_keep_seconds", store_settings(s->store)->history_keep_ms.value,
                "The setting history-keep.");
    put_gauge(out, "history_oldest_lsn", h->oldest_lsn, "The same as an LSN; 0 is the beginning.");
    put_gauge(out, "history_bytes", h->log_bytes + h->base_bytes,
              "The log and all checkpoints but the newest.");
}

/* An endpoint has no byte that a label would need escaped. */
static void put_replica_label(struct buffer *out, const char *name, const struct endpoint *e) {
    buffer_printf(out, "cairn_%s{replica=\"%s:%u\"} ", name, e->host, e->port);
}

static void put_replication(const struct server *s, uint64_t lsn, int64_t now_us,
                            struct buffer *out) {
    struct buffer list = {0};
    replication_list_replicas(s->replication, &list);
    const struct replica_place *replicas = ARRAY_ITEMS(&list, struct replica_place);
    size_t count = ARRAY_COUNT(&list, struct replica_place);
    bool is_replica = replication_primary(s->replication) != NULL;
    put_gauge(out, "is_replica", is_replica, "1 on a replica, 0 on a primary.");
    if (is_replica)
        put_gauge(out, "primary_link_up", replication_follows_primary(s->replication),
                  "1 while a replica is following its primary's writes.");
    put_gauge(out, "replicas", count, "Connected replicas.");
    put_heading(out, "gauge", "replica_lag_writes", "Writes that a replica has not acknowledged.");
    for (size_t i = 0; i < count; i++) {
        put_replica_label(out, "replica_lag_writes", &replicas[i].address);
        buffer_printf(out, "%" PRIu64 "\n", lsn - MIN(replicas[i].lsn, lsn));
    }
    put_heading(out, "gauge", "replica_lag_seconds", "The age of the oldest of those.");
    for (size_t i = 0; i < count; i++) {
        put_replica_label(out, "replica_lag_seconds", &replicas[i].address);
        buffer_printf(out, "%.3f\n",
                      seconds_of(write_ages_lag_us(&s->write_ages, replicas[i].lsn, now_us)));
    }
    buffer_free(&list);
}

void metrics_write(struct server *s, struct buffer *out) {
    int64_t now_us = clock_steady_us(s->platform.clock), unix_ms = clock_wall_ms(s->platform.clock);
    put_heading(out, "gauge", "build_info", "The version, as a label.");
    buffer_printf(out, "cairn_build_info{version=\"%s\"} 1\n", CAIRN_VERSION);
    put_seconds(out, "uptime_seconds", now_us / 1000 - s->started_ms, "Since the start.");
    put_gauge(out, "loading", s->loading != NULL, "1 while the data loads.");
    put_traffic(s, out);
    if (s->loading) return; /* The store is an empty stand-in. */

    struct store_info info = store_info(s->store);
    put_data(s->engine, out);
    put_log(s, &info, now_us, out);
    put_disk(&info, out);
    put_checkpoints(&info.checkpoint, unix_ms, out);
    put_history(s, &info.history, unix_ms, out);
    put_replication(s, info.lsn, now_us, out);
}
