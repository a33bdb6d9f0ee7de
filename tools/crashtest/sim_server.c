#include "tools/crashtest/sim_server.h"

#include <inttypes.h>

#include "base/data.h"
#include "server/commands/families.h"
#include "server/core/connection.h"
#include "tools/crashtest/reply_oracle.h"

enum {
    MAX_TURNS = 80,
    SETTLING_TURNS = 2000,
    CLIENTS_AT_ONCE = 6,
    CLIENTS_MAX = 24,
    SCRIPT_CREEP_US = 600, /* so that a script is past a threshold of 1 ms at its second check */
};

struct sim_server {
    struct world *world;
    struct config *config;
    struct server server;
    struct sim_network network;
    struct repertoire repertoire;
    struct sim_client clients[CLIENTS_MAX];
    size_t client_count;

    uint64_t pace_ms;
    bool evicts, relaxes, is_settling;
    bool has_sent_ahead;    /* of a sync, under `always`, since the last wait */
    bool has_sent_unlogged; /* ahead of a write to the log, since then */
    uint64_t seen_lsn;
    struct write_history writes;
    enum status verdict; /* of the oracle, from inside a callback */
    struct error error;
};

/* ---- Watching the server ---- */

/* This is all that the oracle learns from inside the server: how much output each client has. */
static void note_moment(struct sim_server *s) {
    struct moment now = {.lsn = engine_lsn(store_engine(s->world->store)),
                         .wall_us = clock_wall_us(&s->world->host.clock)};
    for (size_t i = 0; i < s->client_count; i++)
        if (!s->clients[i].socket->is_accepted)
            transcript_note_moment(&s->clients[i].transcript, now);
    FOR_EACH_CONNECTION(connection, &s->server.connections, all) {
        struct sim_client *c =
            &s->clients[sim_network_socket(&s->network, connection->source.fd)->number];
        now.offset = c->socket->output.size + connection_unsent_bytes(connection);
        transcript_note_moment(&c->transcript, now);
    }
}

static void note_state(struct sim_server *s) {
    const struct engine *engine = store_engine(s->world->store);
    if (s->verdict == STATUS_OK)
        s->verdict = oracle_see_state(&s->world->oracle, engine, &s->error);
    s->seen_lsn = engine_lsn(engine);
    write_history_note(&s->writes, &engine->effects);
}

/* Recovery can end only where a frame does, which is when the log is written. */
static void before_disk_write(void *context, const char *name) {
    struct sim_server *s = context;
    const struct effects *effects = &store_engine(s->world->store)->effects;
    uint64_t first_lsn;
    if (effects->lsn == s->seen_lsn || !aof_segment_parse_name(name, &first_lsn)) return;
    note_state(s);
    note_moment(s);
}

/* A crash just after a send is the one that tests that send. */
static bool before_send(void *context) {
    struct sim_server *s = context;
    struct world *w = s->world;
    if (w->disk.is_dead) return false;
    s->has_sent_unlogged |= w->store && store_engine(w->store)->effects.unit_count > 0;
    s->has_sent_ahead |= w->store && s->config->store.appendfsync == AOF_ALWAYS &&
                         store_synced_lsn(w->store) < engine_lsn(store_engine(w->store));
    if (s->is_settling || !random_one_in(&w->random, 120)) return true;
    world_trace(w, "    send, and the crash comes");
    w->disk.is_dead = true;
    return true;
}

static enum status judge_on(struct sim_server *s, struct sim_disk *disk, enum crash_promise promise,
                            struct error *err) {
    struct recovery recovery = world_recovery(s->world, disk, &s->config->engine);
    struct reply_evidence evidence = {s->clients, s->client_count, &s->writes, promise};
    enum status st = recovery_run(&recovery, err);
    error_wrap(err, st, "the folder cannot be recovered");
    if (st == STATUS_OK) st = reply_oracle_judge(evidence, recovery.engine, s->world->totals, err);
    recovery_free(&recovery);
    return st;
}

/* Few real crashes come just after an answer that has left ahead of a sync. So whenever one may
 * have, a copy of the disk loses power. */
static void rehearse_power_cut(struct sim_server *s) {
    struct world *w = s->world;
    bool has_news = s->has_sent_ahead;
    s->has_sent_ahead = false;
    if (!has_news || s->verdict != STATUS_OK) return;
    world_trace(w, "  a copy of the disk loses power");
    struct sim_disk copy;
    sim_disk_init(&copy, 0);
    sim_disk_copy_durable(&w->disk, &copy);
    s->verdict = judge_on(s, &copy, KEEPS_STRICT_WRITES, &s->error);
    sim_disk_destroy(&copy);
    w->totals->rehearsed_power_cuts++;
}

/* The same for a kill, while the disk keeps writes out of the log. Recovery only reads. */
static void rehearse_kill(struct sim_server *s) {
    bool has_news = s->has_sent_unlogged;
    s->has_sent_unlogged = false;
    if (!has_news || s->verdict != STATUS_OK || !world_is_alive(s->world)) return;
    world_trace(s->world, "  the disk is read as after a kill");
    s->verdict = judge_on(s, &s->world->disk, KEEPS_ALL_WRITES, &s->error);
}

