/* INFO. A field has Redis's name where it means the same; those that cairn has no true figure for
 * are left out, and cairn's own start with "cairn_". */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "engine/client/blocking.h"
#include "engine/client/pubsub.h"
#include "engine/client/tracking.h"
#include "engine/client/watch.h"
#include "engine/keyspace/db.h"
#include "engine/keyspace/disposal.h"
#include "engine/script/libraries.h"
#include "engine/script/scripts.h"
#include "engine/struct/packed_string.h"
#include "engine/upkeep/eviction.h"
#include "engine/upkeep/sweep.h"
#include "server/commands/families.h"
#include "server/commands/info_sections.h"
#include "server/core/client_memory.h"
#include "server/core/loading.h"
#include "server/io/info_line.h"

enum {
    ACTIVE_MS = 512, /* since a client last sent or received */
    SUBEXPIRY_SAMPLE = 1024,
};

static void put_ratio(struct buffer *out, const char *name, double part, double whole) {
    buffer_printf(out, "%s:%.2f\r\n", name, whole > 0 ? part / whole : 0);
}

/* The figure, and NAME_human after it. */
static void put_memory(struct buffer *out, const char *name, uint64_t bytes) {
    const char *unit = "BKMGTPE";
    double scaled = (double)bytes;
    for (; scaled >= 1024; unit++) scaled /= 1024;
    info_count(out, name, bytes);
    buffer_printf(out, "%s_human:%.*f%c\r\n", name, *unit == 'B' ? 0 : 2, scaled, *unit);
}

static void put_setting(struct server *s, struct buffer *out, const char *name,
                        const char *setting) {
    struct buffer value = {0};
    config_format(config_find(server_config(s), slice_of(setting)), &value);
    info_text(out, name, buffer_string(&value));
    buffer_free(&value);
}

static void server_section(struct server *s, struct buffer *out) {
    struct utsname system;
    char executable[PATH_MAX];
    uname(&system);
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    int64_t uptime_s = (s->now_ms - s->started_ms) / 1000;

    info_text(out, "redis_version", REDIS_VERSION);
    info_text(out, "cairn_version", CAIRN_VERSION);
    info_text(out, "redis_mode", "standalone");
    buffer_printf(out, "os:%s %s %s\r\n", system.sysname, system.release, system.machine);
    info_count(out, "arch_bits", CHAR_BIT * sizeof(void *));
    info_text(out, "multiplexing_api", "epoll");
    buffer_printf(out, "gcc_version:%d.%d.%d\r\n", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
    info_integer(out, "process_id", getpid());
    info_text(out, "process_supervised", s->process.supervised ? "systemd" : "no");
    info_text(out, "run_id", s->run_id);
    info_integer(out, "tcp_port", s->settings->port ? s->settings->port : s->settings->tls.port);
    info_integer(out, "server_time_usec", s->engine->clock_us);
    info_integer(out, "uptime_in_seconds", uptime_s);
    info_integer(out, "uptime_in_days", uptime_s / (24 * 60 * 60));
    info_count(out, "hz", 1000 / SWEEP_PERIOD_MS);
    info_count(out, "configured_hz", 1000 / SWEEP_PERIOD_MS);
    info_integer(out, "lru_clock", lru_clock_at(s->engine->now_ms));
    info_text(out, "executable", realpath(started_as, executable) ? executable : started_as);
    info_text(out, "config_file", s->config->path ? s->config->path : "");
    info_count(out, "io_threads_active", 0);
}

static void clients_section(struct server *s, struct buffer *out) {
    size_t active = 0;
    size_t blocked = 0, subscribed = 0, watching = 0, held = 0, most_input = 0, most_output = 0;
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        active += s->now_ms - c->active_ms < ACTIVE_MS;
        blocked += connection_is_blocked(c);
        subscribed += client_is_subscribed(&c->client);
        watching += !link_alone(&c->client.transaction.watches);
        held += !link_alone(&c->held);
        most_input = MAX(most_input, c->input.capacity);
        most_output = MAX(most_output, reply_memory(&c->client.reply));
    }
    info_count(out, "connected_clients", s->connection_count);
    info_count(out, "cluster_connections", 0);
    info_integer(out, "maxclients", s->settings->maxclients);
    info_count(out, "client_recent_max_input_buffer", most_input);
    info_count(out, "client_recent_max_output_buffer", most_output);
    info_count(out, "blocked_clients", blocked);
    info_count(out, "tracking_clients", tracking_totals(s->engine).clients);
    info_count(out, "pubsub_clients", subscribed);
    info_count(out, "watching_clients", watching);
    struct blocking_totals blocking = blocking_totals(s->engine->blocking);
    info_count(out, "clients_in_timeout_table", blocking.timeouts);
    info_count(out, "active_clients", active);
    info_count(out, "total_watched_keys", watches_key_count(s->engine->watches));
    info_count(out, "total_blocking_keys", blocking.keys);
    info_count(out, "total_blocking_keys_on_nokey", blocking.keys_woken_by_delete);
    info_count(out, "cairn_clients_waiting_for_disk", held);
}

