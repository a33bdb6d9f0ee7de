#include "server/core/round.h"

#include <assert.h>
#include <errno.h>

#include "base/alloc.h"
#include "engine/client/push.h"
#include "engine/dispatch/dispatch.h"
#include "server/core/output.h"
#include "server/core/timing.h"
#include "server/core/waiting.h"

enum {
    /* A round ends early enough for its clients to work on their replies during the next. */
    ROUND_CONNECTIONS = 16,
    ROUND_REQUESTS = 512,
    MAX_ROUND_CONNECTIONS = 256,
    ROUND_REPLY_BYTES = 256 * 1024,   /* so that they are still in the cache when they are sent */
    ROUND_REQUEST_BYTES = 256 * 1024, /* the same for their records, when they are logged */

    SHARED_SIZE = 256 * 1024,
    MIN_READ_SIZE = 64 * 1024,
    MAX_READ_SIZE = 1024 * 1024,
    MAX_INPUT_GROWTH = 16,        /* times what has come, since a stated length may be a lie */
    MAX_CARRIED_SIZE = 16 * 1024, /* of earlier input that is copied into the shared buffer */
    VISIT_SIZE = 256 * 1024,      /* of a backlog that runs before other clients have a turn */
    KEPT_ARGUMENT_BYTES = 64 * 1024,

    HTTP_WARNING_INTERVAL_MS = 60 * 1000,
};

struct round {
    struct server *server;
    struct connection *members[MAX_ROUND_CONNECTIONS];
    size_t member_count;
    size_t request_count, request_bytes, reply_bytes;
    /* Of the previous round, as a guess at this one. */
    bool mostly_waited;
    size_t usual_reply_size;

    struct request batch[DISPATCH_BATCH];
    const uint8_t *starts[DISPATCH_BATCH]; /* of each request in its connection's input */
    size_t batch_size;
    size_t next; /* in the batch, while it runs */

    size_t shared_size;
    struct resp_arguments arguments;
    uint8_t shared[SHARED_SIZE];
};

struct round *round_new(struct server *s) {
    struct round *r = mem_zalloc(sizeof *r);
    r->server = s;
    return r;
}

void round_free(struct round *r) {
    if (!r) return;
    buffer_free(&r->arguments.slices);
    mem_free(r);
}

/* When replies wait for a sync anyway, a short round gains nothing, and a long one lets more
 * clients share the sync. */
static bool will_wait_for_sync(const struct round *r) {
    const struct store_settings *settings = store_settings(r->server->store);
    return settings->appendonly && settings->appendfsync == AOF_ALWAYS && r->mostly_waited;
}

bool round_is_full(const struct round *r) {
    size_t room = will_wait_for_sync(r) ? MAX_ROUND_CONNECTIONS : ROUND_CONNECTIONS;
    return r->member_count >= room || r->request_count >= ROUND_REQUESTS ||
           r->request_bytes >= ROUND_REQUEST_BYTES ||
           r->request_count * r->usual_reply_size >= ROUND_REPLY_BYTES ||
           SHARED_SIZE - r->shared_size < MAX_CARRIED_SIZE + MIN_READ_SIZE;
}

static struct slice input_from(const struct connection *c, const uint8_t *start) {
    return slice_make(start, (size_t)(c->unread.data + c->unread.size - start));
}

/* Winds the input back to `start`, where a request begins that was parsed but cannot run now. */
static void pause_at(struct connection *c, const uint8_t *start) {
    if (start < c->unread.data) {
        c->unread = input_from(c, start);
        c->progress = (struct resp_progress){0};
    }
    c->paused = true;
}

/* A web page can make a browser POST to this port, with commands in the body. */
static bool drop_if_http(struct server *s, struct connection *c, struct slice name) {
    if (!slice_is(name, "post") && !slice_is(name, "host:")) return false;
    if (s->now_ms >= s->next_http_warning_ms) {
        s->next_http_warning_ms = s->now_ms + HTTP_WARNING_INTERVAL_MS;
        logger_write(&s->log, LEVEL_WARNING,
                     "Dropped %s, which spoke HTTP: a web page may be trying to reach this server",
                     connection_peer_text(s, c).text);
    }
    connection_close(s, c, "it spoke HTTP");
    return true;
}

/* CLIENT REPLY. What SUBSCRIBE and its kin answer are pushes, which always go out. */
static void apply_reply_mode(struct connection *c, const struct command *command, size_t mark) {
    const unsigned pushes = CMD_PUBSUB | CMD_WHILE_SUBSCRIBED;
    if (!command || (command->flags & pushes) != pushes) reply_truncate(&c->client.reply, mark);
    push_release(&c->client);
    if (connection_is_blocked(c)) output_mute_wake(c);
    if (c->reply_mode == REPLIES_SKIP_THIS) c->reply_mode = REPLIES_ON;
    if (c->reply_mode == REPLIES_SKIP_NEXT) c->reply_mode = REPLIES_SKIP_THIS;
    c->client.is_muted = c->reply_mode != REPLIES_ON || c->mute_wake;
}