/* ---- The world's turn ---- */

static void connect_some(struct sim_server *s) {
    size_t connected = 0;
    for (size_t i = 0; i < s->client_count; i++)
        connected += sim_client_is_connected(&s->clients[i]);
    for (; connected < CLIENTS_AT_ONCE && s->client_count < CLIENTS_MAX; connected++) {
        if (connected > 0 && random_one_in(&s->world->random, 3)) return;
        sim_client_connect(&s->clients[s->client_count++], &s->network, s->relaxes, &s->repertoire);
    }
}

static void do_something_rare(struct sim_server *s) {
    struct world *w = s->world;
    struct transcript *t = &s->clients[random_below(&w->random, s->client_count)].transcript;
    uint64_t choice = random_below(&w->random, 100);
    if (t->is_monitor) return;
    if (choice == 0) {
        world_toggle_full_disk(w, 40 * KIB);
    } else if (choice == 1 && random_one_in(&w->random, 2)) {
        world_toggle_full_disk(w, 400 * KIB);
        if (w->disk.capacity < GIB) repertoire_add(&s->repertoire, t, REPERTOIRE_OVERRUN);
    } else if (choice == 2 || (choice < 10 && w->disk.write_errno)) {
        world_toggle_failing_writes(w);
        if (s->relaxes) repertoire_add(&s->repertoire, t, REPERTOIRE_RELAXED_WRITES);
    } else if (choice >= 90 && s->evicts) {
        repertoire_add(&s->repertoire, t, choice < 95 ? REPERTOIRE_EVICT : REPERTOIRE_LIFT_LIMIT);
    }
}

static void trace_traffic(const struct sim_server *s, struct sim_client *c) {
    struct buffer text = {0};
    struct slice asked = slice_after(buffer_slice(&c->transcript.requests), c->traced_requests);
    struct slice got = slice_after(buffer_slice(&c->socket->output), c->traced_output);
    if (got.size) buffer_printf(&text, " got ");
    if (got.size) buffer_append_quoted(&text, slice_prefix(got, 400));
    if (asked.size) buffer_printf(&text, " asks ");
    if (asked.size) buffer_append_quoted(&text, slice_prefix(asked, 400));
    if (text.size) world_trace(s->world, "  client %d%s", c->socket->number, buffer_string(&text));
    c->traced_requests += asked.size;
    c->traced_output += got.size;
    buffer_free(&text);
}

static void let_clients_act(struct sim_server *s) {
    if (!s->is_settling) {
        connect_some(s);
        do_something_rare(s);
    }
    for (struct sim_client *c = s->clients; c < s->clients + s->client_count; c++) {
        if (s->is_settling)
            sim_client_cooperate(c);
        else
            sim_client_act(c, &s->world->random);
        if (s->world->disk.trace) trace_traffic(s, c);
    }
}

static void before_wait(void *context, int64_t wait_us) {
    struct sim_server *s = context;
    struct world *w = s->world;
    if (!w->store) return; /* It is still loading. */
    const struct engine *engine = store_engine(w->store);
    world_note_promises(w);
    world_trace(w, "  wait at LSN %" PRIu64 "%s", engine_lsn(engine),
                engine->running ? ", inside a script" : "");
    write_history_note(&s->writes, &engine->effects);
    int64_t *servers_account = data_charge_to(NULL);
    rehearse_power_cut(s);
    rehearse_kill(s);
    data_charge_to(servers_account);
    w->totals->turns_in_scripts += engine->running != NULL;
    /* A script's time stands still, and its changes have no LSN yet. */
    if (!engine->running) {
        note_state(s);
        uint64_t pace_ms =
            s->is_settling ? (uint64_t)wait_us / 1000 + 1 : random_below(&w->random, s->pace_ms);
        sim_host_pass_ms(&w->host, (int64_t)pace_ms);
    }
    if (s->is_settling)
        sim_host_run_all(&w->host);
    else
        sim_host_perhaps_run_job(&w->host);
    let_clients_act(s);
    note_moment(s);
}

/* ---- A life ---- */

static void trace_log_line(void *context, enum log_level level, const char *line) {
    (void)level;
    world_trace(context, "  server: %s", line);
}