static void memory_section(struct server *s, struct buffer *out) {
    struct mem_stats heap = mem_stats();
    size_t data = eviction_used_memory(s->engine), used = server_note_memory(s, heap);
    size_t resident = process_resident_bytes(), clients = 0;
    FOR_EACH_CONNECTION(c, &s->connections, all) clients += client_memory_of(c);

    put_memory(out, "used_memory", used);
    put_memory(out, "used_memory_rss", resident);
    put_memory(out, "used_memory_peak", s->stats.peak_memory);
    info_integer(out, "used_memory_peak_time", s->stats.peak_memory_time_s);
    buffer_printf(out, "used_memory_peak_perc:%.2f%%\r\n",
                  100 * (double)used / (double)s->stats.peak_memory);
    info_count(out, "used_memory_overhead", used - data);
    info_count(out, "used_memory_startup", s->startup_memory);
    info_count(out, "used_memory_dataset", data);
    buffer_printf(out, "used_memory_dataset_perc:%.2f%%\r\n", 100 * (double)data / (double)used);
    size_t eval_bytes = scripts_memory(s->engine->scripts);
    struct libraries_usage libraries = libraries_usage(s->engine->libraries);
    put_memory(out, "used_memory_lua", eval_bytes);
    info_count(out, "used_memory_vm_eval", eval_bytes);
    info_count(out, "number_of_cached_scripts", scripts_count(s->engine->scripts));
    info_count(out, "number_of_functions", libraries.function_count);
    info_count(out, "number_of_libraries", libraries.library_count);
    info_count(out, "used_memory_vm_functions", libraries.interpreter_bytes);
    put_memory(out, "used_memory_vm_total", eval_bytes + libraries.interpreter_bytes);
    info_count(out, "used_memory_functions", libraries.code_bytes);
    put_memory(out, "used_memory_scripts", libraries.code_bytes);
    info_count(out, "allocator_allocated", heap.allocated);
    info_count(out, "allocator_active", heap.active);
    info_count(out, "allocator_resident", heap.resident);
    put_memory(out, "total_system_memory", s->client_memory.machine_bytes);
    put_memory(out, "maxmemory", (uint64_t)s->engine->settings.maxmemory);
    put_setting(s, out, "maxmemory_policy", "maxmemory-policy");
    put_ratio(out, "allocator_frag_ratio", (double)heap.active, (double)heap.allocated);
    info_integer(out, "allocator_frag_bytes", (int64_t)(heap.active - heap.allocated));
    put_ratio(out, "allocator_rss_ratio", (double)heap.resident, (double)heap.active);
    info_integer(out, "allocator_rss_bytes", (int64_t)(heap.resident - heap.active));
    put_ratio(out, "rss_overhead_ratio", (double)resident, (double)heap.resident);
    info_integer(out, "rss_overhead_bytes", (int64_t)(resident - heap.resident));
    put_ratio(out, "mem_fragmentation_ratio", (double)resident, (double)used);
    info_integer(out, "mem_fragmentation_bytes", (int64_t)(resident - used));
    info_count(out, "mem_not_counted_for_evict", used - data);
    info_count(out, "mem_clients_slaves", replication_buffer_bytes(s->replication));
    info_count(out, "mem_clients_normal", clients);
    info_count(out, "mem_aof_buffer", s->engine->effects.bytes.capacity);
    struct slice allocator = mem_allocator_name();
    buffer_printf(out, "mem_allocator:%.*s\r\n", SLICE_ARGS(allocator));
    struct packed_totals packed = packed_string_totals();
    info_count(out, "cairn_packed_strings", packed.count);
    info_count(out, "cairn_packed_bytes", packed.packed_bytes);
    info_count(out, "cairn_packed_plain_bytes", packed.plain_bytes);
    info_count(out, "lazyfree_pending_objects", disposal_pending_values(s->engine->disposal));
    info_count(out, "lazyfreed_objects", s->engine->stats.disposed_values);
}

