#include "server/core/server.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/cli/cli.h"
#include "base/cli/format.h"
#include "engine/call/registry.h"
#include "engine/upkeep/eviction.h"
#include "server/core/access.h"
#include "server/core/connection.h"
#include "server/core/encryption.h"
#include "server/core/listeners.h"
#include "server/core/loading.h"
#include "server/core/roles.h"
#include "server/core/round.h"
#include "server/core/timing.h"
#include "server/io/sockets.h"

enum { PROGRESS_INTERVAL_MS = 1000 };

struct config_view server_config(const struct server *s) {
    return (struct config_view){s->settings, store_settings(s->store), &s->engine->settings};
}

size_t server_note_memory(struct server *s, struct mem_stats heap) {
    size_t used = MAX(heap.allocated, eviction_used_memory(s->engine));
    if (used > s->stats.peak_memory) {
        s->stats.peak_memory = used;
        s->stats.peak_memory_time_s = s->engine->clock_us / 1000000;
    }
    return used;
}

bool server_watch(const struct server *s, int operation, struct source *source, uint32_t events) {
    struct epoll_event event = {.events = events, .data.ptr = source};
    return s->transport->watch(s->transport, operation, source->fd, event) == 0;
}

/* The store calls its observer on the thread that opened it. */
static const struct logger *observer_logger(const struct server *s) {
    return s->loading ? loading_logger(s->loading) : &s->log;
}

static void log_for_store(void *context, enum severity severity, const char *line) {
    logger_write(observer_logger(context),
                 severity == SEVERITY_WARNING ? LEVEL_WARNING : LEVEL_NOTICE, "%s", line);
}

static void show_progress(void *context, const struct progress *progress) {
    struct server *s = context;
    if (s->loading) loading_report(s->loading, progress);
    int64_t now_ms = clock_steady_ms(s->platform.clock);
    if (now_ms < s->next_progress_ms) return;
    s->next_progress_ms = now_ms + PROGRESS_INTERVAL_MS;
    logger_write(observer_logger(s), LEVEL_NOTICE, "Still %s: %s of %s", progress->activity,
                 format_size(progress->done_bytes).text, format_size(progress->total_bytes).text);
    process_notify(&s->process, "EXTEND_TIMEOUT_USEC=60000000");
}

static void log_start(const struct server *s) {
    const struct config *config = s->config;
    logger_write(&s->log, LEVEL_NOTICE, "cairn %s is starting, with %s%s", CAIRN_VERSION,
                 config->path ? "the config file " : "no config file",
                 config->path ? config->path : "");
    struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_COUNT(&config->ignored, struct ignored_line); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "",
                      ARRAY_ITEMS(&config->ignored, struct ignored_line)[i].name);
    if (names.size)
        logger_write(&s->log, LEVEL_NOTICE, "Ignoring directives that have no meaning in cairn: %s",
                     buffer_string(&names));
    buffer_free(&names);
    if (config->bulk_limit_lowered)
        logger_write(&s->log, LEVEL_WARNING,
                     "proto-max-bulk-len is lowered to %" PRId64 ", the longest string in cairn",
                     config->engine.proto_max_bulk_len);
    if (!config->store.appendonly)
        logger_write(&s->log, LEVEL_WARNING,
                     "appendonly is no, so a crash loses the writes since the last checkpoint");
}

static enum status fit_clients(struct server *s, struct error *err) {
    int64_t room = process_make_room_for_clients(&s->process, s->settings->maxclients);
    if (room < 1)
        return error_set(err, STATUS_IO, "the limit on open files (ulimit -n) is too low to serve");
    if (room < s->settings->maxclients)
        logger_write(&s->log, LEVEL_WARNING,
                     "maxclients is lowered to %" PRId64 " by the limit on open files (ulimit -n)",
                     room);
    s->settings->maxclients = room;
    return STATUS_OK;
}

static enum status open_store(struct server *s, struct error *err) {
    struct store_options options = {
        .settings = &s->config->store,
        .engine_settings = &s->config->engine,
        .observer = {.context = s, .log = log_for_store, .progress = show_progress},
        .redis_dir = s->config->dir_given || s->fs ? NULL : ".", /* which is Redis's default */
        .platform = &s->platform,
        .fs = s->fs,
    };
    s->next_progress_ms = s->started_ms + PROGRESS_INTERVAL_MS;
    s->startup_memory = mem_stats().allocated;
    enum status st = loading_begin(s, err);
    if (st != STATUS_OK) return st;
    s->add_commands(s->engine->registry);
    s->engine->listener = server_engine_listener(s);

    struct store *store = NULL;
    st = access_open(s, err);
    if (st == STATUS_OK) st = store_open(&options, &store, err);
    enum status ended = loading_end(s, store, err);
    return st == STATUS_OK ? ended : st;
}

