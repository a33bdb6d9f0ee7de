/* The changes of a stretch of history, against snapshots of a store that ran random commands. */
#include "base/glob.h"
#include "engine/keyspace/db.h"
#include "recovery/past/changes.h"
#include "recovery/past/excerpt.h"
#include "tests/unit/support/store_rig.h"
#include "tests/unit/support/unit.h"

enum { MOMENTS = 60, QUERIES = 250 };

/* All the keys at one LSN. */
struct moment {
    uint64_t lsn;
    struct buffer keys; /* of each: its database, its digest and its name */
};

struct known_key {
    struct db_key key;
    uint64_t digest;
};

static struct moment take_moment(const struct engine *engine) {
    struct moment m = {.lsn = engine_lsn(engine)};
    for (uint32_t db = 0; db < engine->settings.databases; db++) {
        struct table_iterator it = {0};
        for (const struct entry *e; (e = table_next(&engine->dbs[db]->entries, &it));) {
            struct value value = entry_value(e);
            buffer_append_varint(&m.keys, db);
            buffer_append_varint(&m.keys, key_state_digest(&value, entry_deadline_ms(e)));
            buffer_append_sized(&m.keys, entry_key(e));
        }
    }
    return m;
}

static bool next_key(struct cursor *in, struct known_key *known) {
    if (in->left == 0) return false;
    known->key.db = (uint32_t)cursor_varint(in);
    known->digest = cursor_varint(in);
    known->key.name = cursor_sized(in);
    return true;
}

static uint64_t digest_at(const struct moment *m, struct db_key key) {
    struct cursor in = cursor_over(buffer_slice(&m->keys));
    for (struct known_key known; next_key(&in, &known);)
        if (db_key_compare(&known.key, &key) == 0) return known.digest;
    return 0;
}

static void assert_differences_are_listed(struct changes *changes, const struct moment *a,
                                          const struct moment *b) {
    struct cursor in = cursor_over(buffer_slice(&a->keys));
    for (struct known_key known; next_key(&in, &known);)
        if (globs_accept(&changes->selection->globs, known.key.name) &&
            digest_at(b, known.key) != known.digest)
            assert_non_null(changes_get(changes, known.key));
}

/* The name of one of its keys, as a glob; empty if there is none. */
static struct slice pick_name(const struct moment *m, struct random *random) {
    struct slice name = {0};
    struct cursor in = cursor_over(buffer_slice(&m->keys));
    uint64_t seen = 0;
    for (struct known_key known; next_key(&in, &known);)
        if (random_below(random, ++seen) == 0) name = known.key.name;
    return name;
}

static void assert_payload_fits(const struct changes *changes, const struct key_state *state) {
    struct value_env env = {.secret = &changes->secret, .settings = changes->folder->settings};
    struct rdb_value serialized;
    struct buffer scratch = {0};
    struct value value;
    struct error err;
    assert_true(rdb_open_dump(state->payload, &serialized));
    assert_int_equal(rdb_decode(&serialized, &env, &scratch, &value, &err), STATUS_OK);
    assert_int_equal(key_state_digest(&value, state->deadline_ms), state->digest);
    value_free(&value);
    buffer_free(&scratch);
}

/* Returns how many keys had changed. */
static size_t check_stretch(const struct recovery *folder, const struct moment *from,
                            const struct moment *to, struct slice glob) {
    struct write_selection selection = ALL_WRITES;
    selection.first_lsn = from->lsn + 1;
    selection.last_lsn = to->lsn;
    if (glob.size) *ARRAY_PUSH(&selection.globs, struct slice) = glob;
    struct changes changes = {.folder = folder, .selection = &selection};
    struct error err;
    if (changes_find(&changes, &err) != STATUS_OK) fail_msg("%s", err.message);
    size_t count = changes_count(&changes);
    for (size_t i = 0; i < count; i++) {
        const struct key_change *change = changes_at(&changes, i);
        assert_true(globs_accept(&selection.globs, change->key.name));
        assert_int_equal(change->before.digest, digest_at(from, change->key));
        assert_int_equal(change->after.digest, digest_at(to, change->key));
        if (change->before.digest) assert_payload_fits(&changes, &change->before);
    }
    assert_differences_are_listed(&changes, from, to);
    assert_differences_are_listed(&changes, to, from);
    changes_free(&changes);
    write_selection_free(&selection);
    return count;
}

static void changes_match_the_store_whatever_the_commands(void **state) {
    struct store_rig *rig = *state;
    store_rig_set(rig, "checkpoint-keep", "100");
    store_rig_open(rig);
    struct moment moments[MOMENTS];
    for (size_t i = 0; i < MOMENTS; i++) {
        store_rig_churn(rig, 100);
        store_rig_commit(rig);
        if (i % 12 == 11) store_rig_checkpoint(rig);
        moments[i] = take_moment(rig->engine);
    }
    store_rig_stop(rig);

    struct recovery folder = store_rig_recovery(rig);
    assert_int_equal(history_survey(&folder, &rig->err), STATUS_OK);
    size_t count = 0;
    for (size_t i = 0; i < QUERIES; i++) {
        size_t from = random_below(&rig->random, MOMENTS - 3);
        const struct moment *to = &moments[from + 1 + random_below(&rig->random, 3)];
        struct slice glob = i % 5 ? pick_name(to, &rig->random) : (struct slice){0};
        count += check_stretch(&folder, &moments[from], to, glob);
    }
    assert_true(count > QUERIES);
    recovery_free(&folder);
    for (size_t i = 0; i < MOMENTS; i++) buffer_free(&moments[i].keys);
}

static void an_excerpt_holds_only_what_is_wanted(void **state) {
    struct store_rig *rig = *state;
    store_rig_open(rig);
    store_rig_fill(rig, 2000, 100);
    store_rig_checkpoint(rig);
    store_rig_fill(rig, 2000, 100);
    const char *commands[] = {"SADD a 1",     "SADD b 2", "SUNIONSTORE c a b", "RENAME c wanted",
                              "SADD a later", "SET c 1",  "SMOVE wanted d 1"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) store_rig_send(rig, "%s", commands[i]);
    store_rig_commit(rig);
    uint64_t lsn = engine_lsn(rig->engine);
    store_rig_stop(rig);

    struct recovery folder = store_rig_recovery(rig);
    assert_int_equal(history_survey(&folder, &rig->err), STATUS_OK);
    struct excerpt excerpt;
    struct buffer globs = {0};
    excerpt_init(&excerpt, &folder, &globs);
    needs_want_name(&excerpt.needs, SLICE("wanted"));
    assert_int_equal(excerpt_reach(&excerpt, lsn, lsn, &rig->err), STATUS_OK);
    struct value value = entry_value(excerpt_find(&excerpt, 0, SLICE("wanted")));
    assert_int_equal(value_count(&value), 1);
    assert_int_equal(recovery_count_keys(excerpt.engine), 1);
    excerpt_free(&excerpt);
    recovery_free(&folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_RIG_TEST(changes_match_the_store_whatever_the_commands),
        STORE_RIG_TEST(an_excerpt_holds_only_what_is_wanted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