/* Every checkpoint is an AOF rewrite, and some are saves too. One that is asked for starts on the
 * next turn, and counts as under way from the reply on, as it does in Redis. */
static void put_redis_persistence(const struct store_info *info, struct buffer *out) {
    const struct checkpoint_info *c = &info->checkpoint;
    const struct save_info *save = &info->save;
    const char *status = c->failures_in_a_row ? "err" : "ok";
    int64_t last_s = c->last_duration_ms < 0 ? -1 : c->last_duration_ms / 1000;
    int64_t current_s = c->running ? c->running_ms / 1000 : -1;
    put_ratio(out, "current_fork_perc", c->running ? 100 * (double)c->keys_done : 0,
              (double)c->keys_total);
    info_count(out, "current_save_keys_processed", c->running ? c->keys_done : 0);
    info_count(out, "current_save_keys_total", c->running ? c->keys_total : 0);
    info_count(out, "rdb_changes_since_last_save", save->changes_since);
    info_count(out, "rdb_bgsave_in_progress", save->running || save->scheduled);
    info_integer(out, "rdb_last_save_time", save->time_ms / 1000);
    info_text(out, "rdb_last_bgsave_status", save->failures_in_a_row ? "err" : "ok");
    info_integer(out, "rdb_last_bgsave_time_sec",
                 save->last_duration_ms < 0 ? -1 : save->last_duration_ms / 1000);
    info_integer(out, "rdb_current_bgsave_time_sec", save->running ? save->running_ms / 1000 : -1);
    info_count(out, "rdb_saves", save->completed);
    info_count(out, "rdb_saves_consecutive_failures", save->failures_in_a_row);
    info_count(out, "rdb_last_load_keys_loaded", info->recovery.checkpoint_keys);
    info_count(out, "aof_enabled", info->logging != AOF_OFF);
    info_count(out, "aof_rewrite_in_progress", c->running || c->scheduled);
    info_count(out, "aof_rewrite_scheduled", c->running && c->scheduled);
    info_integer(out, "aof_last_rewrite_time_sec", last_s);
    info_integer(out, "aof_current_rewrite_time_sec", current_s);
    info_text(out, "aof_last_bgrewrite_status", status);
    info_count(out, "aof_rewrites", c->completed);
    info_count(out, "aof_rewrites_consecutive_failures", c->failures_in_a_row);
    info_text(out, "aof_last_write_status", info->disk_full ? "err" : "ok");
    info_count(out, "aof_current_size", c->size_bytes + info->log_bytes);
    info_count(out, "aof_base_size", c->size_bytes);
    info_count(out, "aof_buffer_length", info->pending_bytes);
    info_count(out, "aof_pending_bio_fsync", info->log.sync_pending);
    info_count(out, "aof_delayed_fsync", info->log.lag_stalls);
}

static void put_loading(const struct server *s, struct buffer *out) {
    info_count(out, "loading", s->loading != NULL);
    info_count(out, "async_loading", 0);
    if (!s->loading) return;
    struct progress progress = loading_progress(s->loading);
    int64_t elapsed_ms = s->now_ms - s->started_ms;
    double done = (double)progress.done_bytes, total = (double)progress.total_bytes;
    info_integer(out, "loading_start_time", (s->engine->clock_us / 1000 - elapsed_ms) / 1000);
    info_count(out, "loading_total_bytes", progress.total_bytes);
    info_count(out, "loading_loaded_bytes", progress.done_bytes);
    put_ratio(out, "loading_loaded_perc", 100 * done, total);
    info_integer(out, "loading_eta_seconds",
                 done > 0 ? (int64_t)((double)elapsed_ms / 1e3 * (total - done) / done) : 1);
    info_text(out, "cairn_loading_step", progress.activity);
}

