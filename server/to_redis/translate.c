#include "server/to_redis/translate.h"

#include "base/data.h"
#include "base/resp_put.h"
#include "engine/call/registry.h"
#include "engine/rdb/form.h"
#include "engine/types/hash_value.h"

/* ---- What each release lacks ---- */

/* The first releases that have something. 0 is none. */
struct novelty {
    const char *name;
    unsigned redis, valkey;
};

static bool is_classic_operator(struct slice word) {
    return slice_is(word, "and") || slice_is(word, "or") || slice_is(word, "xor") ||
           slice_is(word, "not");
}

/* After the keys there are only keywords and numbers. */
static bool aggregates_by_count(const struct record *record) {
    uint64_t key_count;
    if (!parse_uint64(record->argv[2], &key_count)) return false;
    for (size_t i = 3 + MIN(key_count, record->argc); i < record->argc; i++)
        if (slice_is(record->argv[i], "count")) return true;
    return false;
}

/* It has no name if every release that loads cairn's RDB files takes the record. */
static struct novelty novelty_of(const struct record *record) {
    switch (record->opcode) {
    case OP_HPEXPIREAT:
    case OP_HPERSIST: return (struct novelty){"field deadlines", RELEASE(7, 4), RELEASE(9, 0)};
    case OP_HSETEX: return (struct novelty){"HSETEX", RELEASE(8, 0), RELEASE(9, 0)};
    case OP_XDELEX: return (struct novelty){"XDELEX", RELEASE(8, 2), 0};
    case OP_XACKDEL: return (struct novelty){"XACKDEL", RELEASE(8, 2), 0};
    case OP_XNACK: return (struct novelty){"XNACK", RELEASE(8, 8), 0};
    case OP_XCFGSET:
    case OP_XIDMPRECORD: return (struct novelty){"idempotent producers", RELEASE(8, 8), 0};
    case OP_XTRIM:
        if (slice_is(record->argv[2], "maxlen")) break;
        return (struct novelty){"trimming with DELREF or ACKED", RELEASE(8, 2), 0};
    case OP_BITOP:
        if (is_classic_operator(record->argv[1])) break;
        return (struct novelty){"BITOP DIFF, DIFF1, ANDOR or ONE", RELEASE(8, 2), 0};
    case OP_ZUNIONSTORE:
    case OP_ZINTERSTORE:
        if (!aggregates_by_count(record)) break;
        return (struct novelty){"AGGREGATE COUNT", RELEASE(8, 8), 0};
    default: break;
    }
    return (struct novelty){0};
}

static bool has_field_deadlines(struct release r) {
    return release_reaches(r, RELEASE(7, 4), RELEASE(9, 0));
}

static enum status lacks(const struct translator *t, const char *what, struct error *err) {
    return error_set(err, STATUS_INVALID, "%s %u.%u has no %s", release_name(t->release),
                     RELEASE_ARGS(t->release.number), what);
}

/* ---- Writing ---- */

static void open_transaction(struct translator *t, struct buffer *out) {
    if (!t->is_in_transaction) RESP_PUT_COMMAND(out, SLICE("MULTI"));
    t->is_in_transaction = true;
}

static void put_as_logged(const struct command *command, const struct record *record,
                          struct buffer *out) {
    struct slice name = slice_of(command->name);
    resp_put_count(out, record->argc);
    resp_put_words(out, &name, 1);
    uint8_t *letters = out->data + out->size - 2 - name.size;
    for (size_t i = 0; i < name.size; i++) letters[i] = ascii_upper(letters[i]);
    resp_put_words(out, record->argv + 1, record->argc - 1);
}

static void put_on_key(struct buffer *out, struct slice name, struct slice key,
                       const struct slice *rest, size_t count) {
    resp_put_count(out, 2 + count);
    resp_put_words(out, (const struct slice[]){name, key}, 2);
    resp_put_words(out, rest, count);
}

static void put_field_deadline(struct buffer *out, struct slice key, struct slice deadline,
                               struct slice field) {
    RESP_PUT_COMMAND(out, SLICE("HPEXPIREAT"), key, deadline, SLICE("FIELDS"), SLICE("1"), field);
}

/* A Redis that lags takes no HPERSIST for a field whose deadline has passed by its own clock, but
 * lets that deadline be moved. */
static void postpone_fields(struct translator *t, const struct record *record, struct buffer *out) {
    struct integer_text digits;
    struct slice head[] = {SLICE("HPEXPIREAT"), record->argv[1],
                           integer_text(&digits, FIELD_DEADLINE_MAX_MS)};
    open_transaction(t, out);
    resp_put_count(out, record->argc + 1);
    resp_put_words(out, head, COUNT_OF(head));
    resp_put_words(out, record->argv + 2, record->argc - 2);
}

/* ---- Equivalents. Those that return false have found none. ---- */

/* HSETEX key [PXAT deadline | KEEPTTL] FIELDS count field value... */
static bool put_hsetex_plainly(struct translator *t, const struct record *record,
                               struct buffer *out) {
    const struct slice *argv = record->argv;
    bool sets = slice_is(argv[2], "pxat"), keeps = slice_is(argv[2], "keepttl");
    if (has_field_deadlines(t->release) ? keeps : sets) return false;
    size_t first = sets ? 6 : 4 + (size_t)keeps;
    if (sets) open_transaction(t, out);
    put_on_key(out, SLICE("HSET"), argv[1], argv + first, record->argc - first);
    for (size_t i = first; sets && i < record->argc; i += 2)
        put_field_deadline(out, argv[1], argv[3], argv[i]);
    return true;
}

