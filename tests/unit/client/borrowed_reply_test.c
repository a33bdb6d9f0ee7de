/* A reply that borrows strings must send what one that copies them holds. */
#include "engine/client/reply_output.h"
#include "engine/keyspace/disposal.h"
#include "tests/unit/support/engine_rig.h"

enum { BORROWER, COPIER, EDITOR };

struct stream {
    struct reply *reply;
    size_t sent;
    struct buffer received;
};

static struct stream start_borrowing(struct engine_rig *rig) {
    rig->clients[BORROWER].reply.may_borrow = true;
    return (struct stream){.reply = &rig->clients[BORROWER].reply};
}

/* As a socket that takes `most` bytes from `room` pieces. */
static void send_some(struct stream *s, size_t room, size_t most) {
    struct iovec pieces[64];
    size_t before = s->received.size;
    size_t count = reply_gather(s->reply, s->sent, reply_mark(s->reply), pieces, room);
    for (size_t i = 0; i < count; i++) {
        struct slice piece = slice_make(pieces[i].iov_base, pieces[i].iov_len);
        buffer_append(&s->received, slice_prefix(piece, most - (s->received.size - before)));
    }
    s->sent = reply_advance(s->reply, s->sent, s->received.size - before);
}

static void finish_and_compare(struct engine_rig *rig, struct stream *s) {
    while (s->sent < reply_mark(s->reply)) send_some(s, 64, SIZE_MAX);
    assert_true(
        slice_equal(buffer_slice(&s->received), buffer_slice(&rig->clients[COPIER].reply.bytes)));
    assert_int_equal(s->reply->borrowed_bytes, 0);
    buffer_free(&s->received);
}

#define BOTH_SEND(rig, ...) both_send(rig, (const char *[]){__VA_ARGS__, NULL})

static void both_send(struct engine_rig *rig, const char **words) {
    struct slice argv[8];
    size_t argc = 0;
    for (; words[argc]; argc++) argv[argc] = slice_of(words[argc]);
    dispatch_one(&rig->clients[BORROWER], argv, argc);
    dispatch_one(&rig->clients[COPIER], argv, argc);
}

static void edit_at_random(struct engine_rig *rig, struct random *random) {
    static const int sizes[] = {100, 5000, 16000, STRING_FLAT_MAX - 20, 70000, 600000};
    char key = (char)('a' + random_below(random, 3));
    int size = sizes[random_below(random, COUNT_OF(sizes))], n = (int)random_below(random, size);
    switch (random_below(random, 12)) {
    case 0: engine_rig_send(rig, EDITOR, "APPEND %c %020d", key, n); break;
    case 1: engine_rig_send(rig, EDITOR, "SETRANGE %c %d %d", key, n, n); break;
    case 2: engine_rig_send(rig, EDITOR, "SETBIT %c %d 1", key, n); break;
    case 3: engine_rig_send(rig, EDITOR, "BITFIELD %c INCRBY u8 %d 1", key, n); break;
    case 4: engine_rig_send(rig, EDITOR, "PFADD %c %d", key, n); break;
    case 5: engine_rig_send(rig, EDITOR, "PFCOUNT %c", key); break;
    case 6: engine_rig_send(rig, EDITOR, "COPY a %c REPLACE", key); break;
    case 7: engine_rig_send(rig, EDITOR, "RENAME %c b", key); break;
    case 8: engine_rig_send(rig, EDITOR, "DEL %c", key); break;
    case 9: engine_rig_send(rig, EDITOR, n % 4 ? "BITOP NOT c a" : "FLUSHALL"); break;
    default: engine_rig_send(rig, EDITOR, "SET %c %0*d", key, size, n);
    }
}

static void reply_is_unchanged_by_later_edits(void **state) {
    struct engine_rig *rig = *state;
    struct random random = unit_random();
    struct stream s = start_borrowing(rig);
    rig->engine->settings.hll_sparse_max_bytes = 0;
    size_t most_borrowed = 0;
    for (int step = 0; step < 600; step++) {
        edit_at_random(rig, &random);
        if (random_below(&random, 2))
            BOTH_SEND(rig, "MGET", "a", "b", "c");
        else
            BOTH_SEND(rig, "GETRANGE", "b", "77", "-5");
        most_borrowed = MAX(most_borrowed, s.reply->borrowed_bytes);
        send_some(&s, 1 + random_below(&random, 64), 1 + random_below(&random, 1 << step % 22));
        if (step % 3) continue;
        reply_drop_sent(s.reply, s.sent);
        s.sent = 0;
    }
    assert_true(most_borrowed > MIB);
    finish_and_compare(rig, &s);
}

static void sending_may_stop_at_any_byte(void **state) {
    struct engine_rig *rig = *state;
    struct stream s = start_borrowing(rig);
    engine_rig_send(rig, EDITOR, "SET a %05000d", 1);
    BOTH_SEND(rig, "MGET", "a", "a");
    while (reply_size(s.reply)) {
        send_some(&s, 2, 1);
        reply_drop_sent(s.reply, s.sent);
        s.sent = 0;
    }
    finish_and_compare(rig, &s);
}

static void string_that_only_a_reply_keeps_is_not_data(void **state) {
    struct engine_rig *rig = *state;
    struct stream s = start_borrowing(rig);
    engine_rig_send(rig, EDITOR, "MSET a 1 b 2");
    size_t bytes = disposal_live_bytes(rig->engine->disposal);
    engine_rig_send(rig, EDITOR, "MSET a %016000d b %0700000d", 1, 2);
    BOTH_SEND(rig, "MGET", "a", "b");
    assert_int_equal(s.reply->borrowed_bytes, 716000);
    engine_rig_send(rig, EDITOR, "MSET a 1 b 2");
    assert_int_equal(disposal_live_bytes(rig->engine->disposal), bytes);
    finish_and_compare(rig, &s);
    assert_int_equal(disposal_live_bytes(rig->engine->disposal), bytes);
}

static void loans_count_towards_max_reply_size(void **state) {
    struct engine_rig *rig = *state;
    struct stream s = start_borrowing(rig);
    engine_rig_send(rig, EDITOR, "SET a %05000d", 1);
    rig->engine->settings.max_reply_size = 12000;
    BOTH_SEND(rig, "MULTI");
    BOTH_SEND(rig, "GET", "a");
    BOTH_SEND(rig, "MGET", "a", "a");
    BOTH_SEND(rig, "GET", "a");
    BOTH_SEND(rig, "GET", "a");
    BOTH_SEND(rig, "EXEC");
    assert_int_equal(s.reply->borrowed_bytes, 10000);
    finish_and_compare(rig, &s);
}

static void string_with_too_many_loans_is_copied(void **state) {
    struct engine_rig *rig = *state;
    struct stream s = start_borrowing(rig);
    engine_rig_send(rig, EDITOR, "SET a %05000d", 1);
    for (size_t i = 0; i < UINT16_MAX + 10; i++)
        dispatch_one(&rig->clients[BORROWER], (struct slice[]){SLICE("GET"), SLICE("a")}, 2);
    assert_int_equal(reply_loan_count(s.reply), UINT16_MAX - 1);
    assert_int_equal(reply_size(s.reply), (UINT16_MAX + 10) * (strlen("$5000\r\n\r\n") + 5000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_RIG_TEST(reply_is_unchanged_by_later_edits),
        ENGINE_RIG_TEST(sending_may_stop_at_any_byte),
        ENGINE_RIG_TEST(string_that_only_a_reply_keeps_is_not_data),
        ENGINE_RIG_TEST(loans_count_towards_max_reply_size),
        ENGINE_RIG_TEST(string_with_too_many_loans_is_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
