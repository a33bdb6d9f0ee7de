#include "tools/crashtest/reply_oracle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/glob.h"
#include "base/text.h"
#include "engine/call/call.h"
#include "engine/client/reply_reader.h"
#include "engine/dispatch/dispatch.h"
#include "server/commands/families.h"
#include "tools/crashtest/likeness.h"

/* An answer that was made at or after the recovered LSN. */
struct claim {
    struct answer answer;
    const struct sim_client *client;
};

struct judge {
    struct engine *engine;
    uint64_t lsn;
    struct reply_evidence evidence;
    struct trial_totals *totals;
    struct client client;
    bool runs_pfcount;
    uint32_t first_db;    /* that of the last request, when it began */
    struct buffer reply;  /* to that request */
    struct buffer claims; /* of struct claim */
    struct buffer words;  /* of struct slice */
};

static struct slice requests_of(const struct claim *c) {
    const struct exchange *e = c->answer.exchange;
    return slice_make(c->client->transcript.requests.data + e->start, e->end - e->start);
}

static enum status broken(const struct judge *j, const struct claim *c, const char *why,
                          struct slice now, struct error *err) {
    struct buffer text = {0};
    buffer_printf(&text, "client %d got ", c->client->socket->number);
    text_append_brief(&text, c->answer.last);
    if (c->answer.exchange) {
        buffer_printf(&text, " for ");
        text_append_brief(&text, requests_of(c));
    }
    buffer_printf(&text, " at LSN %" PRIu64 " or later; recovery reached LSN %" PRIu64 ", %s",
                  c->answer.last_moment.lsn, j->lsn, why);
    if (now.size) text_append_brief(&text, now);
    error_set(err, STATUS_DAMAGED, "%s", buffer_string(&text));
    buffer_free(&text);
    return STATUS_DAMAGED;
}

/* ---- Running requests again ---- */

static struct slice run(struct judge *j, const struct slice *argv, size_t argc) {
    j->client.reply.bytes.size = 0;
    dispatch_one(&j->client, argv, argc);
    j->runs_pfcount = false;
    return buffer_slice(&j->client.reply.bytes);
}

static void run_words(struct judge *j) {
    run(j, ARRAY_ITEMS(&j->words, struct slice), ARRAY_COUNT(&j->words, struct slice));
}

static void note_command(void *context, const struct call *call) {
    struct judge *j = context;
    j->totals->judged[call->command->id]++;
    j->runs_pfcount = strcmp(call->command->name, "pfcount") == 0;
}

/* PFCOUNT stores its count only if the disk has room, so the server may have left that undone. */
static const char *admit_write(void *context, size_t size, bool grows, size_t *more) {
    (void)size, (void)grows;
    *more = 0;
    return ((struct judge *)context)->runs_pfcount ? "MISCONF" : NULL;
}

/* Removes what is due by then, which would otherwise pass for a change that a request made. */
static void move_to(struct judge *j, int64_t wall_us) {
    engine_set_time(j->engine, wall_us);
    for (uint32_t db = REPERTOIRE_DATABASES; db-- > 0;) {
        j->client.db_index = db;
        run(j, repertoire_touch_expiring, REPERTOIRE_EXPIRING_WORDS);
    }
}

static bool is_null(struct slice reply) {
    struct cursor in = cursor_over(reply);
    struct reply_item item;
    return reply_read(&in, &item) && item.kind == REPLY_KIND_NULL;
}

static struct slice take_request(struct judge *j, struct cursor *requests) {
    transcript_take_words(requests, &j->words);
    return ARRAY_ITEMS(&j->words, struct slice)[0];
}

static bool is_like(struct judge *j, struct slice received, struct slice now) {
    return likeness_holds(&j->client, ARRAY_ITEMS(&j->words, struct slice),
                          ARRAY_COUNT(&j->words, struct slice), received, now);
}

/* The reply to EXEC is compared a command at a time. `queued` is empty if there was no MULTI. */
static bool say_the_same(struct judge *j, struct cursor queued, struct slice received,
                         struct slice now) {
    struct cursor in_a = cursor_over(received), in_b = cursor_over(now);
    struct reply_item a, b;
    if (!queued.left || !reply_read(&in_a, &a) || !reply_read(&in_b, &b) || a.count == 0 ||
        a.count != b.count)
        return is_like(j, received, now);
    j->client.db_index = j->first_db;
    while (in_a.left) {
        struct slice name = take_request(j, &queued);
        if (slice_is(name, "watch")) continue; /* It was refused at once. */
        if (!is_like(j, transcript_take_reply(&in_a), transcript_take_reply(&in_b))) return false;
        if (slice_is(name, "select")) run_words(j);
    }
    return true;
}

/* A relaxed exchange may begin with a write. Once recovered, that is not made again: another
 * client may have removed its key before the last request ran. */
static struct cursor requests_to_repeat(struct judge *j, const struct claim *c) {
    const struct exchange *e = c->answer.exchange;
    struct cursor in = cursor_over(requests_of(c));
    if (e->kind == SHOWS_RELAXED_DATA && c->answer.first_moment.lsn < j->lsn)
        for (size_t i = 1; i < e->request_count; i++) take_request(j, &in);
    return in;
}