/* XDELEX key [KEEPREF] IDS count id... */
static bool put_xdelex_plainly(const struct record *record, struct buffer *out) {
    size_t at = 2 + (size_t)slice_is(record->argv[2], "keepref");
    uint64_t count;
    if (!slice_is(record->argv[at], "ids") || !parse_uint64(record->argv[at + 1], &count) ||
        count != record->argc - at - 2)
        return false;
    put_on_key(out, SLICE("XDEL"), record->argv[1], record->argv + at + 2, count);
    return true;
}

static bool put_equivalent(struct translator *t, const struct record *record, struct buffer *out) {
    switch (record->opcode) {
    case OP_HSETEX: return put_hsetex_plainly(t, record, out);
    case OP_XDELEX: return put_xdelex_plainly(record, out);
    case OP_XCFGSET:
    case OP_XIDMPRECORD: t->has_left_out_producers = true; return true;
    default: return false;
    }
}

/* ---- RESTORE key deadline payload REPLACE ABSTTL ---- */

static unsigned version_of_payload(struct slice payload) {
    enum { ENDING_SIZE = 10 };
    if (payload.size < ENDING_SIZE) return UINT16_MAX;
    return (unsigned)load_le(payload.data + payload.size - ENDING_SIZE, 2);
}

static enum status put_portably(struct translator *t, const struct record *record,
                                const struct value *value, struct buffer *out, struct error *err) {
    struct rdb_choice choice = rdb_choose(value);
    bool has_deadlines = choice.form == FORM_HASH_DEADLINES;
    if (has_deadlines && !has_field_deadlines(t->release)) return lacks(t, "field deadlines", err);
    if (has_deadlines) {
        choice.form = FORM_HASH;
        open_transaction(t, out);
    } else if (choice.version > RDB_VERSION_PORTABLE) {
        choice.form = FORM_STREAM_ACTIVE_TIMES;
        t->has_left_out_producers = true;
    }
    struct buffer payload = {0};
    buffer_append_u8(&payload, choice.form);
    rdb_encode(value, choice, &payload);
    rdb_seal(&payload, 0, RDB_VERSION_PORTABLE);
    RESP_PUT_COMMAND(out, SLICE("RESTORE"), record->argv[1], record->argv[2],
                     buffer_slice(&payload), SLICE("REPLACE"), SLICE("ABSTTL"));
    buffer_free(&payload);

    struct hash_iterator it = {.hash = value};
    struct integer_text digits;
    for (struct field field; has_deadlines && hash_next(&it, &field);)
        if (field.deadline_ms != NO_DEADLINE)
            put_field_deadline(out, record->argv[1], integer_text(&digits, field.deadline_ms),
                               field.name);
    return STATUS_OK;
}

/* The value is built for a moment, and is no data that `maxmemory` should count. */
static enum status put_restore_again(struct translator *t, const struct record *record,
                                     struct buffer *out, struct error *err) {
    struct rdb_value serialized;
    if (!rdb_open_dump(record->argv[3], &serialized))
        return error_set(err, STATUS_DAMAGED, "a RESTORE's payload is damaged");
    struct buffer scratch = {0};
    struct value value = {0};
    int64_t *account = data_charge_to(NULL);
    enum status st = rdb_decode(&serialized, &t->engine->env, &scratch, &value, err);
    if (st == STATUS_OK && !value.object)
        st = error_set(err, STATUS_DAMAGED, "a RESTORE's payload is empty");
    if (st == STATUS_OK) {
        st = put_portably(t, record, &value, out, err);
        value_free(&value);
    }
    data_charge_to(account);
    buffer_free(&scratch);
    return st;
}

/* ---- A record ---- */

static enum status put_effect(struct translator *t, const struct record *record, struct buffer *out,
                              struct error *err) {
    const struct command *command = registry_by_opcode(t->engine->registry, record->opcode);
    if (!command || !command_arity_fits(command, record->argc))
        return error_set(err, STATUS_DAMAGED, "no command fits opcode %u", record->opcode);
    if (record->opcode == OP_RESTORE &&
        !release_reads(t->release, version_of_payload(record->argv[3])))
        return put_restore_again(t, record, out, err);
    struct novelty novelty = novelty_of(record);
    if (novelty.name && !release_reaches(t->release, novelty.redis, novelty.valkey))
        return put_equivalent(t, record, out) ? STATUS_OK : lacks(t, novelty.name, err);
    if (record->opcode == OP_HPERSIST && t->release.dialect == RDB_REDIS)
        postpone_fields(t, record, out);
    put_as_logged(command, record, out);
    return STATUS_OK;
}

enum status translate_record(struct translator *t, const struct record *record, struct buffer *out,
                             struct error *err) {
    struct integer_text digits;
    if (t->db != (int32_t)record->db)
        RESP_PUT_COMMAND(out, SLICE("SELECT"), integer_text(&digits, record->db));
    t->db = (int32_t)record->db;
    if (!record->ends_unit) open_transaction(t, out);
    enum status st = put_effect(t, record, out, err);
    if (st != STATUS_OK || !record->ends_unit) return st;
    if (t->is_in_transaction) RESP_PUT_COMMAND(out, SLICE("EXEC"));
    t->is_in_transaction = false;
    return STATUS_OK;
}
