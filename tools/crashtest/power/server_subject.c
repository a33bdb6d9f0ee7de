/* A RESP server, under load from pipelining clients. */
#include <poll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tools/crashtest/power/record.h"
#include "tools/crashtest/power/subject.h"

enum { KEYS_PER_CLIENT = 60, LONGEST_PIPELINE = 6 };
enum { LONGEST_PAUSE_US = 2000, LONGEST_GENTLE_PAUSE_US = 30000 };
enum { PAUSE_AFTER_ERROR_US = 50000 }; /* so that some keys are left for when the fault is over */

struct writer {
    redisContext *connection;
    struct request requests[LONGEST_PIPELINE];
    unsigned sent, answered;
    int64_t resume_us;
};

struct server_subject {
    struct subject base;
    struct record *record;
    struct random random;
    bool is_fitted;
    redisContext *control; /* for the audit, and to ask for rewrites */
    uint64_t longest_pause_us;
    struct pollfd *polled;
    unsigned writer_count;
    struct writer writers[];
};

static struct server_subject *server_of(struct subject *subject) {
    return CONTAINER_OF(subject, struct server_subject, base);
}

static enum status hung_up(const redisContext *connection, struct error *err) {
    return error_set(err, STATUS_IO, "a connection failed: %s", connection->errstr);
}

static enum status connect_and_audit(struct server_subject *s, struct findings *findings,
                                     struct error *err) {
    enum status st = victim_connect(s->base.victim, &s->control, err);
    if (st != STATUS_OK) return st;
    if (!s->is_fitted) s->is_fitted = record_fit_to(s->record, s->control, &s->base.left_out);
    if (!s->is_fitted || !record_audit(s->record, s->control, findings))
        return hung_up(s->control, err);
    for (unsigned i = 0; i < s->writer_count && st == STATUS_OK; i++)
        st = victim_connect(s->base.victim, &s->writers[i].connection, err);
    return st;
}

static enum status server_recover(struct subject *subject, const struct plan *plan,
                                  struct findings *findings, struct error *err) {
    enum status st = victim_launch(subject->victim, -1, err);
    if (st != STATUS_OK) return st;
    drive_follow(subject->drive, plan, subject->victim->pid);
    if (victim_await_service(subject->victim, err) != STATUS_OK) return STATUS_DAMAGED;
    if (connect_and_audit(server_of(subject), findings, err) == STATUS_OK) return STATUS_OK;
    victim_quote_output(subject->victim, err);
    return STATUS_DAMAGED;
}

static enum status flush(redisContext *connection, struct error *err) {
    for (int done = 0; !done;)
        if (redisBufferWrite(connection, &done) != REDIS_OK) return hung_up(connection, err);
    return STATUS_OK;
}

static enum status send_batch(struct server_subject *s, struct writer *w, struct error *err) {
    unsigned wanted = 1 + (unsigned)random_below(&s->random, LONGEST_PIPELINE);
    w->sent = w->answered = 0;
    while (w->sent < wanted && record_send(s->record, w->connection, &w->requests[w->sent]))
        w->sent++;
    w->resume_us =
        clock_steady_us(&system_clock) + (int64_t)random_below(&s->random, s->longest_pause_us);
    return flush(w->connection, err);
}

static enum status take_reply(struct server_subject *s, struct writer *w, const redisReply *reply,
                              struct error *err) {
    if (w->answered == w->sent) return error_set(err, STATUS_IO, "it sent a reply to no request");
    struct request *request = &w->requests[w->answered];
    const char *error = record_take_reply(s->record, request, reply);
    if (request->replies_left == 0) {
        w->answered++;
        s->base.answers++;
        s->base.acknowledged += !request->has_failed;
    }
    if (!error) return STATUS_OK;
    w->resume_us = clock_steady_us(&system_clock) + PAUSE_AFTER_ERROR_US;
    if (s->base.drive->has_faulted) return STATUS_OK;
    return error_set(err, STATUS_IO, "it answers a write with %s", error);
}

/* Reads once. */
static enum status take_replies(struct server_subject *s, struct writer *w, struct error *err) {
    if (redisBufferRead(w->connection) != REDIS_OK) return hung_up(w->connection, err);
    for (enum status st = STATUS_OK;;) {
        redisReply *reply = NULL;
        if (redisGetReplyFromReader(w->connection, (void **)&reply) != REDIS_OK)
            return hung_up(w->connection, err);
        if (!reply) return STATUS_OK;
        st = take_reply(s, w, reply, err);
        freeReplyObject(reply);
        if (st != STATUS_OK) return st;
    }
}

static enum status server_work(struct subject *subject, struct error *err) {
    struct server_subject *s = server_of(subject);
    int64_t now_us = clock_steady_us(&system_clock);
    enum status st = STATUS_OK;
    for (unsigned i = 0; i < s->writer_count && st == STATUS_OK; i++) {
        struct writer *w = &s->writers[i];
        if (w->answered == w->sent && now_us >= w->resume_us) st = send_batch(s, w, err);
        s->polled[i] = (struct pollfd){.fd = w->connection->fd, .events = POLLIN};
    }
    if (st != STATUS_OK || poll(s->polled, s->writer_count, 1) <= 0) return st;
    for (unsigned i = 0; i < s->writer_count && st == STATUS_OK; i++)
        if (s->polled[i].revents) st = take_replies(s, &s->writers[i], err);
    return st;
}

/* A server refuses those that it lacks, or that must wait for another. No reply is read. */
static void server_ask_for_rewrite(struct subject *subject) {
    struct server_subject *s = server_of(subject);
    struct error ignored;
    if (random_one_in(&s->random, 3)) redisAppendCommand(s->control, "BGSAVE");
    redisAppendCommand(s->control, "BGREWRITEAOF");
    redisAppendCommand(s->control, "COMPACT");
    (void)flush(s->control, &ignored);
}

static void server_finish(struct subject *subject) {
    struct server_subject *s = server_of(subject);
    struct error ignored;
    for (unsigned i = 0; i < s->writer_count; i++) {
        struct writer *w = &s->writers[i];
        while (w->answered < w->sent && take_replies(s, w, &ignored) == STATUS_OK) continue;
        redisFree(w->connection);
        *w = (struct writer){0};
    }
    redisFree(s->control);
    s->control = NULL;
}

static void server_forget(struct subject *subject) {
    record_forget(server_of(subject)->record);
}

static void server_free(struct subject *subject) {
    struct server_subject *s = server_of(subject);
    record_free(s->record);
    buffer_free(&subject->left_out);
    mem_free(s->polled);
    mem_free(s);
}

struct subject *subject_of_server(struct victim *victim, struct drive *drive, unsigned clients,
                                  bool is_gentle, uint64_t seed) {
    static const struct subject_driver driver = {.recover = server_recover,
                                                 .work = server_work,
                                                 .ask_for_rewrite = server_ask_for_rewrite,
                                                 .finish = server_finish,
                                                 .forget = server_forget,
                                                 .free = server_free};
    struct server_subject *s = mem_zalloc(sizeof *s + clients * sizeof(struct writer));
    *s = (struct server_subject){.base = {.driver = &driver, .victim = victim, .drive = drive},
                                 .random = {seed},
                                 .longest_pause_us =
                                     is_gentle ? LONGEST_GENTLE_PAUSE_US : LONGEST_PAUSE_US,
                                 .polled = mem_alloc(clients * sizeof(struct pollfd)),
                                 .writer_count = clients};
    s->record = record_new(clients * KEYS_PER_CLIENT, random_next(&s->random));
    return &s->base;
}
