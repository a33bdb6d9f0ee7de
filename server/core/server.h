/* cairn-server: one thread that moves bytes between sockets and a store.
 *
 *   loop.c        waits for sockets, and takes the steps below in turn
 *   round.c       reads from several connections, and runs their requests in batches
 *   output.c      sends the replies whose writes are committed
 *   connection.c  accepts, limits and closes connections
 *   access.c      gives each its user
 *   encryption.c  sets TLS up
 *   loading.c     runs the loop on another thread while the data loads
 *   transport.h   is all that they know of sockets; sockets.c has the system's
 *   commands/     the commands that concern the server rather than the data
 *
 * This file has the state that they share; server.c sets it up and takes it down. */
#pragma once

#include "base/alloc.h"
#include "server/acl/denials.h"
#include "server/acl/users.h"
#include "server/core/group_commit.h"
#include "server/core/latency.h"
#include "server/core/scrapers.h"
#include "server/core/slowlog.h"
#include "server/core/write_ages.h"
#include "server/io/channel.h"
#include "server/io/logger.h"
#include "server/io/process.h"
#include "server/io/stopwatch.h"
#include "server/io/transport.h"
#include "server/replication/replication.h"
#include "store/store.h"

#define REDIS_VERSION "8.8.0" /* whose behaviour clients can expect */

enum listener_kind { LISTENER_PLAIN, LISTENER_TLS, LISTENER_METRICS, LISTENER_KINDS };

enum {
    MAX_BIND_ADDRESSES = 16,
    MAX_LISTENERS = MAX_BIND_ADDRESSES * LISTENER_KINDS + 1, /* and a Unix socket */
    RATE_SAMPLES = 16,
};

struct listener {
    struct source source;
    enum listener_kind kind;
};

/* What CONFIG RESETSTAT clears. */
struct server_stats {
    uint64_t connections, rejected_connections;
    uint64_t reads, writes, input_bytes, output_bytes;
    uint64_t query_limit_closes, output_limit_closes, evicted_clients;
    uint64_t turns, visits;        /* A visit is a turn of one connection. */
    uint64_t pipelines, pipelined; /* visits that found requests, and how many they found */
    uint64_t turn_ns, command_ns, expiry_ns; /* The first leaves out the wait. */
    struct slow_totals slow;
    size_t peak_memory;
    int64_t peak_memory_time_s;

    struct rate_sample {
        int64_t time_ms;
        uint64_t commands, input_bytes, output_bytes, turns, turn_ns;
    } samples[RATE_SAMPLES]; /* a ring, from which INFO works out recent rates */
    size_t sample_count;
};

struct shutdown_request {
    bool pending, forced;
    bool is_urgent; /* It does not wait for replicas. */
    enum store_final_checkpoint checkpoint;
};

/* What a server inside another program, such as a simulation, takes instead of the machine's. It
 * has no signals, pid file or log file. The pointers are borrowed until server_close. */
struct server_host {
    struct transport *transport;
    const struct platform *platform;
    struct fs *fs; /* NULL to open `dir` */
    struct log_sink log;
};

/* server_add_commands, which is passed in because the commands are built on this folder. */
typedef void command_adder(struct registry *registry);

struct server {
    command_adder *add_commands;
    struct config *config; /* Its store and engine settings are those of start-up. */
    struct server_settings *settings;
    struct logger log;
    struct process process;
    struct store *store;
    struct engine *engine;
    struct loading *loading; /* While it is set, those two are empty stand-ins. */
    struct replication *replication;

    struct platform platform;
    struct fs *fs;
    struct transport *transport;
    struct source store_source, signal_source;
    struct listener listeners[MAX_LISTENERS];
    size_t listener_count;
    char *unix_path; /* once the socket exists */

    /* Lists of connections. */
    struct link connections;   /* all that are open, oldest first */
    struct link pending_write; /* have new output, or a new state, for output_flush to look at */
    struct link held;          /* have output that waits for a commit */
    struct link ready;         /* have requests to run that no socket will announce */
    struct link waiting;       /* for the server: see waiting.h */
    struct link monitors;
    struct link closed; /* to be freed at the end of the turn */
    size_t connection_count, held_count;
    struct {
        size_t counted_bytes, kept_bytes; /* see client_memory.h */
        size_t machine_bytes;
    } client_memory;

    struct round *round, *interrupt_round;
    int wait_ms;                /* how long the next turn may wait */
    struct connection *current; /* whose request is running */
    struct connection *busy;    /* whose script is interrupted, and must not be touched */
    int64_t heavy_until_ms;     /* the load counts as heavy for a while after a round fills up */

    struct commit_point committed; /* as `held` was last checked against it */
    bool holds_relaxed;            /* Some relaxed write was not committed then. */
    bool serves_others;            /* This turn has sent a reply that did not have to wait. */
    struct group_commit group_commit;
    int64_t sync_due_in_us; /* 0 unless a sync is being put off */

    struct users users; /* see access.h */
    struct denials denials;

    struct channel_cache migrate_channels;
    struct unit_mark {
        uint64_t lsn;
        size_t changes;
    } after_migrate; /* how far its unit had changed the data when the last MIGRATE ended */
    struct {
        int64_t configured_ms, next_warning_ms;
    } encryption;

    struct stopwatch stopwatch;
    uint64_t plain_below_ns; /* A quicker command needs only counting: see timing.h. */
    struct slowlog slowlog;
    struct hotkeys *hotkeys; /* the latest session, or NULL */
    size_t startup_memory;
    struct buffer monitor_lines, monitor_exec_line; /* not yet given to the monitors */
    struct server_stats stats;
    char run_id[41];

    int64_t now_ms, started_ms; /* on the steady clock, as are the next three */
    int64_t next_cron_ms, next_sweep_ms, next_progress_ms;
    int64_t next_http_warning_ms;
    bool accepting, accepting_paused;

    struct shutdown_request shutdown;
    bool stopped;
    enum status failure; /* why it stopped, with `error` */
    struct error error;

    struct latency_history latency[LATENCY_EVENTS];
    struct scraper scrapers[SCRAPERS_MAX];
    struct write_ages write_ages;
};

/* Listens, recovers the data and announces that it is ready. Borrows `config`. Without a `host` it
 * takes over the process. Close it even after a failure. */
MUST_USE enum status server_open(struct server *s, struct config *config,
                                 command_adder *add_commands, const struct server_host *host,
                                 struct error *err);
/* One turn of the event loop, with one wait. Call it until `stopped` is set. */
void server_turn(struct server *s);
/* Takes turns until it is told to stop or the store fails. */
MUST_USE enum status server_run(struct server *s, struct error *err);
/* Unless it has stopped, this is as good as a kill. */
void server_close(struct server *s);
/* Ends the process from inside a callback, where there is no way back to main. */
_Noreturn void server_exit(struct server *s);

/* What the event loop wants to hear from the engine. */
struct engine_listener server_engine_listener(struct server *s);
/* Brings the peak up to date, and returns the bytes in use. */
size_t server_note_memory(struct server *s, struct mem_stats heap);
/* The settings that are in use. */
struct config_view server_config(const struct server *s);
/* Adds, changes or removes what the transport watches for; `operation` is an EPOLL_CTL_*. */
bool server_watch(const struct server *s, int operation, struct source *source, uint32_t events);
/* Takes over `store`, even if it fails. The one before it is the caller's to close. */
MUST_USE enum status server_use_store(struct server *s, struct store *store, struct error *err);
