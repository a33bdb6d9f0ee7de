#include "server/core/timing.h"

#include "base/alloc.h"
#include "engine/client/blocking.h"

enum { QUICK_NS = 1000, UNTIMED_CALLS = 16 };

void timing_update(struct server *s) {
    uint64_t slow_us = (uint64_t)s->settings->slowlog_log_slower_than; /* -1 is never */
    s->plain_below_ns = 1000 * MIN(slow_us, (uint64_t)TIMING_LONG_NS / 1000);
    if (hotkeys_are_tracked(s->hotkeys)) s->plain_below_ns = 0;
}

static void count_slow(struct slow_totals *totals, uint64_t elapsed_ns) {
    totals->count++;
    totals->sum_ns += elapsed_ns;
    totals->max_ns = MAX(totals->max_ns, elapsed_ns);
}

void timing_record_details(struct server *s, const struct timed_run *run) {
    const struct command *command = run->request->command;
    struct command_stats *stats = command->stats;
    bool is_in_script = run->request->client != &run->connection->client;
    if (s->settings->latency_tracking) {
        if (!stats->durations) stats->durations = mem_zalloc(sizeof *stats->durations);
        stats->durations->counts[durations_bucket(run->elapsed_ns)]++;
    }
    if (run->elapsed_ns >= TIMING_LONG_NS) {
        latency_note(s, command->flags & CMD_FAST ? LATENCY_FAST_COMMAND : LATENCY_COMMAND,
                     run->elapsed_ns);
        if (!s->engine->running) store_set_time(s->store); /* The next command needs it right. */
    }
    if (slowlog_wants(s->settings, run->elapsed_ns) && !(command->flags & CMD_SKIP_SLOWLOG)) {
        slowlog_record(s, run->request, is_in_script ? NULL : run->connection, run->elapsed_ns);
        count_slow(&stats->slow, run->elapsed_ns);
        count_slow(&s->stats.slow, run->elapsed_ns);
    }
    if (hotkeys_are_tracked(s->hotkeys) && !is_in_script && !(command->flags & CMD_EXEC)) {
        uint64_t ticks = stopwatch_ticks(&s->stopwatch);
        hotkeys_note(s->hotkeys, run->request, run->elapsed_ns, run->reply_bytes);
        s->hotkeys->own_ns += stopwatch_lap_ns(&s->stopwatch, &ticks);
    }
}

static uint64_t read_ticks(void *context) {
    const struct server *s = context;
    return stopwatch_ticks(&s->stopwatch);
}

static uint64_t time_in_script(const struct server *s, const struct command *command,
                               uint64_t *ticks) {
    struct command_stats *stats = command->stats;
    if (stats->untimed_calls) {
        stats->untimed_calls--;
        return stats->untimed_ns;
    }
    uint64_t elapsed_ns = stopwatch_lap_ns(&s->stopwatch, ticks);
    /* Any other read may be quick on one key and very slow on the next. */
    if (command->flags & (CMD_FAST | CMD_WRITE) && elapsed_ns < MIN(QUICK_NS, s->plain_below_ns)) {
        stats->untimed_calls = UNTIMED_CALLS;
        stats->untimed_ns = (uint32_t)elapsed_ns;
    }
    return elapsed_ns;
}

static void on_ran(void *context, const struct request *request, size_t reply_bytes,
                   uint64_t *ticks) {
    struct server *s = context;
    struct client *sender = s->engine->running ? s->engine->running : request->client;
    uint64_t elapsed_ns = sender == request->client ? stopwatch_lap_ns(&s->stopwatch, ticks)
                                                    : time_in_script(s, request->command, ticks);
    if (timing_record(s,
                      (struct timed_run){request, connection_of(sender), elapsed_ns, reply_bytes}))
        *ticks = stopwatch_ticks(&s->stopwatch);
}

/* A command counts when it ends, so one that blocked has not been counted yet. */
static void on_wait_ended(void *context, struct client *client, bool failed) {
    struct server *s = context;
    const struct wait *wait = blocking_wait(client);
    const struct request request = {
        .client = client, .argv = wait->argv, .argc = wait->argc, .command = client->last_command};
    s->engine->stats.commands++;
    request.command->stats->calls++;
    request.command->stats->failed += failed;
    timing_record(s, (struct timed_run){.request = &request, .connection = connection_of(client)});
}

static void on_worked(void *context, enum chore chore, uint64_t *ticks) {
    static const enum latency_event events[] = {[CHORE_EXPIRY] = LATENCY_EXPIRY,
                                                [CHORE_EVICTION] = LATENCY_EVICTION,
                                                [CHORE_COMPACTION] = LATENCY_COMPACTION};
    struct server *s = context;
    uint64_t elapsed_ns = stopwatch_lap_ns(&s->stopwatch, ticks);
    if (chore == CHORE_EXPIRY) s->stats.expiry_ns += elapsed_ns;
    latency_note(s, events[chore], elapsed_ns);
}

void timing_listen(struct engine_listener *listener) {
    listener->read_ticks = read_ticks;
    listener->ran = on_ran;
    listener->wait_ended = on_wait_ended;
    listener->worked = on_worked;
}
