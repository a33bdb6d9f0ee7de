/* Authors, from the writer's signatures through a log on disk to a reader that starts anywhere. */
#include "engine/core/effects.h"
#include "recovery/author_filter.h"
#include "recovery/log_authors.h"
#include "tests/unit/support/log_rig.h"

enum { SIGNERS = 200, FRAMES = 1500, LARGEST_VALUE = 400 };

struct signer {
    struct signature signature;
    uint32_t label;
};

struct story {
    struct log_rig *rig;
    struct effects effects;
    struct random random;
    struct signer signers[SIGNERS];
    uint32_t last_label;
    struct buffer labels;        /* of uint32_t: each record's author */
    struct buffer first_records; /* of size_t: each LSN's, from LSN 1 */
    uint64_t rosters, record_bytes, credit_bytes;
};

static void describe(const struct signature *signature, struct buffer *out) {
    const uint32_t *label = &CONTAINER_OF(signature, struct signer, signature)->label;
    author_encode(out, &(struct author){AUTHOR_CLIENT, .name = slice_make(label, sizeof *label)});
}

static void story_begin(struct story *s, struct log_rig *rig, uint64_t seed) {
    *s = (struct story){.rig = rig, .random = {seed}};
    effects_init(&s->effects);
    for (size_t i = 0; i < SIGNERS; i++)
        s->signers[i] = (struct signer){{AUTHOR_CLIENT, describe, 0}, ++s->last_label};
    log_rig_start(rig, 1, AOF_NO);
}

static void story_free(struct story *s) {
    effects_free(&s->effects);
    buffer_free(&s->labels);
    buffer_free(&s->first_records);
}

static void add_record(struct story *s, struct signer *signer, size_t size) {
    static const uint8_t value[LARGEST_VALUE];
    if (!s->effects.unit_open)
        *ARRAY_PUSH(&s->first_records, size_t) = ARRAY_COUNT(&s->labels, uint32_t);
    effects_begin_record(&s->effects, &signer->signature, 0, 1, OP_SET, 1);
    effects_add_argument(&s->effects, slice_make(value, size));
    *ARRAY_PUSH(&s->labels, uint32_t) = signer->label;
}

static void add_frame(struct story *s) {
    effects_end_unit(&s->effects);
    struct effects_batch batch = effects_pending(&s->effects);
    struct aof_frame frame = {
        .first_lsn = batch.first_lsn, .lsn_count = batch.unit_count, .payload = batch.payload};
    assert_true(batch.payload.size <= effects_pending_bytes(&s->effects));
    assert_ok(aof_writer_append(s->rig->writer, &frame, false, &s->rig->err));
    s->rosters +=
        credits_roster_lsn(payload_credits(frame.payload), frame.first_lsn) == frame.first_lsn;
    s->record_bytes += s->effects.bytes.size;
    s->credit_bytes += batch.payload.size - s->effects.bytes.size;
    effects_restart(&s->effects);
}

/* Clients mostly take turns, and now and then jump the queue, pipeline or change their names. */
static void write_at_random(struct story *s) {
    struct random *r = &s->random;
    size_t turn = 0, depth = 1;
    for (size_t frame = 0; frame < FRAMES; frame++) {
        for (uint64_t turns = 1 + random_below(r, random_one_in(r, 9) ? 80 : 8); turns--;) {
            turn = random_one_in(r, 40) ? random_below(r, SIGNERS)
                                        : (turn + !random_one_in(r, 30)) % SIGNERS;
            struct signer *signer = &s->signers[turn];
            if (random_one_in(r, 500)) {
                signer->label = ++s->last_label;
                signature_renew(&signer->signature);
            }
            if (random_one_in(r, 30)) depth = random_one_in(r, 9) ? 40 : 1 + random_below(r, 2);
            for (size_t i = 0; i < depth; i++) {
                add_record(s, signer, random_below(r, LARGEST_VALUE));
                if (!random_one_in(r, 5)) effects_end_unit(&s->effects);
            }
            if (random_one_in(r, 9)) effects_pending(&s->effects); /* as when the disk is full */
        }
        add_frame(s);
        /* A replica's segments begin wherever they like. */
        if (random_one_in(r, 300)) log_rig_rotate(s->rig);
    }
    log_rig_finish(s->rig);
}

struct reading {
    uint64_t known, unknown;
};