static bool next_is_queued(const struct round *r, const struct connection *c) {
    const struct request *next = &r->batch[r->next];
    return r->next < r->batch_size && next->client == &c->client && next->command &&
           dispatch_would_queue(next);
}

static inline void run_request(struct round *r, struct connection *c, const struct request *request,
                               uint64_t *ticks) {
    struct server *s = r->server;
    const struct command *command = request->command;
    if (UNLIKELY(!command) && drop_if_http(s, c, request->argv[0])) return;
    size_t mark = c->client.reply.bytes.size, borrowed = c->client.reply.borrowed_bytes;
    uint64_t executed = s->engine->stats.commands;
    s->current = c;
    dispatch_run_alone(request);
    size_t reply_bytes = reply_size(&c->client.reply) - mark - borrowed;
    r->reply_bytes += c->client.reply.bytes.size - mark;
    if (UNLIKELY(c->reply_mode != REPLIES_ON)) apply_reply_mode(c, command, mark);

    bool ran =
        command && s->engine->stats.commands != executed; /* not queued, refused or blocked */
    /* Queueing is not timed, so the clock is read only after the last of a row. */
    if (UNLIKELY(!ran) && next_is_queued(r, c)) return;
    uint64_t elapsed_ns = stopwatch_lap_ns(&s->stopwatch, ticks);
    bool took_time =
        LIKELY(ran) && timing_record(s, (struct timed_run){request, c, elapsed_ns, reply_bytes});
    if (UNLIKELY(dispatch_serve_blocked(s->engine) || took_time))
        *ticks = stopwatch_ticks(&s->stopwatch);
}

static void run_batch(struct round *r) {
    struct server *s = r->server;
    if (r->batch_size) {
        store_set_time(s->store);
        dispatch_prepare(s->engine, r->batch, r->batch_size,
                         ARRAY_ITEMS(&r->arguments.slices, struct slice));
    }

    uint64_t began = stopwatch_ticks(&s->stopwatch), ticks = began;
    for (r->next = 0; r->next < r->batch_size;) {
        const uint8_t *start = r->starts[r->next];
        const struct request *request = &r->batch[r->next++];
        struct connection *c = connection_of(request->client);
        if (LIKELY(!c->paused && connection_may_run(c, input_from(c, start).size) &&
                   !(engine_is_paused(s->engine) && waiting_out_pause(s, request)) &&
                   dispatch_work_ahead(request))) {
            run_request(r, c, request, &ticks);
        } else {
            pause_at(c, start);
            ticks = stopwatch_ticks(&s->stopwatch); /* Work done ahead is not the next one's. */
        }
    }
    if (!s->busy) s->stats.command_ns += stopwatch_span_ns(&s->stopwatch, began, ticks);
    s->current = NULL;
    r->batch_size = 0;
    r->arguments.text_size = 0;
    buffer_reset(&r->arguments.slices, KEPT_ARGUMENT_BYTES);
}

static void refuse_malformed(struct server *s, struct connection *c, struct resp_result fault) {
    struct buffer message = {0};
    resp_describe_fault(fault, c->unread, &message);
    client_reply_error(&c->client, buffer_slice(&message));
    logger_write(&s->log, LEVEL_VERBOSE, "%s: %s", connection_peer_text(s, c).text,
                 buffer_string(&message));
    buffer_free(&message);
    connection_finish(s, c);
}

static struct resp_limits limits_for(const struct server *s, const struct connection *c) {
    return (struct resp_limits){
        .max_arguments = (size_t)s->settings->client_query_buffer_limit / sizeof(struct slice),
        .max_bulk_size = (size_t)s->engine->settings.proto_max_bulk_len,
        .unauthenticated = c->client.needs_auth,
    };
}

/* Parses until the batch is full, which gives RESP_REQUEST, or the input gives out. */
static struct resp_result fill_batch(struct round *r, struct connection *c) {
    const struct resp_limits limits = limits_for(r->server, c);
    struct resp_arguments *arguments = &r->arguments;
    struct resp_result result = {.verdict = RESP_REQUEST};
    struct slice unread = c->unread;
    while (r->batch_size < DISPATCH_BATCH && !resp_arguments_full(arguments)) {
        size_t size_before = arguments->slices.size;
        result = resp_parse(unread, &limits, &c->progress, arguments);
        if (result.verdict != RESP_REQUEST) break;
        size_t argc = (arguments->slices.size - size_before) / sizeof(struct slice);
        r->batch[r->batch_size] =
            (struct request){.client = &c->client, .argc = argc, .db_index = c->client.db_index};
        r->starts[r->batch_size] = unread.data;
        r->batch_size += argc > 0;
        r->request_count++;
        unread = slice_make(unread.data + result.size, unread.size - result.size);
    }
    r->request_bytes += c->unread.size - unread.size;
    c->unread = unread;
    return result;
}

