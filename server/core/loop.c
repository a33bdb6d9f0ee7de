/* The event loop. A turn waits, serves whoever is ready in rounds, each followed by one log write
 * and its replies, and then gives the store its time. */
#include <assert.h>
#include <errno.h>
#include <signal.h>

#include "base/alloc.h"
#include "engine/client/unit.h"
#include "server/core/access.h"
#include "server/core/client_memory.h"
#include "server/core/encryption.h"
#include "server/core/listeners.h"
#include "server/core/metrics.h"
#include "server/core/output.h"
#include "server/core/roles.h"
#include "server/core/round.h"
#include "server/core/timing.h"
#include "server/core/waiting.h"

enum {
    EVENTS_PER_TURN = 256,
    HEAVY_SPELL_MS = 10,
    CRON_INTERVAL_MS = 100,
    SWEEP_INTERVAL_MS = 1000,
};

/* The store's failures are final, and the replies that are still held must never leave. */
static bool survives(struct server *s, enum status st) {
    if (st == STATUS_OK) return true;
    s->failure = st;
    s->stopped = true;
    return false;
}

/* Starts the sync that held replies wait for, unless it pays to wait for more of them. */
static void consider_sync(struct server *s) {
    struct group_facts facts = {.sync = store_sync_state(s->store),
                                .committed_lsn = s->committed.lsn,
                                .held_count = s->held_count,
                                .connection_count = s->connection_count,
                                .serves_others = s->serves_others,
                                .has_backlog = s->now_ms < s->heavy_until_ms};
    s->sync_due_in_us = 0;
    if (!facts.sync.is_wanted && !s->group_commit.held_count && !s->held_count) return;
    facts.now_us = clock_steady_us(s->platform.clock);
    struct group_decision decision = group_commit_decide(&s->group_commit, &facts);
    s->sync_due_in_us = decision.ask_again_us;
    if (!decision.starts) return;
    uint64_t began = latency_begin(s);
    if (!survives(s, store_start_sync(s->store, decision.place, &s->error))) return;
    latency_end(s, decision.place == SYNC_HERE ? LATENCY_LOG_SYNC : LATENCY_LOG_WRITE, began);
    if (decision.place == SYNC_HERE) output_flush(s);
}

static void end_round(struct server *s, struct round *round) {
    round_finish(round);
    metrics_note_progress(s);
    uint64_t began = latency_begin(s);
    if (s->stopped || !survives(s, store_commit(s->store, false, &s->error))) return;
    latency_end(s, LATENCY_LOG_WRITE, began);
    output_flush(s);
    consider_sync(s);
    if (UNLIKELY(replication_is_active(s->replication))) replication_flush(s->replication, 0);
}

static void serve(struct server *s, struct round *round, struct connection *c, bool readable) {
    round_serve(round, c, readable);
    if (!round_is_full(round)) return;
    s->heavy_until_ms = s->now_ms + HEAVY_SPELL_MS;
    end_round(s, round);
}

static void handle_connection(struct server *s, struct round *round, struct connection *c,
                              uint32_t events) {
    if (c == s->busy || c->phase == PHASE_CLOSED) return;
    if (UNLIKELY(events != EPOLLIN)) {
        if (c->input_ended && events & (EPOLLHUP | EPOLLERR)) {
            connection_close(s, c, "hung up");
            return;
        }
        if (events & EPOLLOUT) output_resume(s, c);
    }
    if (events & ~(uint32_t)EPOLLOUT) serve(s, round, c, true);
}

/* Ends the waits of blocked clients that have hung up. This comes before any request of the turn,
 * which could otherwise pop an element for a client that is gone. */
static void finish_blocked_leavers(struct server *s, const struct epoll_event *events, int count) {
    for (int i = 0; i < count; i++) {
        if (LIKELY(!(events[i].events & EPOLLRDHUP))) continue; /* Only connections watch for it. */
        struct connection *c = CONTAINER_OF(events[i].data.ptr, struct connection, source);
        if (connection_is_blocked(c)) connection_finish(s, c);
    }
}