enum status server_use_store(struct server *s, struct store *store, struct error *err) {
    if (s->store) server_watch(s, EPOLL_CTL_DEL, &s->store_source, 0);
    s->store = store;
    s->engine = store_engine(store);
    store_leave_syncs_to_host(store);
    s->store_source = (struct source){SOURCE_STORE, store_wake_fd(store)};
    s->now_ms = clock_steady_ms(s->platform.clock);
    s->wait_ms = 0;
    if (server_watch(s, EPOLL_CTL_ADD, &s->store_source, EPOLLIN)) return STATUS_OK;
    return error_from_errno(err, errno, "cannot watch the store");
}

static void log_ready(const struct server *s) {
    struct buffer places = {0};
    listeners_describe(s, &places);
    logger_write(&s->log, LEVEL_NOTICE, "Ready to accept connections on %s",
                 buffer_string(&places));
    buffer_free(&places);
}

static void init_state(struct server *s, struct config *config, struct platform platform) {
    *s = (struct server){
        .config = config,
        .settings = &config->server,
        .platform = platform,
        .client_memory.machine_bytes = (size_t)(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
        .stopwatch = stopwatch_start(platform.clock),
        .started_ms = clock_steady_ms(platform.clock),
    };
    s->now_ms = s->started_ms;
    struct link *lists[] = {&s->connections, &s->pending_write, &s->held,  &s->ready,
                            &s->waiting,     &s->monitors,      &s->closed};
    for (size_t i = 0; i < COUNT_OF(lists); i++) link_init(lists[i]);
    slowlog_init(&s->slowlog);
    timing_update(s);
    denials_init(&s->denials);
    s->round = round_new(s);

    uint8_t id[sizeof s->run_id / 2];
    platform_random(&platform, id, sizeof id);
    for (size_t i = 0; i < sizeof id; i++) snprintf(s->run_id + 2 * i, 3, "%02x", id[i]);
}

static enum status take_over_process(struct server *s, struct error *err) {
    enum status st = process_open(&s->process, s->settings, err);
    if (st == STATUS_OK) st = logger_open(&s->log, s->config, err);
    if (st == STATUS_OK) st = sockets_open(&s->transport, err);
    if (st != STATUS_OK) return st;
    s->signal_source = (struct source){SOURCE_SIGNAL, s->process.signal_fd};
    if (server_watch(s, EPOLL_CTL_ADD, &s->signal_source, EPOLLIN)) return STATUS_OK;
    return error_from_errno(err, errno, "cannot watch for signals");
}

/* A port in use is found before a long load. The Unix socket and the pid file wait for the folder's
 * lock, so that a second server started by mistake leaves the first one's alone. */
enum status server_open(struct server *s, struct config *config, command_adder *add_commands,
                        const struct server_host *host, struct error *err) {
    init_state(s, config, host ? *host->platform : platform_system());
    s->add_commands = add_commands;
    if (host) {
        s->transport = host->transport;
        s->fs = host->fs;
        s->log = (struct logger){.settings = s->settings, .sink = host->log};
    }
    enum status st = host ? STATUS_OK : take_over_process(s, err);
    if (st != STATUS_OK) return st;
    log_start(s);
    roles_open(s);

    st = fit_clients(s, err);
    if (st == STATUS_OK) st = encryption_configure(s, err);
    if (st == STATUS_OK) st = listeners_open_tcp(s, LISTENERS_ALL, err);
    if (st == STATUS_OK) st = open_store(s, err);
    if (st == STATUS_OK) st = replication_start(s->replication, s->store, err);
    if (st == STATUS_OK) st = listeners_open_unix(s, err);
    if (st == STATUS_OK) st = listeners_start(s, err);
    if (st != STATUS_OK) return st;
    log_ready(s);
    process_announce_ready(&s->process, config, &s->log);
    return STATUS_OK;
}

/* Clients and the pid file go last: whoever waits for either may start the next server at once. */
void server_close(struct server *s) {
    listeners_close(s);
    scrapers_sweep(s, INT64_MAX);
    struct buffer sockets = {0};
    connection_free_all(s, &sockets);
    replication_free(s->replication);
    store_close(s->store);
    process_close(&s->process);
    for (size_t i = 0; i < ARRAY_COUNT(&sockets, int); i++)
        s->transport->close(s->transport, ARRAY_ITEMS(&sockets, int)[i]);
    buffer_free(&sockets);

    if (s->process.is_ours) sockets_close(s->transport);
    round_free(s->round);
    round_free(s->interrupt_round);
    slowlog_trim(&s->slowlog, 0);
    hotkeys_reset(s);
    channel_cache_sweep(&s->migrate_channels, INT64_MAX);
    access_close(s);
    buffer_free(&s->monitor_lines);
    buffer_free(&s->monitor_exec_line);
    logger_close(&s->log);
}

void server_exit(struct server *s) {
    if (s->failure != STATUS_OK) logger_write(&s->log, LEVEL_WARNING, "%s", s->error.message);
    listeners_close(s);
    process_close(&s->process);
    _exit(s->failure == STATUS_OK ? EXIT_FINE : EXIT_PROBLEM);
}