static enum status judge_exchange(struct judge *j, const struct claim *c, struct error *err) {
    enum exchange_kind kind = c->answer.exchange->kind;
    if (kind == SHOWS_WATCHED_DATA && is_null(c->answer.last)) {
        if (c->answer.first_moment.lsn < j->lsn) return STATUS_OK;
        return broken(j, c, "which has no write after the WATCH", (struct slice){0}, err);
    }
    uint64_t digest = engine_digest(j->engine);
    struct cursor queued = {0};
    j->client.reply.protocol = c->client->transcript.protocol;
    j->engine->listener = (struct engine_listener){.context = j, .observe = note_command};
    for (struct cursor in = requests_to_repeat(j, c); in.left;) {
        if (slice_is(take_request(j, &in), "multi")) queued = in;
        j->first_db = j->client.db_index;
        run_words(j);
    }
    j->engine->listener = (struct engine_listener){0};
    j->reply.size = 0;
    buffer_append(&j->reply, buffer_slice(&j->client.reply.bytes));
    struct slice reply = buffer_slice(&j->reply);
    if (!say_the_same(j, queued, c->answer.last, reply))
        return broken(j, c, "where the reply is ", reply, err);
    if (engine_digest(j->engine) == digest) return STATUS_OK;
    return broken(j, c, "which lacks that write", (struct slice){0}, err);
}

/* An invalidation tells of a change that came after its moment, unless its key may have expired.
 * One without keys may come of flushing nothing. */
static enum status judge_invalidation(struct judge *j, const struct claim *c, struct cursor keys,
                                      struct error *err) {
    for (struct reply_item key; keys.left && reply_read(&keys, &key);) {
        if (j->evidence.promise != KEEPS_ALL_WRITES && glob_match(SLICE("r?"), key.text)) continue;
        if (!glob_match(SLICE("s?"), key.text))
            return broken(j, c, "which lacks that change", (struct slice){0}, err);
    }
    return STATUS_OK;
}

/* A keyspace event tells of a change that came after its moment. Only an expiry need not be on
 * disk, provided that it happens again. A message on a string's channel gives that string's value.
 */
static enum status judge_message(struct judge *j, const struct claim *c, struct error *err) {
    enum { CHANNEL = 2, PAYLOAD };
    struct cursor in = cursor_over(c->answer.last);
    transcript_take_words(&in, &j->words);
    const struct slice *words = ARRAY_ITEMS(&j->words, struct slice);
    if (slice_is(words[0], "invalidate")) return judge_invalidation(j, c, in, err);
    if (j->evidence.promise != KEEPS_ALL_WRITES && glob_match(SLICE("r?"), words[PAYLOAD]))
        return STATUS_OK;
    if (slice_equal(words[CHANNEL], SLICE("__keyevent@0__:expired"))) {
        struct slice count = run(j, (struct slice[]){SLICE("EXISTS"), words[PAYLOAD]}, 2);
        if (slice_equal(count, SLICE(":0\r\n"))) return STATUS_OK;
        return broken(j, c, "where that key lives on", (struct slice){0}, err);
    }
    if (glob_match(SLICE("__keyevent@*"), words[CHANNEL]) &&
        !glob_match(SLICE("*:expired"), words[CHANNEL]))
        return broken(j, c, "which lacks that change", (struct slice){0}, err);
    if (!glob_match(SLICE("s?"), words[CHANNEL])) return STATUS_OK;

    struct slice reply = run(j, (struct slice[]){SLICE("GET"), words[CHANNEL]}, 2);
    struct reply_item value;
    in = cursor_over(reply);
    if (reply_read(&in, &value) && slice_equal(value.text, words[PAYLOAD])) return STATUS_OK;
    return broken(j, c, "where the value is ", reply, err);
}

/* ---- Finding the claims ---- */

static bool echoes_its_argument(struct judge *j, const struct claim *c) {
    struct cursor in = cursor_over(requests_of(c));
    transcript_take_words(&in, &j->words);
    in = cursor_over(c->answer.last);
    struct reply_item item;
    return reply_read(&in, &item) &&
           slice_equal(item.text, ARRAY_ITEMS(&j->words, struct slice)[1]);
}

static bool holds_lost_value(const struct judge *j, struct slice answer) {
    const struct slice mark = SLICE(REPERTOIRE_VALUE_MARK);
    for (const uint8_t *at; (at = memmem(answer.data, answer.size, mark.data, mark.size));) {
        answer = slice_after(answer, (size_t)(at - answer.data));
        if (answer.size < REPERTOIRE_VALUE_SIZE) break;
        struct slice value = slice_prefix(answer, REPERTOIRE_VALUE_SIZE);
        if (write_history_came_after(j->evidence.writes, value, j->lsn)) return true;
        answer = slice_after(answer, REPERTOIRE_VALUE_SIZE);
    }
    return false;
}