static void handle_signal(struct server *s) {
    int signal = process_take_signal(&s->process);
    if (!signal) return;
    logger_write(&s->log, LEVEL_WARNING, "Received %s%s; shutting down",
                 signal == SIGINT ? "SIGINT" : "SIGTERM", s->loading ? " while loading" : "");
    unsigned options =
        signal == SIGINT ? s->settings->shutdown_on_sigint : s->settings->shutdown_on_sigterm;
    s->shutdown = (struct shutdown_request){.pending = true,
                                            .forced = options & SHUTDOWN_FORCE,
                                            .is_urgent = options & SHUTDOWN_NOW,
                                            .checkpoint = STORE_SAVE_IF_NEEDED};
    if (options & SHUTDOWN_SAVE) s->shutdown.checkpoint = STORE_SAVE;
    if (options & SHUTDOWN_NOSAVE) s->shutdown.checkpoint = STORE_NO_SAVE;
}

static void take_arrivals(struct server *s, const struct listener *listener) {
    if (listener->kind == LISTENER_METRICS)
        scrapers_accept(s, listener->source.fd);
    else
        connection_accept(s, listener);
}

static void handle(struct server *s, struct round *round, const struct epoll_event *event) {
    struct source *source = event->data.ptr;
    switch (source->kind) {
    case SOURCE_CONNECTION:
        handle_connection(s, round, CONTAINER_OF(source, struct connection, source), event->events);
        break;
    case SOURCE_LISTENER: take_arrivals(s, CONTAINER_OF(source, struct listener, source)); break;
    case SOURCE_PEER:
        peer_note_events(CONTAINER_OF(source, struct peer, source), event->events);
        break;
    case SOURCE_SCRAPER: scraper_serve(s, CONTAINER_OF(source, struct scraper, source)); break;
    case SOURCE_STORE: store_clear_wake(s->store); break;
    case SOURCE_SIGNAL: handle_signal(s); break;
    }
}

/* Serves as many connections as are ready now, so that one with a long backlog cannot keep the
 * turn from ending. */
static void serve_ready(struct server *s, struct round *round) {
    size_t count = 0;
    for (const struct link *at = s->ready.next; at != &s->ready; at = at->next) count++;
    for (; count && !link_alone(&s->ready) && !s->stopped; count--) {
        struct connection *c = CONTAINER_OF(s->ready.next, struct connection, ready);
        link_remove(&c->ready);
        serve(s, round, c, false);
    }
}

/* Returns how long the next turn may wait. */
static int take_turn(struct server *s, struct round *round, int wait_ms) {
    struct epoll_event events[EVENTS_PER_TURN];
    bool has_work = !link_alone(&s->ready) || !link_alone(&s->pending_write);
    struct transport_wait request = {.events = events,
                                     .event_room = EVENTS_PER_TURN,
                                     .wait_ms = has_work ? 0 : wait_ms,
                                     .at_most_us = s->sync_due_in_us,
                                     .busy_poll_us = s->loading ? 0 : s->settings->busy_poll_us};
    int count = s->transport->wait(s->transport, request);
    if (count < 0 && errno != EINTR) survives(s, error_from_errno(&s->error, errno, "epoll_wait"));
    s->now_ms = clock_steady_ms(s->platform.clock);
    uint64_t ticks = stopwatch_ticks(&s->stopwatch);
    s->stats.turns++;
    s->serves_others = false;

    finish_blocked_leavers(s, events, count);
    for (int i = 0; i < count && !s->stopped; i++) handle(s, round, &events[i]);
    serve_ready(s, round);
    end_round(s, round);

    bool replicates = !s->stopped && replication_is_active(s->replication);
    if (UNLIKELY(replicates)) replication_tick(s->replication);
    uint64_t began = latency_begin(s);
    if (s->stopped || !survives(s, store_tick(s->store, &wait_ms, &s->error))) return 0;
    latency_end(s, LATENCY_STORE, began);
    if (!link_alone(&s->waiting)) wait_ms = waiting_tick(s, wait_ms);
    output_flush(s);
    consider_sync(s);
    if (UNLIKELY(replicates) && !s->stopped) wait_ms = replication_flush(s->replication, wait_ms);
    if (!s->busy) s->stats.turn_ns += stopwatch_lap_ns(&s->stopwatch, &ticks);
    return wait_ms;
}

static void shut_down(struct server *s) {
    s->shutdown.pending = false;
    replication_end_draining(s->replication);
    enum status st = store_shutdown(s->store, s->shutdown.checkpoint, &s->error);
    if (st != STATUS_OK && s->shutdown.forced && !store_failure(s->store)) {
        logger_write(&s->log, LEVEL_WARNING, "Shutting down despite this: %s", s->error.message);
        st = store_shutdown(s->store, STORE_NO_SAVE, &s->error);
    }
    if (st == STATUS_OK) {
        process_notify(&s->process, "STOPPING=1");
        logger_write(&s->log, LEVEL_NOTICE, "cairn is ready to exit");
        s->stopped = true;
    } else if (store_failure(s->store) || s->shutdown.forced) {
        survives(s, st);
        return;
    } else {
        logger_write(&s->log, LEVEL_WARNING, "Cannot shut down without losing data: %s",
                     s->error.message);
        waiting_refuse_shutdown(s);
    }
    output_flush(s);
}

