#include "tests/unit/support/unit.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cairn.h>

struct fixture {
    char dir[32];
    struct cairn *db;
    const struct cairn_reply *reply;
    struct cairn_error err;
};

#define BYTES(literal)                                                                             \
    { literal, sizeof(literal) - 1 }
#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CALL(f, ...) cairn_call((f)->db, &(f)->reply, &(f)->err, __VA_ARGS__, NULL)
#define assert_done(status) assert_int_equal(status, CAIRN_OK)
#define assert_message_has(f, text) assert_non_null(strstr((f)->err.message, text))

static int setup(void **state) {
    struct fixture *f = calloc(1, sizeof *f);
    snprintf(f->dir, sizeof f->dir, "/tmp/libcairn-test-XXXXXX");
    *state = f;
    return mkdtemp(f->dir) && cairn_open(f->dir, NULL, &f->db, NULL) == CAIRN_OK ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *at) {
    (void)info, (void)kind, (void)at;
    return remove(path);
}

static int teardown(void **state) {
    struct fixture *f = *state;
    int failed = cairn_close(f->db, NULL) != CAIRN_OK;
    failed |= nftw(f->dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(f);
    return failed;
}

static void reopen(struct fixture *f, const char *const *settings) {
    assert_done(cairn_close(f->db, &f->err));
    assert_done(cairn_open(f->dir, settings, &f->db, &f->err));
}

static bool has_checkpoint(const struct fixture *f) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/checkpoint-*.mdb", f->dir);
    glob_t found;
    int status = glob(pattern, 0, NULL, &found);
    globfree(&found);
    return status == 0;
}

static void binary_values_survive_reopening(void **state) {
    struct fixture *f = *state;
    const struct cairn_bytes set[] = {BYTES("SET"), BYTES("k\0"), BYTES("a\0\r\n")};
    const struct cairn_bytes get[] = {BYTES("GET"), BYTES("k\0")};
    assert_done(cairn_run(f->db, set, 3, NULL, NULL));
    reopen(f, NULL);
    assert_done(cairn_run(f->db, get, 2, &f->reply, &f->err));
    assert_int_equal(f->reply->size, 4);
    assert_memory_equal(f->reply->text, "a\0\r\n", 5);
}

static void replies_have_types(void **state) {
    struct fixture *f = *state;
    assert_done(CALL(f, "GET", "missing"));
    assert_int_equal(f->reply->type, CAIRN_NULL);
    assert_done(CALL(f, "SET", "empty", ""));
    assert_int_equal(f->reply->type, CAIRN_STATUS);
    assert_done(CALL(f, "GET", "empty"));
    assert_string_equal(f->reply->text, "");
    assert_done(CALL(f, "HSET", "h", "field", "value"));
    assert_int_equal(f->reply->integer, 1);
    assert_done(CALL(f, "HGETALL", "h"));
    assert_int_equal(f->reply->type, CAIRN_MAP);
    assert_int_equal(f->reply->count, 2);
    assert_done(CALL(f, "ZADD", "z", "1.5", "a", "2", "b"));
    assert_done(CALL(f, "ZRANGE", "z", "0", "-1", "WITHSCORES"));
    assert_string_equal(f->reply->items[1].items[0].text, "b");
    assert_int_equal(f->reply->items[0].items[1].type, CAIRN_DOUBLE);
    assert_true(f->reply->items[0].items[1].real == 1.5);
    assert_int_equal(CALL(f, "INCR", "z"), CAIRN_REJECTED);
    assert_int_equal(f->reply->type, CAIRN_ERROR);
    assert_message_has(f, "WRONGTYPE");
}

static void reply_may_be_an_argument_of_the_next_call(void **state) {
    struct fixture *f = *state;
    assert_done(CALL(f, "MSET", "pointer", "target", "target", "found"));
    assert_done(CALL(f, "GET", "pointer"));
    assert_done(CALL(f, "MGET", "target", f->reply->text));
    assert_string_equal(f->reply->items[1].text, "found");
}

static void batch_is_a_transaction(void **state) {
    struct fixture *f = *state;
    const struct cairn_bytes incr[] = {BYTES("INCR"), BYTES("n")};
    const struct cairn_bytes wrong_type[] = {BYTES("LPOP"), BYTES("n")};
    const struct cairn_bytes exec[] = {BYTES("EXEC")};
    struct cairn_command commands[] = {{incr, 2}, {wrong_type, 2}, {incr, 2}};
    assert_done(cairn_batch(f->db, commands, 3, &f->reply, &f->err));
    assert_int_equal(f->reply->items[1].type, CAIRN_ERROR);
    assert_int_equal(f->reply->items[2].integer, 2);

    commands[1] = (struct cairn_command){incr, 1};
    assert_int_equal(cairn_batch(f->db, commands, 3, &f->reply, &f->err), CAIRN_REJECTED);
    assert_message_has(f, "wrong number of arguments");
    commands[1] = (struct cairn_command){exec, 1};
    assert_int_equal(cairn_batch(f->db, commands, 3, &f->reply, &f->err), CAIRN_INVALID);
    assert_null(f->reply);
    assert_done(cairn_batch(f->db, NULL, 0, &f->reply, &f->err));
    assert_int_equal(f->reply->count, 0);
    assert_done(CALL(f, "GET", "n"));
    assert_string_equal(f->reply->text, "2");
}

