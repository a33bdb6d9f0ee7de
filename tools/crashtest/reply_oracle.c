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
 * disk, since it happens again. A message on a string's channel gives that string's value. */
static enum status judge_message(struct judge *j, const struct claim *c, struct error *err) {
    enum { CHANNEL = 2, PAYLOAD };
    struct cursor in = cursor_over(c->answer.last);
    transcript_take_words(&in, &j->words);
    const struct slice *words = ARRAY_ITEMS(&j->words, struct slice);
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

static enum status gather_claims(struct judge *j, const struct sim_client *client,
                                 bool needs_waitaof, struct error *err) {
    struct buffer answers = {0};
    enum status st = STATUS_OK;
    if (!transcript_read(&client->transcript, buffer_slice(&client->socket->output), &answers))
        st = error_set(err, STATUS_DAMAGED, "client %d got bytes that answer no request",
                       client->socket->number);
    bool is_promised = !needs_waitaof;
    for (size_t i = ARRAY_COUNT(&answers, struct answer); st == STATUS_OK && i-- > 0;) {
        struct claim c = {ARRAY_ITEMS(&answers, struct answer)[i], client};
        const struct exchange *exchange = c.answer.exchange;
        enum exchange_kind kind = exchange ? exchange->kind : SHOWS_DATA;
        if (c.answer.was_refused || kind == SHOWS_NOTHING) continue;
        if (kind == SHOWS_SYNC) {
            is_promised |= slice_equal(c.answer.last, SLICE("*2\r\n:1\r\n:0\r\n"));
        } else if (kind == SHOWS_ITS_ARGUMENT) {
            if (!echoes_its_argument(j, &c))
                st = broken(j, &c, "and that is another request's reply", (struct slice){0}, err);
        } else if ((exchange ? is_promised : !needs_waitaof) &&
                   c.answer.last_moment.lsn >= j->lsn) {
            *ARRAY_PUSH(&j->claims, struct claim) = c;
        }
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
    struct judge j = {.engine = recovered, .lsn = recovered->effects.lsn};
    client_init(&j.client, recovered);
    enum status st = STATUS_OK;
    for (size_t i = 0; i < evidence.client_count && st == STATUS_OK; i++)
        st = gather_claims(&j, &evidence.clients[i], evidence.needs_waitaof, err);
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