static void put_history(const struct history_info *history, int64_t now_ms, struct buffer *out) {
    info_count(out, "cairn_history_oldest_lsn", history->oldest_lsn);
    info_integer(out, "cairn_history_oldest_time", history->oldest_ms / 1000);
    info_integer(out, "cairn_history_seconds", MAX(now_ms - history->oldest_ms, 0) / 1000);
    info_count(out, "cairn_history_log_bytes", history->log_bytes);
    info_count(out, "cairn_history_checkpoints", history->base_count);
    info_count(out, "cairn_history_checkpoint_bytes", history->base_bytes);
    info_count(out, "cairn_history_older_flushes", history->flushes_apart);
}

static void persistence_section(struct server *s, struct buffer *out) {
    struct store_info info = store_info(s->store);
    const struct checkpoint_info *c = &info.checkpoint;
    put_loading(s, out);
    put_redis_persistence(&info, out);
    info_count(out, "cairn_lsn", info.lsn);
    info_count(out, "cairn_released_lsn", info.committed_lsn);
    info_count(out, "cairn_synced_lsn", info.synced_lsn);
    info_count(out, "cairn_log_frames", info.log.frames);
    info_count(out, "cairn_log_syncs", info.log.syncs);
    info_count(out, "cairn_log_payload_bytes", info.log.payload_bytes);
    info_count(out, "cairn_log_written_bytes", info.log.written_bytes);
    info_count(out, "cairn_disk_full", info.disk_full);
    info_text(out, "cairn_disk_state", space_state_name(info.disk_state));
    info_count(out, "cairn_refused_writes", info.refused_writes);
    info_count(out, "cairn_checkpoint_lsn", c->lsn);
    info_integer(out, "cairn_checkpoint_age_sec",
                 c->exists ? MAX(s->engine->clock_us / 1000 - c->time_ms, 0) / 1000 : -1);
    info_integer(out, "cairn_checkpoint_duration_ms", c->last_duration_ms);
    info_count(out, "cairn_checkpoint_failures", c->failed);
    info_text(out, "cairn_checkpoint_last_error", c->last_error);
    put_history(&info.history, s->engine->clock_us / 1000, out);
    info_integer(out, "cairn_recovery_ms", info.recovery.total_us / 1000);
    info_count(out, "cairn_recovery_keys", info.recovery.keys);
    info_count(out, "cairn_recovery_replayed_lsns", info.recovery.replayed_lsns);
    info_count(out, "cairn_recovery_torn_bytes", info.recovery.torn_bytes);
    info_count(out, "cairn_recovery_bad_checkpoints", info.recovery.bad_checkpoints);
}

static void put_rates(const struct server *s, struct buffer *out) {
    const struct server_stats *stats = &s->stats;
    size_t oldest = stats->sample_count < RATE_SAMPLES ? 0 : stats->sample_count % RATE_SAMPLES;
    const struct rate_sample *then = &stats->samples[oldest];
    double seconds = stats->sample_count ? (double)(s->now_ms - then->time_ms) / 1e3 : 0;
    double commands = (double)(s->engine->stats.commands - then->commands);
    info_count(out, "instantaneous_ops_per_sec", seconds > 0 ? (uint64_t)(commands / seconds) : 0);
    put_ratio(out, "instantaneous_input_kbps",
              (double)(stats->input_bytes - then->input_bytes) / KIB, seconds);
    put_ratio(out, "instantaneous_output_kbps",
              (double)(stats->output_bytes - then->output_bytes) / KIB, seconds);
    uint64_t turns = stats->turns - then->turns;
    info_count(out, "instantaneous_eventloop_cycles_per_sec",
               seconds > 0 ? (uint64_t)((double)turns / seconds) : 0);
    info_count(out, "instantaneous_eventloop_duration_usec",
               (stats->turn_ns - then->turn_ns) / MAX(turns, 1) / 1000);
}

