#include "tools/crashtest/reply_oracle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/glob.h"
#include "base/text.h"
#include "engine/client/reply_reader.h"
#include "engine/dispatch/dispatch.h"

/* An answer that was made at or after the recovered LSN. */
struct claim {
    struct answer answer;
    const struct sim_client *client;
};

struct judge {
    struct engine *engine;
    uint64_t lsn;
    struct reply_evidence evidence;
    struct client client;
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
    return buffer_slice(&j->client.reply.bytes);
}

/* Removes what is due by then, which would otherwise pass for a change that a request made. */
static void move_to(struct judge *j, int64_t wall_us) {
    engine_set_time(j->engine, wall_us);
    for (uint32_t db = REPERTOIRE_DATABASES; db-- > 0;) {
        j->client.db_index = db;
        run(j, repertoire_touch_expiring, REPERTOIRE_EXPIRING_WORDS);
    }
}

static uint64_t digest_in_any_order(struct slice array) {
    struct cursor in = cursor_over(array);
    struct reply_item header;
    uint64_t sum = 0;
    if (!reply_read(&in, &header)) return 0;
    while (in.left) sum += hash_checksum(0, transcript_take_reply(&in));
    return sum;
}

static bool is_null(struct slice reply) {
    struct cursor in = cursor_over(reply);
    struct reply_item item;
    return reply_read(&in, &item) && item.kind == REPLY_KIND_NULL;
}

/* A blocking command has one null for a timeout, and another where it may not block. */
static bool say_the_same(enum exchange_kind kind, struct slice a, struct slice b) {
    if (kind == SHOWS_DATA_IN_ANY_ORDER) return digest_in_any_order(a) == digest_in_any_order(b);
    return slice_equal(a, b) || (is_null(a) && is_null(b));
}

static enum status judge_exchange(struct judge *j, const struct claim *c, struct error *err) {
    enum exchange_kind kind = c->answer.exchange->kind;
    if (kind == SHOWS_WATCHED_DATA && is_null(c->answer.last)) {
        if (c->answer.first_moment.lsn < j->lsn) return STATUS_OK;
        return broken(j, c, "which has no write after the WATCH", (struct slice){0}, err);
    }
    uint64_t digest = engine_digest(j->engine);
    struct slice reply = {0};
    j->client.reply.protocol = c->client->transcript.protocol;
    for (struct cursor in = cursor_over(requests_of(c)); in.left;) {
        transcript_take_words(&in, &j->words);
        reply = run(j, ARRAY_ITEMS(&j->words, struct slice), ARRAY_COUNT(&j->words, struct slice));
    }
    if (!say_the_same(kind, reply, c->answer.last))
        return broken(j, c, "where the reply is ", reply, err);
    if (engine_digest(j->engine) == digest) return STATUS_OK;
    return broken(j, c, "which lacks that write", (struct slice){0}, err);
}

/* A keyspace event tells of a change that came after its moment. Only an expiry need not be on
 * disk, provided that it happens again. A message on a string's channel gives that string's value.
 */
static enum status judge_message(struct judge *j, const struct claim *c, struct error *err) {
    enum { CHANNEL = 2, PAYLOAD };
    struct cursor in = cursor_over(c->answer.last);
    transcript_take_words(&in, &j->words);
    const struct slice *words = ARRAY_ITEMS(&j->words, struct slice);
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

static enum status gather_claims(struct judge *j, const struct sim_client *client,
                                 struct error *err) {
    struct buffer answers = {0};
    enum status st = STATUS_OK;
    if (!transcript_read(&client->transcript, buffer_slice(&client->socket->output), &answers))
        st = error_set(err, STATUS_DAMAGED, "client %d got bytes that answer no request",
                       client->socket->number);
    bool is_confirmed = false;
    for (size_t i = ARRAY_COUNT(&answers, struct answer); st == STATUS_OK && i-- > 0;) {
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
    struct judge j = {.engine = recovered, .evidence = evidence, .lsn = recovered->effects.lsn};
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
    buffer_free(&j.claims);
    buffer_free(&j.words);
    return st;
}
