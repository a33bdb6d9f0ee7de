/* Frames' payloads: their records, and the credits that say who made them. An input is a run of
 * sized payloads. The same bytes then script a writer, whose authors must be read back. */
#include "engine/core/effects.h"
#include "fuzz/harness.h"

enum { SIGNERS = 70 };

static void read_any(struct slice input) {
    struct roster roster = {0};
    struct record_reader records = {0};
    uint64_t lsn = 1;
    for (struct cursor in = cursor_over(input); in.left > 0; lsn++) {
        struct slice payload = cursor_sized(&in), credits = payload_credits(payload);
        FUZZ_CHECK(credits_roster_lsn(credits, lsn) <= lsn);
        roster_read(&roster, credits, lsn, 1);
        record_reader_start(&records, payload, lsn);
        size_t size = credits.size;
        for (const struct record *record; (record = record_reader_next(&records));) {
            const struct author *author = roster_next(&roster);
            FUZZ_CHECK(*author_kind_name(author->kind) && author->name.size <= AUTHOR_TEXT_MAX);
            FUZZ_CHECK(credits.size > 0 || author->kind == AUTHOR_UNKNOWN);
            size += record->size;
        }
        FUZZ_CHECK(size <= payload.size);
    }
    record_reader_free(&records);
    roster_free(&roster);
}

struct signer {
    struct signature signature;
    uint8_t name;
};

static void describe(const struct signature *signature, struct buffer *out) {
    const struct signer *signer = CONTAINER_OF(signature, struct signer, signature);
    author_encode(out, &(struct author){AUTHOR_CLIENT, .name = slice_make(&signer->name, 1)});
}

/* Each record's argument is its author's name. Appends the payload to `log`, as an input. */
static void take_payload(struct effects *effects, struct roster *roster, struct buffer *log) {
    effects_end_unit(effects);
    struct effects_batch batch = effects_pending(effects);
    if (batch.unit_count == 0) return;
    struct record_reader records = {0};
    roster_read(roster, payload_credits(batch.payload), batch.first_lsn, batch.unit_count);
    record_reader_start(&records, batch.payload, batch.first_lsn);
    for (const struct record *record; (record = record_reader_next(&records));)
        FUZZ_CHECK(slice_equal(roster_next(roster)->name, record->argv[1]));
    FUZZ_CHECK(!records.cursor.failed);
    record_reader_free(&records);
    buffer_append_sized(log, batch.payload);
    effects_restart(effects);
}

static void write_and_read(struct slice script, struct buffer *log) {
    struct signer signers[SIGNERS];
    for (size_t i = 0; i < SIGNERS; i++)
        signers[i] = (struct signer){{AUTHOR_CLIENT, describe, 0}, (uint8_t)i};
    struct effects effects;
    struct roster roster = {0};
    effects_init(&effects);
    for (const uint8_t *step = script.data; script.size--; step++) {
        struct signer *signer = &signers[*step % SIGNERS];
        if (*step == '|') {
            take_payload(&effects, &roster, log);
        } else if (*step == '!') {
            effects_end_roster(&effects);
        } else if (*step >= 3 * SIGNERS) {
            signer->name += SIGNERS;
            signature_renew(&signer->signature);
        } else {
            effects_begin_record(&effects, &signer->signature, *step / SIGNERS, 1, OP_DEL, 1);
            effects_add_argument(&effects, slice_make(&signer->name, 1));
        }
    }
    take_payload(&effects, &roster, log);
    roster_free(&roster);
    effects_free(&effects);
}

void fuzz_one(struct slice input) {
    struct buffer log = {0};
    read_any(input);
    write_and_read(input, &log);
    buffer_free(&log);
}

void fuzz_describe(struct fuzz_plan *plan) {
    static const char *const targets[] = {"engine/core/author.c", "engine/core/effects.c",
                                          "engine/core/roster.c"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) fuzz_target(plan, targets[i]);
    fuzz_max_size(plan, 512);
    struct slice script = SLICE("abcabc|aabbcc|c!ab|ba");
    struct buffer log = {0};
    write_and_read(script, &log);
    fuzz_seed(plan, script);
    fuzz_seed(plan, buffer_slice(&log));
    fuzz_seed(plan, SLICE("\x08\x02\x00\x04\x01\x0b\x01\x01k")); /* of version 1 */
    buffer_free(&log);
}