static void stats_section(struct server *s, struct buffer *out) {
    const struct server_stats *stats = &s->stats;
    const struct engine_stats *engine = &s->engine->stats;
    const struct pubsub *pubsub = s->engine->pubsub;
    info_count(out, "total_connections_received", stats->connections);
    info_count(out, "total_commands_processed", engine->commands);
    info_count(out, "total_net_input_bytes", stats->input_bytes);
    info_count(out, "total_net_output_bytes", stats->output_bytes);
    put_rates(s, out);
    info_count(out, "rejected_connections", stats->rejected_connections);
    info_count(out, "expired_keys", engine->expired_keys);
    info_count(out, "expired_keys_active", engine->swept_keys);
    info_count(out, "expired_subkeys", engine->expired_fields);
    info_count(out, "expired_subkeys_active", engine->swept_fields);
    info_count(out, "expire_cycle_cpu_milliseconds", stats->expiry_ns / 1000000);
    info_count(out, "evicted_keys", engine->evicted_keys);
    info_count(out, "cairn_string_packs", engine->packed_strings);
    info_count(out, "cairn_string_unpacks", engine->unpacked_strings);
    info_count(out, "cairn_incompressible_strings", engine->incompressible_strings);
    info_count(out, "evicted_clients", stats->evicted_clients);
    info_count(out, "evicted_scripts", engine->evicted_scripts);
    info_count(out, "keyspace_hits", engine->keyspace_hits);
    info_count(out, "keyspace_misses", engine->keyspace_misses);
    info_count(out, "pubsub_channels", pubsub_name_count(pubsub, SUBSCRIBE_CHANNEL));
    info_count(out, "pubsub_patterns", pubsub_name_count(pubsub, SUBSCRIBE_PATTERN));
    info_count(out, "pubsubshard_channels", pubsub_name_count(pubsub, SUBSCRIBE_SHARD));
    info_count(out, "latest_fork_usec", 0);
    info_count(out, "total_forks", 0);
    info_count(out, "migrate_cached_sockets", s->migrate_channels.count);
    struct tracking_totals tracking = tracking_totals(s->engine);
    info_count(out, "tracking_total_keys", tracking.keys);
    info_count(out, "tracking_total_items", tracking.items);
    info_count(out, "tracking_total_prefixes", tracking.prefixes);
    info_count(out, "total_error_replies", engine->error_replies);
    replication_write_stats(s->replication, out);
    info_count(out, "total_reads_processed", stats->reads);
    info_count(out, "total_writes_processed", stats->writes);
    info_count(out, "client_query_buffer_limit_disconnections", stats->query_limit_closes);
    info_count(out, "client_output_buffer_limit_disconnections", stats->output_limit_closes);
    info_count(out, "eventloop_cycles", stats->turns);
    info_count(out, "eventloop_duration_sum", stats->turn_ns / 1000);
    info_count(out, "eventloop_duration_cmd_sum", stats->command_ns / 1000);
    info_count(out, "total_client_processing_events", stats->visits);
    info_count(out, "avg_pipeline_length_sum", stats->pipelined);
    info_count(out, "avg_pipeline_length_cnt", stats->pipelines);
    put_ratio(out, "avg_pipeline_length", (double)stats->pipelined, (double)stats->pipelines);
    info_count(out, "slowlog_commands_count", stats->slow.count);
    put_ratio(out, "slowlog_commands_time_ms_max", (double)stats->slow.max_ns, 1e6);
    put_ratio(out, "slowlog_commands_time_ms_sum", (double)stats->slow.sum_ns, 1e6);
    info_count(out, "acl_access_denied_auth", s->denials.totals[DENIED_AUTH]);
    info_count(out, "acl_access_denied_cmd", s->denials.totals[DENIED_COMMAND]);
    info_count(out, "acl_access_denied_key", s->denials.totals[DENIED_KEY]);
    info_count(out, "acl_access_denied_channel", s->denials.totals[DENIED_CHANNEL]);
    info_count(out, "acl_access_denied_tls_cert", s->denials.totals[DENIED_TLS_CERTIFICATE]);
}

static void replication_section(struct server *s, struct buffer *out) {
    replication_write_info(s->replication, out);
}

static void put_cpu(struct buffer *out, int whose, const char *suffix) {
    struct rusage usage;
    getrusage(whose, &usage);
    buffer_printf(out, "used_cpu_sys%s:%ld.%06ld\r\nused_cpu_user%s:%ld.%06ld\r\n", suffix,
                  usage.ru_stime.tv_sec, usage.ru_stime.tv_usec, suffix, usage.ru_utime.tv_sec,
                  usage.ru_utime.tv_usec);
}

static void cpu_section(struct server *s, struct buffer *out) {
    (void)s;
    put_cpu(out, RUSAGE_SELF, "");
    put_cpu(out, RUSAGE_CHILDREN, "_children");
    put_cpu(out, RUSAGE_THREAD, "_main_thread");
}