/* `is_confirmed` if a WAITAOF that followed it on its connection has succeeded. */
static enum status consider(struct judge *j, struct claim c, bool is_confirmed, struct error *err) {
    enum exchange_kind kind = c.answer.exchange ? c.answer.exchange->kind : SHOWS_DATA;
    if (kind == SHOWS_ITS_ARGUMENT && !c.answer.was_refused && !echoes_its_argument(j, &c))
        return broken(j, &c, "and that is another request's reply", (struct slice){0}, err);
    enum crash_promise promise =
        is_confirmed && c.answer.exchange ? KEEPS_ALL_WRITES : j->evidence.promise;
    if (promise == KEEPS_ONLY_WAITAOF || c.answer.last_moment.lsn < j->lsn) return STATUS_OK;
    if (holds_lost_value(j, c.answer.last))
        return broken(j, &c, "which lacks the write of that value", (struct slice){0}, err);
    bool can_run_again =
        kind == SHOWS_RELAXED_DATA ? promise == KEEPS_ALL_WRITES : kind < SHOWS_SYNC;
    if (can_run_again && !c.answer.was_refused && !c.client->transcript.is_monitor)
        *ARRAY_PUSH(&j->claims, struct claim) = c;
    return STATUS_OK;
}

/* A command that always writes is never run again, unless the promise is broken. So it counts as
 * judged when its success was the last thing that a client heard, and recovery has kept it. */
static void count_kept_write(struct judge *j, const struct claim *c) {
    if (!c->answer.exchange || c->answer.exchange->kind != SHOWS_DATA || c->answer.was_refused ||
        c->answer.last.data[0] == '-' || c->answer.last_moment.lsn >= j->lsn ||
        j->evidence.promise == KEEPS_ONLY_WAITAOF)
        return;
    for (struct cursor in = cursor_over(requests_of(c)); in.left;) take_request(j, &in);
    struct request request = {.argv = ARRAY_ITEMS(&j->words, struct slice),
                              .argc = ARRAY_COUNT(&j->words, struct slice)};
    dispatch_resolve(j->engine, &request);
    if (request.command->flags & CMD_WRITE) j->totals->judged[request.command->id]++;
}

static enum status gather_claims(struct judge *j, const struct sim_client *client,
                                 struct error *err) {
    struct buffer answers = {0};
    enum status st = STATUS_OK;
    if (!transcript_read(&client->transcript, buffer_slice(&client->socket->output), &answers))
        st = error_set(err, STATUS_DAMAGED, "client %d got bytes that answer no request",
                       client->socket->number);
    size_t count = ARRAY_COUNT(&answers, struct answer);
    if (count)
        count_kept_write(j,
                         &(struct claim){ARRAY_ITEMS(&answers, struct answer)[count - 1], client});
    bool is_confirmed = false;
    for (size_t i = count; st == STATUS_OK && i-- > 0;) {
        struct answer a = ARRAY_ITEMS(&answers, struct answer)[i];
        st = consider(j, (struct claim){a, client}, is_confirmed, err);
        is_confirmed |= a.exchange && a.exchange->kind == SHOWS_SYNC &&
                        slice_equal(a.last, SLICE("*2\r\n:1\r\n:0\r\n"));
    }
    buffer_free(&answers);
    return st;
}

static int compare_times(const void *a, const void *b) {
    const struct claim *x = a, *y = b;
    const struct moment *m = &x->answer.last_moment, *n = &y->answer.last_moment;
    if (m->wall_us != n->wall_us) return m->wall_us < n->wall_us ? -1 : 1;
    if (x->client != y->client) return x->client < y->client ? -1 : 1;
    return x->answer.last.data < y->answer.last.data ? -1 : 1;
}

enum status reply_oracle_judge(struct reply_evidence evidence, struct engine *recovered,
                               struct trial_totals *totals, struct error *err) {
    struct judge j = {
        .engine = recovered, .evidence = evidence, .lsn = recovered->effects.lsn, .totals = totals};
    struct engine_host host = recovered->host;
    recovered->host = (struct engine_host){.context = &j, .admit_write = admit_write};
    server_add_commands(recovered->registry);
    client_init(&j.client, recovered);
    enum status st = STATUS_OK;
    for (size_t i = 0; i < evidence.client_count && st == STATUS_OK; i++)
        st = gather_claims(&j, &evidence.clients[i], err);
    struct claim *claims = ARRAY_ITEMS(&j.claims, struct claim);
    size_t count = ARRAY_COUNT(&j.claims, struct claim);
    if (count) qsort(claims, count, sizeof *claims, compare_times);
    for (const struct claim *c = claims; count > 0 && st == STATUS_OK; c++, count--) {
        move_to(&j, c->answer.last_moment.wall_us);
        st = c->answer.exchange ? judge_exchange(&j, c, err) : judge_message(&j, c, err);
        totals->answers_run_again++;
        totals->answers_ahead_of_disk += c->answer.last_moment.lsn > j.lsn;
    }
    client_destroy(&j.client);
    recovered->host = host;
    buffer_free(&j.claims);
    buffer_free(&j.words);
    buffer_free(&j.reply);
    return st;
}