static void nothing_can_make_a_call_wait_for_another_client(void **state) {
    struct fixture *f = *state;
    assert_done(CALL(f, "BLPOP", "queue", "0"));
    assert_int_equal(f->reply->type, CAIRN_NULL);
    assert_int_equal(CALL(f, "SUBSCRIBE", "news"), CAIRN_INVALID);
    assert_int_equal(cairn_run(f->db, NULL, 0, &f->reply, &f->err), CAIRN_INVALID);
}

static void stores_are_independent_and_a_folder_has_one(void **state) {
    struct fixture *f = *state, memory = {0};
    assert_int_equal(cairn_open(f->dir, NULL, &memory.db, &f->err), CAIRN_BUSY);
    assert_null(memory.db);
    assert_done(cairn_open(NULL, NULL, &memory.db, NULL));
    assert_done(CALL(&memory, "SET", "k", "v"));
    assert_int_equal(cairn_checkpoint(memory.db, NULL), CAIRN_INVALID);
    assert_done(CALL(f, "EXISTS", "k"));
    assert_int_equal(f->reply->integer, 0);
    assert_done(cairn_close(memory.db, NULL));
}

static void bad_settings_are_refused_by_name(void **state) {
    struct fixture *f = *state;
    struct cairn *db;
    const char *value;
    assert_int_equal(cairn_open(NULL, SETTINGS("port", "1"), &db, &f->err), CAIRN_INVALID);
    assert_message_has(f, "port: no such setting");
    assert_int_equal(cairn_open(NULL, SETTINGS("save"), &db, &f->err), CAIRN_INVALID);
    assert_int_equal(cairn_open(NULL, SETTINGS("dir", "x"), &db, &f->err), CAIRN_INVALID);
    assert_int_equal(cairn_configure(f->db, "appendfsync", "often", &f->err), CAIRN_INVALID);
    assert_int_equal(cairn_configure(f->db, "databases", "1", &f->err), CAIRN_INVALID);
    assert_done(cairn_configure(f->db, "MaxMemory", "1gb", &f->err));
    assert_done(cairn_setting(f->db, "maxmemory", &value, &f->err));
    assert_string_equal(value, "1073741824");
}

static void history_follows_the_same_defaults_as_in_the_server(void **state) {
    struct fixture *f = *state;
    const char *value;
    assert_done(cairn_setting(f->db, "history-keep", &value, &f->err));
    assert_string_equal(value, "24h");
    assert_done(cairn_configure(f->db, "maxmemory-policy", "allkeys-lru", &f->err));
    assert_done(cairn_setting(f->db, "history-keep", &value, &f->err));
    assert_string_equal(value, "0");
}

static void closing_without_a_log_keeps_the_data(void **state) {
    struct fixture *f = *state;
    assert_done(cairn_configure(f->db, "appendonly", "no", &f->err));
    assert_done(CALL(f, "SET", "k", "v"));
    reopen(f, NULL);
    assert_done(CALL(f, "GET", "k"));
    assert_string_equal(f->reply->text, "v");
}

static void checkpoints_happen_while_the_owner_is_idle_or_busy(void **state) {
    struct fixture *f = *state;
    reopen(f, SETTINGS("appendfsync", "no", "auto-aof-rewrite-min-size", "1"));
    assert_done(CALL(f, "SET", "k", "v"));
    for (int ms = 0; ms < 60000 && !has_checkpoint(f); ms++) usleep(1000);
    assert_true(has_checkpoint(f));
    for (int i = 0; i < 20000; i++) assert_done(CALL(f, "RPUSH", "list", "an element"));
    reopen(f, NULL);
    assert_done(CALL(f, "LLEN", "list"));
    assert_int_equal(f->reply->integer, 20000);
}

static void keys_expire_unread(void **state) {
    struct fixture *f = *state;
    assert_done(CALL(f, "SET", "k", "v", "PX", "1"));
    for (int ms = 0; ms < 60000 && CALL(f, "DBSIZE") == CAIRN_OK && f->reply->integer; ms++)
        usleep(1000);
    assert_int_equal(f->reply->integer, 0);
}

static void maxmemory_counts_data_once_although_two_threads_run_the_engine(void **state) {
    struct fixture *f = *state;
    reopen(f, SETTINGS("appendonly", "no", "save", "", "maxmemory", "40mb", "maxmemory-policy",
                       "allkeys-random"));
    static char value[100001];
    memset(value, 'x', sizeof value - 1);
    for (int i = 0; i < 260; i++) {
        if (i == 250) usleep(250000); /* for the store's thread to measure the heap */
        char key[16];
        snprintf(key, sizeof key, "%d", i);
        assert_done(CALL(f, "SET", key, value));
    }
    assert_done(CALL(f, "DBSIZE"));
    assert_int_equal(f->reply->integer, 260);
}

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(binary_values_survive_reopening),
        FIXTURE_TEST(replies_have_types),
        FIXTURE_TEST(reply_may_be_an_argument_of_the_next_call),
        FIXTURE_TEST(batch_is_a_transaction),
        FIXTURE_TEST(nothing_can_make_a_call_wait_for_another_client),
        FIXTURE_TEST(stores_are_independent_and_a_folder_has_one),
        FIXTURE_TEST(bad_settings_are_refused_by_name),
        FIXTURE_TEST(history_follows_the_same_defaults_as_in_the_server),
        FIXTURE_TEST(closing_without_a_log_keeps_the_data),
        FIXTURE_TEST(checkpoints_happen_while_the_owner_is_idle_or_busy),
        FIXTURE_TEST(keys_expire_unread),
        FIXTURE_TEST(maxmemory_counts_data_once_although_two_threads_run_the_engine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