static void errorstats_section(struct server *s, struct buffer *out) {
    size_t count = s->engine->stats.error_code_count;
    const struct error_count *errors = s->engine->stats.errors;
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, SLICE("errorstat_"));
        /* A script chooses its own codes, which must not break the line's syntax. */
        for (const char *c = errors[i].code; *c; c++)
            buffer_append_u8(out, *c <= ' ' || strchr("#:,=", *c) ? '_' : (uint8_t)*c);
        buffer_printf(out, ":count=%" PRIu64 "\r\n", errors[i].count);
    }
}

static void cluster_section(struct server *s, struct buffer *out) {
    (void)s;
    info_count(out, "cluster_enabled", 0);
}

/* Counts them among the first keys in hash order, and scales that up. */
static size_t estimate_hashes_with_deadlines(const struct db *db) {
    size_t seen = 0, found = 0;
    struct table_iterator it = {0};
    for (const struct entry *e; seen < SUBEXPIRY_SAMPLE && (e = table_next(&db->entries, &it));
         seen++) {
        struct value value = entry_value(e);
        found += value_has_timed_parts(&value);
    }
    return found * db->entries.count / MAX(seen, 1);
}

static void keyspace_section(struct server *s, struct buffer *out) {
    for (int64_t i = 0; i < s->engine->settings.databases; i++) {
        const struct db *db = s->engine->dbs[i];
        if (db->entries.count)
            buffer_printf(
                out, "db%" PRId64 ":keys=%zu,expires=%zu,avg_ttl=%" PRId64 ",subexpiry=%zu\r\n", i,
                db->entries.count, db->deadline_count, db_average_ttl_ms(db, s->engine->now_ms),
                estimate_hashes_with_deadlines(db));
    }
}

static const struct section {
    const char *name, *title;
    void (*write)(struct server *s, struct buffer *out);
    enum { BY_DEFAULT, WITH_ALL, BY_NAME } when;
} sections[] = {
    {"server", "Server", server_section, BY_DEFAULT},
    {"clients", "Clients", clients_section, BY_DEFAULT},
    {"memory", "Memory", memory_section, BY_DEFAULT},
    {"persistence", "Persistence", persistence_section, BY_DEFAULT},
    {"stats", "Stats", stats_section, BY_DEFAULT},
    {"replication", "Replication", replication_section, BY_DEFAULT},
    {"cpu", "CPU", cpu_section, BY_DEFAULT},
    {"hotkeys", "Hotkeys", hotkeys_section, BY_DEFAULT},
    {"commandstats", "Commandstats", commandstats_section, WITH_ALL},
    {"errorstats", "Errorstats", errorstats_section, BY_DEFAULT},
    {"latencystats", "Latencystats", latencystats_section, WITH_ALL},
    {"cluster", "Cluster", cluster_section, BY_DEFAULT},
    {"keyspace", "Keyspace", keyspace_section, BY_DEFAULT},
    {"keysizes", "Keysizes", keysizes_section, BY_NAME},
};

static bool is_wanted(const struct call *call, const struct section *section) {
    for (size_t i = 1; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool is_all = slice_is(word, "all") || slice_is(word, "everything");
        if (slice_is(word, section->name) || (is_all && section->when != BY_NAME) ||
            (section->when == BY_DEFAULT && slice_is(word, "default")))
            return true;
    }
    return call->argc == 1 && section->when == BY_DEFAULT;
}

static enum status cmd_info(struct call *call) {
    struct buffer text = {0};
    for (const struct section *section = sections; section < sections + COUNT_OF(sections);
         section++) {
        if (!is_wanted(call, section)) continue;
        buffer_printf(&text, "%s# %s\r\n", text.size ? "\r\n" : "", section->title);
        section->write(call_server(call), &text);
    }
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
    return STATUS_OK;
}

/* clang-format off */
const struct command info_commands[] = {
    {.name = "info", .run = cmd_info, .arity = -1, .flags = CMD_SHOWS_NO_DATA | CMD_ANY_TIME,
     .categories = CATEGORY_DANGEROUS, .syntax = "[section]...",
     .summary = "Gives the server's state and counters.",
     .difference = "Fields about Redis's internals are left out, and cairn's own start with "
                   "`cairn_`. `keysizes` goes through every key, so it is given only when named. "
                   "`subexpiry` is estimated in a database of over 1,024 keys. "
                   "A SORT or XAUTOCLAIM that fails counts fewer hits and misses."},
    {0},
};
/* clang-format on */