static void take_requests(struct round *r, struct connection *c) {
    size_t size_before = c->unread.size;
    c->paused = false;
    while (c->round == r && !c->paused && c->unread.size) {
        if (!connection_may_run(c, c->unread.size) || size_before - c->unread.size > VISIT_SIZE) {
            c->paused = true;
            return;
        }
        struct resp_result result = fill_batch(r, c);
        if (result.verdict == RESP_INCOMPLETE) return;
        /* A fault counts only after what came before it has run: AUTH lifts limits. */
        if (result.verdict == RESP_REQUEST || r->batch_size)
            run_batch(r);
        else
            refuse_malformed(r->server, c, result);
    }
}

/* Returns how many bytes came. */
static size_t receive(struct server *s, struct connection *c, uint8_t *to, size_t room) {
    ssize_t size = s->transport->recv(s->transport, c->source.fd, to, room);
    if (size == 0) c->input_ended = true;
    if (size < 0 && errno != EAGAIN && errno != EINTR) connection_close(s, c, strerror(errno));
    if (size <= 0) return 0;
    c->active_ms = s->now_ms;
    c->reads++;
    c->input_bytes += (size_t)size;
    s->stats.input_bytes += (size_t)size;
    s->stats.reads++;
    return (size_t)size;
}

static void read_into_shared(struct round *r, struct connection *c) {
    uint8_t *start = r->shared + r->shared_size, *to = slice_copy(start, c->unread);
    if (c->input.data) buffer_free(&c->input);
    to += receive(r->server, c, to, (size_t)(r->shared + SHARED_SIZE - to));
    c->unread = slice_make(start, (size_t)(to - start));
    r->shared_size += c->unread.size;
}

/* Room for the rest of a long argument spares the copies that doubling would make. */
static size_t room_to_add(const struct connection *c) {
    size_t missing = resp_missing_size(c->unread, &c->progress);
    return MIN(missing, MAX_INPUT_GROWTH * c->unread.size) + MIN_READ_SIZE;
}

static void read_into_own(struct server *s, struct connection *c) {
    size_t used = c->input.size - c->unread.size, wanted = room_to_add(c);
    if (used >= c->unread.size) {
        buffer_drop_front(&c->input, used);
        used = 0;
    }
    if (c->input.capacity - c->input.size < MIN_READ_SIZE) buffer_reserve(&c->input, wanted);
    uint8_t *to = c->input.data + c->input.size;
    size_t room = MIN(c->input.capacity - c->input.size, (size_t)MAX_READ_SIZE);
    c->input.size += receive(s, c, to, room);
    c->unread = slice_after(buffer_slice(&c->input), used);
}

static void count_visit(struct server *s, struct connection *c, size_t request_count) {
    s->stats.visits++;
    s->stats.pipelines += request_count > 0;
    s->stats.pipelined += request_count;
    c->pipelines += request_count > 0;
    c->pipelined += request_count;
}

void round_serve(struct round *r, struct connection *c, bool readable) {
    struct server *s = r->server;
    if (c->round || c->phase == PHASE_CLOSED) return;
    assert(r->member_count < MAX_ROUND_CONNECTIONS && c != s->busy);
    c->round = r;
    r->members[r->member_count++] = c;
    link_remove(&c->ready);

    if (readable && c->unread.size <= MAX_CARRIED_SIZE)
        read_into_shared(r, c);
    else if (readable)
        read_into_own(s, c);
    size_t count_before = r->request_count;
    take_requests(r, c);
    count_visit(s, c, r->request_count - count_before);
}

/* Moves what has not run out of the shared buffer. */
static void release(struct server *s, struct connection *c) {
    c->round = NULL;
    connection_check_input_limit(s, c);
    if (c->unread.size == 0 || c->phase >= PHASE_DRAINING) {
        c->unread = (struct slice){0};
        if (c->input.data) buffer_free(&c->input);
    } else if (!c->input.data) {
        if (c->unread.size > MAX_CARRIED_SIZE)
            buffer_reserve(&c->input, c->unread.size + room_to_add(c));
        buffer_append(&c->input, c->unread);
        c->unread = buffer_slice(&c->input);
    }
    connection_queue_write(s, c);
}

void round_finish(struct round *r) {
    if (r->member_count == 0) return;
    run_batch(r);
    size_t waiting = 0;
    for (size_t i = 0; i < r->member_count; i++) {
        waiting += r->members[i]->client.awaited.lsn > r->server->committed.lsn;
        release(r->server, r->members[i]);
    }
    r->mostly_waited = 2 * waiting > r->member_count;
    r->usual_reply_size = r->reply_bytes / MAX(r->request_count, 1);
    r->member_count = r->request_count = r->request_bytes = r->reply_bytes = r->shared_size = 0;
}

const struct request *round_running_request(const struct round *r) {
    return &r->batch[r->next - 1];
}

void round_yield(struct round *r) {
    struct connection *running = connection_of(round_running_request(r)->client);
    while (r->batch_size > r->next) {
        r->batch_size--;
        pause_at(connection_of(r->batch[r->batch_size].client), r->starts[r->batch_size]);
    }
    for (size_t i = 0; i < r->member_count; i++) {
        struct connection *c = r->members[i];
        if (c == running) continue;
        c->paused |= c->unread.size > 0; /* It may not have been parsed to its end. */
        release(r->server, c);
    }
    r->members[0] = running;
    r->member_count = 1;
}