struct sim_server *sim_server_new(struct world *w, struct config *config) {
    static const char settings[] = "bind 127.0.0.1\n"
                                   "notify-keyspace-events EA\n"
                                   "busy-reply-threshold 1\n";
    struct sim_server *s = mem_alloc(sizeof *s);
    *s = (struct sim_server){.world = w,
                             .config = config,
                             .pace_ms = random_one_in(&w->random, 3) ? 100 : 4,
                             .evicts = random_one_in(&w->random, 3),
                             .relaxes = !w->sends_any_command && random_one_in(&w->random, 3),
                             .repertoire = {.random = &w->random,
                                            .workload = w->sends_any_command ? w->workload : NULL}};
    s->verdict = config_read_text(config, slice_of(settings), "the simulation", &s->error);
    struct slice relaxed = s->relaxes ? SLICE("relaxed-keys r*\n") : SLICE("relaxed-keys \"\"\n");
    if (s->verdict == STATUS_OK)
        s->verdict = config_read_text(config, relaxed, "the simulation", &s->error);
    config->engine.maxmemory_policy = (enum eviction_policy)random_below(&w->random, EVICT_NOTHING);
    sim_network_init(&s->network, random_next(&w->random));
    s->network.context = s;
    s->network.before_wait = before_wait;
    s->network.before_send = before_send;
    return s;
}

void sim_server_free(struct sim_server *s) {
    if (!s) return;
    for (size_t i = 0; i < s->client_count; i++) transcript_free(&s->clients[i].transcript);
    write_history_free(&s->writes);
    sim_network_destroy(&s->network);
    mem_free(s);
}

enum status sim_server_open(struct sim_server *s, const struct platform *platform,
                            struct error *err) {
    struct world *w = s->world;
    struct server_host host = {.transport = &s->network.transport,
                               .platform = platform,
                               .fs = &w->disk.fs,
                               .log = {trace_log_line, w}};
    enum status st = server_open(&s->server, s->config, server_add_commands, &host, err);
    if (st != STATUS_OK) {
        server_close(&s->server);
        return st;
    }
    w->store = s->server.store;
    repertoire_find_collision(&s->repertoire, store_engine(w->store));
    s->seen_lsn = engine_lsn(store_engine(w->store));
    w->disk.write_listener = (struct sim_write_listener){s, before_disk_write};
    /* Under everysec, and for relaxed keys, the oracle times releases to the millisecond. */
    if (s->config->store.appendfsync != AOF_EVERYSEC && !s->relaxes)
        w->host.creep_us = SCRIPT_CREEP_US;
    return STATUS_OK;
}

static bool is_running(const struct sim_server *s) {
    return s->verdict == STATUS_OK && !s->server.stopped && world_is_alive(s->world);
}

static const struct sim_client *find_unanswered(const struct sim_server *s) {
    for (const struct sim_client *c = s->clients; c < s->clients + s->client_count; c++)
        if (sim_client_is_connected(c) &&
            sim_client_count_answered(c) < ARRAY_COUNT(&c->transcript.exchanges, struct exchange))
            return c;
    return NULL;
}

/* Once the disk has room, the workers have time and the clients read, every request is answered. */
static void check_that_it_settles(struct sim_server *s) {
    world_heal_disk(s->world);
    s->is_settling = true;
    for (int turn = 0; is_running(s); turn++) {
        const struct sim_client *waiting = turn % 8 ? s->clients : find_unanswered(s);
        if (!waiting) return;
        if (turn == SETTLING_TURNS)
            s->verdict =
                error_set(&s->error, STATUS_DAMAGED,
                          "client %d is never answered on a healthy disk", waiting->socket->number);
        else
            server_turn(&s->server);
    }
}

enum status sim_server_serve(struct sim_server *s, struct error *err) {
    struct world *w = s->world;
    for (uint64_t turns = random_below(&w->random, MAX_TURNS); turns > 0 && is_running(s); turns--)
        server_turn(&s->server);
    if (random_one_in(&w->random, 4)) check_that_it_settles(s);
    world_note_promises(w);
    *err = s->error;
    return s->verdict;
}

bool sim_server_shut_down(struct sim_server *s, enum store_final_checkpoint checkpoint) {
    s->server.shutdown = (struct shutdown_request){.pending = true, .checkpoint = checkpoint};
    server_turn(&s->server);
    return s->server.stopped && s->server.failure == STATUS_OK;
}

void sim_server_close(struct sim_server *s) {
    struct world *w = s->world;
    const struct engine_stats *stats = &store_engine(w->store)->stats;
    w->totals->commands += stats->commands;
    w->totals->evictions += stats->evicted_keys;
    write_history_note(&s->writes, &store_engine(w->store)->effects);
    w->disk.write_listener = (struct sim_write_listener){0};
    w->host.creep_us = 0;
    for (size_t i = 0; w->disk.trace && i < s->client_count; i++) trace_traffic(s, &s->clients[i]);
    server_close(&s->server);
}

enum status sim_server_judge(struct sim_server *s, bool cache_was_lost, struct error *err) {
    *err = s->error;
    if (s->verdict != STATUS_OK || s->client_count == 0) return s->verdict;
    for (const struct sim_client *c = s->clients; c < s->clients + s->client_count; c++)
        s->world->totals->replies += sim_client_count_answered(c);
    bool is_always = s->config->store.appendfsync == AOF_ALWAYS;
    enum crash_promise promise = is_always ? KEEPS_STRICT_WRITES : KEEPS_ONLY_WAITAOF;
    return judge_on(s, &s->world->disk, cache_was_lost ? promise : KEEPS_ALL_WRITES, err);
}