static void work_towards_shutdown(struct server *s) {
    if (!s->shutdown.is_urgent && replication_drain(s->replication))
        s->wait_ms = MIN(s->wait_ms, 1);
    else
        shut_down(s);
}

static void run_cron(struct server *s) {
    struct server_stats *stats = &s->stats;
    s->next_cron_ms = s->now_ms + CRON_INTERVAL_MS;
    stopwatch_calibrate(&s->stopwatch);
    server_note_memory(s, mem_stats());
    hotkeys_tick(s);
    if (s->loading) replication_keep_alive(s->replication);
    stats->samples[stats->sample_count++ % RATE_SAMPLES] =
        (struct rate_sample){s->now_ms,          s->engine->stats.commands,
                             stats->input_bytes, stats->output_bytes,
                             stats->turns,       stats->turn_ns};
    if (s->now_ms < s->next_sweep_ms) return;

    s->next_sweep_ms = s->now_ms + SWEEP_INTERVAL_MS;
    connection_sweep(s);
    scrapers_sweep(s, s->now_ms);
    channel_cache_sweep(&s->migrate_channels, s->now_ms);
    encryption_tick(s);
    if (s->accepting_paused) listeners_set_paused(s, false);
}

static void on_wake(void *context, struct client *client) {
    connection_queue_write(context, connection_of(client));
}

static bool has_room(void *context, struct client *client) {
    return connection_has_room(context, connection_of(client));
}

/* A script has run for too long: one turn for the other clients, on a round of their own. */
static void on_interrupt(void *context) {
    struct server *s = context;
    if (s->stopped) return; /* Inside another program, which cannot exit, the script runs on. */
    if (!s->interrupt_round) s->interrupt_round = round_new(s);
    s->busy = s->current;
    round_yield(s->round);
    unit_wake_listeners_early(s->engine);
    take_turn(s, s->interrupt_round, 0);

    /* No checkpoint can be taken in the middle of a script, so without a log a signal must wait. */
    bool loses_nothing = store_info(s->store).logging == AOF_ON;
    if (s->shutdown.pending && (loses_nothing || s->shutdown.checkpoint == STORE_NO_SAVE))
        shut_down(s);
    if (s->stopped && s->process.is_ours) server_exit(s);
    s->current = s->busy;
    s->busy = NULL;
}

static void on_script_log(void *context, unsigned level, struct slice text) {
    const struct server *s = context;
    logger_write(&s->log, (enum log_level)level, "%.*s", SLICE_ARGS(text));
}

static struct host_memory measure_memory(void *context) {
    struct server *s = context;
    server_note_memory(s, mem_stats());
    struct host_memory memory = {.peak_bytes = s->stats.peak_memory,
                                 .startup_bytes = s->startup_memory,
                                 .resident_bytes = process_resident_bytes()};
    FOR_EACH_CONNECTION(c, &s->connections, all) memory.client_bytes += client_memory_of(c);
    return memory;
}

struct engine_listener server_engine_listener(struct server *s) {
    struct engine_listener listener = {.context = s,
                                       .wake = on_wake,
                                       .has_room = has_room,
                                       .denied = access_note_denied,
                                       .interrupt = on_interrupt,
                                       .log = on_script_log,
                                       .published = roles_note_published,
                                       .wait_for_replicas = waiting_for_replicas,
                                       .measure_memory = measure_memory};
    timing_listen(&listener);
    return listener;
}

void server_turn(struct server *s) {
    assert(!s->busy && !s->current && !engine_unit_is_open(s->engine));
    if (s->now_ms >= s->next_cron_ms) run_cron(s);
    s->wait_ms = take_turn(s, s->round, s->wait_ms);
    if (s->shutdown.pending && !s->stopped) work_towards_shutdown(s);
    if (UNLIKELY(replication_replacement(s->replication)) && !s->loading && !s->stopped)
        survives(s, roles_replace_data(s, &s->error));
    connection_free_closed(s);
}

enum status server_run(struct server *s, struct error *err) {
    while (!s->stopped) server_turn(s);
    *err = s->error;
    return s->failure;
}