/* Passes over one frame in `skip`, if that is not 0. Fails on any author that is wrong. */
static struct reading read_from(struct story *s, uint64_t lsn, size_t frames, uint64_t skip) {
    struct reading seen = {0};
    struct log_authors authors = {.fs = s->rig->fs};
    struct aof_reader *reader;
    struct aof_frame frame;
    struct record_reader records = {0};
    assert_ok(aof_reader_open(s->rig->fs, &(struct aof_reader_options){.from_lsn = lsn}, &reader,
                              &s->rig->err));
    while (frames-- && aof_reader_next(reader, &frame, &s->rig->err) == STATUS_OK) {
        if (skip && random_one_in(&s->random, skip)) continue;
        size_t at = ARRAY_ITEMS(&s->first_records, size_t)[frame.first_lsn - 1];
        log_authors_enter(&authors, &frame);
        for (record_reader_start(&records, frame.payload, frame.first_lsn);
             record_reader_next(&records); at++) {
            const struct author *author = log_authors_next(&authors);
            ++*(author->kind == AUTHOR_UNKNOWN ? &seen.unknown : &seen.known);
            if (author->kind == AUTHOR_UNKNOWN) continue;
            assert_slice_equal(
                author->name, slice_make(&ARRAY_ITEMS(&s->labels, uint32_t)[at], sizeof(uint32_t)));
        }
        assert_false(records.cursor.failed);
    }
    record_reader_free(&records);
    log_authors_free(&authors);
    aof_reader_close(reader);
    return seen;
}

static void every_author_is_known_wherever_reading_starts(void **state) {
    struct story s;
    story_begin(&s, *state, 1);
    write_at_random(&s);
    assert_in_range(s.rosters, 3, 20);
    assert_int_equal(read_from(&s, 1, SIZE_MAX, 0).known, ARRAY_COUNT(&s.labels, uint32_t));
    for (size_t i = 0; i < 30; i++) {
        uint64_t lsn = 1 + random_below(&s.random, s.effects.lsn);
        struct reading seen = read_from(&s, lsn, 20, i % 2 ? 4 : 0);
        assert_true(seen.known > 0);
        assert_int_equal(seen.unknown, 0);
    }
    story_free(&s);
}

static void after_lost_frames_authors_are_unknown_until_the_next_roster(void **state) {
    struct story s;
    story_begin(&s, *state, 2);
    add_record(&s, &s.signers[0], 0);
    add_frame(&s);
    log_rig_rotate(s.rig);
    write_at_random(&s);
    log_rig_remove(s.rig, 1);
    struct reading seen = read_from(&s, 2, SIZE_MAX, 0);
    assert_true(seen.unknown > 0 && seen.known > seen.unknown);
    story_free(&s);
}

static void clients_that_take_turns_cost_under_a_hundredth_of_small_records(void **state) {
    struct story s;
    story_begin(&s, *state, 3);
    for (size_t i = 1; i <= 50000; i++) {
        add_record(&s, &s.signers[i % 50], 20);
        effects_end_unit(&s.effects);
        if (i % 25 == 0) add_frame(&s);
    }
    assert_true(s.credit_bytes * 100 < s.record_bytes);
    story_free(&s);
}

static bool selects(const char *client, const char *user, const struct author *author) {
    struct author_filter filter = {0};
    if (client) author_filter_add_client(&filter, client);
    if (user) author_filter_add_user(&filter, user);
    bool accepts = author_filter_accepts(&filter, author);
    author_filter_free(&filter);
    return accepts;
}

static void filter_takes_a_whole_name_address_or_host(void **state) {
    (void)state;
    struct author v4 = {AUTHOR_CLIENT, SLICE("ann"), SLICE("web"), SLICE("10.0.0.12:400")};
    struct author v6 = {AUTHOR_CLIENT, SLICE("ann"), SLICE(""), SLICE("[::1]:400")};
    static const char *const fitting[] = {"web", "10.0.0.12", "10.0.0.12:400"};
    static const char *const others[] = {"we", "ann", "10.0.0.1", "10.0.0.12:40", "client", "*"};
    for (size_t i = 0; i < COUNT_OF(fitting); i++) assert_true(selects(fitting[i], "ann", &v4));
    for (size_t i = 0; i < COUNT_OF(others); i++) assert_false(selects(others[i], NULL, &v4));
    assert_false(selects("web", "bob", &v4));
    assert_true(selects("::1", NULL, &v6) && selects("[::1]", NULL, &v6));
    assert_false(selects("", NULL, &v6));
    assert_true(selects("expiry", NULL, &(struct author){.kind = AUTHOR_EXPIRY}));
    assert_false(selects("unknown", NULL, &(struct author){0}));
    assert_true(selects(NULL, NULL, &(struct author){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOG_RIG_TEST(every_author_is_known_wherever_reading_starts),
        LOG_RIG_TEST(after_lost_frames_authors_are_unknown_until_the_next_roster),
        LOG_RIG_TEST(clients_that_take_turns_cost_under_a_hundredth_of_small_records),
        cmocka_unit_test(filter_takes_a_whole_name_address_or_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
