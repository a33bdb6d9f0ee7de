/* libcairn in a process that sets locales, forks, closes its streams and runs many threads. */
#include "tests/unit/support/unit.h"

#include <ftw.h>
#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cairn.h>

struct fixture {
    char scratch[32], dir[64];
    struct cairn *db;
    const struct cairn_reply *reply;
    struct cairn_error err;
};

#define CALL(f, ...) cairn_call((f)->db, &(f)->reply, &(f)->err, __VA_ARGS__, NULL)
#define assert_done(status) assert_int_equal(status, CAIRN_OK)
#define assert_text(f, expected, ...)                                                              \
    do {                                                                                           \
        assert_done(CALL(f, __VA_ARGS__));                                                         \
        assert_string_equal((f)->reply->text, expected);                                           \
    } while (0)

static int setup(void **state) {
    struct fixture *f = *state = calloc(1, sizeof *f);
    snprintf(f->scratch, sizeof f->scratch, "/tmp/libcairn-host-XXXXXX");
    if (!mkdtemp(f->scratch)) return -1;
    snprintf(f->dir, sizeof f->dir, "%s/data", f->scratch);
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *at) {
    (void)info, (void)kind, (void)at;
    return remove(path);
}

static int teardown(void **state) {
    struct fixture *f = *state;
    setlocale(LC_ALL, "C");
    int failed = cairn_close(f->db, NULL) != CAIRN_OK;
    failed |= nftw(f->scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(f);
    return failed;
}

static void reopen(struct fixture *f) {
    assert_done(cairn_close(f->db, &f->err));
    assert_done(cairn_open(f->dir, NULL, &f->db, &f->err));
}

static void assert_child_succeeds(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Compiles the locale, since few machines have it ready. */
static void set_locale(struct fixture *f, char *name, char *charset) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", f->scratch, name);
    char *argv[] = {"localedef", "-i", name, "-f", charset, path, NULL};
    pid_t child;
    assert_int_equal(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ), 0);
    assert_child_succeeds(child);
    setenv("LOCPATH", f->scratch, 1);
    assert_non_null(setlocale(LC_ALL, name));
}

static void check_numbers(struct fixture *f) {
    assert_done(CALL(f, "ZSCORE", "z", "a"));
    assert_true(f->reply->real == 0.1 + 0.2);
    assert_text(f, "1.5", "GET", "float");
    assert_text(f, "2.5e-30", "HGET", "h", "lua");
    assert_text(f, "166.2742", "GEODIST", "places", "palermo", "catania", "km");
}

static void check_locale(struct fixture *f, char *name, char *charset) {
    set_locale(f, name, charset);
    reopen(f);
    assert_done(CALL(f, "ZADD", "z", "0.1", "a", "-INF", "low", "1.5e300", "high"));
    assert_done(CALL(f, "zincrby", "z", "0.2", "a"));
    assert_text(f, "1.5", "INCRBYFLOAT", "float", "15e-1");
    assert_int_equal(CALL(f, "INCRBYFLOAT", "float", "1,5"), CAIRN_REJECTED);
    assert_done(CALL(f, "GEOADD", "places", "13.361389", "38.115556", "palermo", "15.087269",
                     "37.502669", "catania"));
    assert_done(CALL(f, "RPUSH", "list", "a", "B"));
    assert_done(CALL(f, "SORT", "list", "ALPHA", "LIMIT", "0", "1"));
    assert_string_equal(f->reply->items[0].text, "B");
    assert_done(CALL(f, "EVAL", "redis.call('hset', 'h', 'lua', tostring(2.5e-30))", "0"));
    assert_text(f, "1.5 5 0.5 0.25 0.75 false \xe4I i", "EVAL",
                "return table.concat({1.5, tonumber('2.5') * 2, string.format('%.1f', 0.5),"
                " cjson.encode(0.25), cjson.decode('0.75'), tostring('a' < 'B'),"
                " ('\\228i'):upper(), ('I'):lower()}, ' ')",
                "0");
    assert_done(cairn_configure(f->db, "MAXMEMORY-POLICY", "VOLATILE-TTL", &f->err));
    check_numbers(f);
    reopen(f);
    check_numbers(f);
    assert_done(cairn_checkpoint(f->db, &f->err));
    reopen(f);
    check_numbers(f);

    char own[8];
    snprintf(own, sizeof own, "%.1f", 1.5);
    assert_string_equal(own, "1,5");
}

static void a_german_locale_makes_no_difference(void **state) {
    check_locale(*state, "de_DE", "ISO-8859-1");
}

static void a_turkish_locale_makes_no_difference(void **state) {
    check_locale(*state, "tr_TR", "ISO-8859-9");
}

static bool every_call_is_refused(struct fixture *f) {
    const struct cairn_bytes del[] = {{"DEL", 3}, {"k", 1}};
    const char *value;
    return CALL(f, "SET", "k", "child") == CAIRN_INVALID && !f->reply &&
           strstr(f->err.message, "fork") && CALL(f, "GET", "k") == CAIRN_INVALID &&
           cairn_run(f->db, del, 2, NULL, NULL) == CAIRN_INVALID &&
           cairn_batch(f->db, &(struct cairn_command){del, 2}, 1, NULL, NULL) == CAIRN_INVALID &&
           cairn_configure(f->db, "appendfsync", "no", NULL) == CAIRN_INVALID &&
           cairn_setting(f->db, "appendfsync", &value, NULL) == CAIRN_INVALID &&
           cairn_sync(f->db, NULL) == CAIRN_INVALID &&
           cairn_checkpoint(f->db, NULL) == CAIRN_INVALID &&
           cairn_close(f->db, NULL) == CAIRN_INVALID;
}

static void a_child_cannot_use_its_parents_store(void **state) {
    struct fixture *f = *state;
    reopen(f);
    assert_done(CALL(f, "SET", "k", "before"));
    pid_t child = fork();
    if (child == 0) _exit(!every_call_is_refused(f));
    assert_done(CALL(f, "APPEND", "k", " and after"));
    assert_child_succeeds(child);

    struct cairn *second;
    assert_int_equal(cairn_open(f->dir, NULL, &second, NULL), CAIRN_BUSY);
    reopen(f);
    assert_text(f, "before and after", "GET", "k");
}

/* Returns once the child is running. It ends when `hold`, a socket, is closed. */
static pid_t fork_idler(int *hold) {
    int ends[2];
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) abort();
    pid_t child = fork();
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0) _exit(write(ends[1], &byte, 1) != 1 || read(ends[1], &byte, 1) != 0);
    if (read(ends[0], &byte, 1) != 1) abort();
    *hold = ends[0];
    return child;
}

static void a_child_does_not_keep_the_folder_locked(void **state) {
    struct fixture *f = *state;
    reopen(f);
    int hold;
    pid_t child = fork_idler(&hold);
    reopen(f);
    close(hold);
    assert_child_succeeds(child);
}

/* As a program that goes into the background does. */
static void the_folder_opens_once_its_owner_has_ended_and_left_a_child(void **state) {
    struct fixture *f = *state;
    int life[2], started[2];
    char byte;
    assert_int_equal(pipe(life) | pipe(started), 0);
    pid_t owner = fork();
    if (owner == 0) {
        if (cairn_open(f->dir, NULL, &f->db, NULL) || CALL(f, "SET", "k", "v")) _exit(1);
        if (fork() != 0) _exit(0);
        close(life[1]);
        close(started[1]);
        _exit((int)read(life[0], &byte, 1));
    }
    close(started[1]);
    assert_int_equal(read(started[0], &byte, 1), 0);
    assert_child_succeeds(owner);
    enum cairn_status st = cairn_open(f->dir, NULL, &f->db, &f->err);
    close(life[1]);
    assert_done(st);
    assert_text(f, "v", "GET", "k");
}

static void no_data_file_takes_the_place_of_a_closed_stream(void **state) {
    struct fixture *f = *state;
    pid_t child = fork();
    if (child == 0) {
        for (int fd = 0; fd <= STDERR_FILENO; fd++) close(fd);
        if (cairn_open(f->dir, NULL, &f->db, NULL) || CALL(f, "SET", "k", "v")) _exit(1);
        struct stat facts;
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            if (fstat(fd, &facts) != 0 || !S_ISCHR(facts.st_mode)) _exit(1);
        _exit(0);
    }
    assert_child_succeeds(child);
}

static void writes_outlast_the_removal_of_the_folder(void **state) {
    struct fixture *f = *state;
    reopen(f);
    assert_done(CALL(f, "INCR", "count"));
    char moved[64];
    snprintf(moved, sizeof moved, "%s/moved", f->scratch);
    assert_int_equal(rename(f->dir, moved), 0);
    /* The store may notice half-way, and put new files there. */
    while (access(moved, F_OK) == 0) nftw(moved, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    while (access(f->dir, F_OK) != 0) assert_done(CALL(f, "INCR", "count"));
    assert_done(CALL(f, "INCR", "count"));
    int64_t count = f->reply->integer;
    reopen(f);
    assert_done(CALL(f, "INCR", "count"));
    assert_int_equal(f->reply->integer, count + 1);
}

enum { THREADS = 4, CALLS = 2000 };

/* Returns NULL if every reply was the thread's own. */
static void *count_and_echo(void *db) {
    const struct cairn_reply *reply;
    char own[32];
    snprintf(own, sizeof own, "%p", (void *)own);
    for (int i = 0; i < CALLS; i++)
        if (cairn_call(db, NULL, NULL, "INCR", "count", NULL) != CAIRN_OK ||
            cairn_call(db, &reply, NULL, "ECHO", own, NULL) != CAIRN_OK || sched_yield() != 0 ||
            strcmp(reply->text, own) != 0)
            return db;
    return NULL;
}

static void threads_that_share_a_store_get_their_own_replies(void **state) {
    struct fixture *f = *state;
    assert_done(cairn_open(NULL, NULL, &f->db, NULL));
    pthread_t threads[THREADS];
    void *failures[THREADS];
    for (size_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, count_and_echo, f->db);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], &failures[i]);
    for (size_t i = 0; i < THREADS; i++) assert_null(failures[i]);
    assert_done(CALL(f, "INCRBY", "count", "0"));
    assert_int_equal(f->reply->integer, THREADS * CALLS);
}

static void one_stores_data_does_not_count_against_another(void **state) {
    struct fixture *f = *state;
    const char *const limited[] = {"maxmemory", "1mb", NULL};
    struct cairn *big;
    assert_done(cairn_open(NULL, limited, &f->db, NULL));
    assert_done(cairn_open(NULL, NULL, &big, NULL));
    const char *fill = "redis.call('set', 'k', ('x'):rep(5e6))"; /* too long to be packed */
    assert_done(cairn_call(big, NULL, NULL, "EVAL", fill, "0", NULL));
    assert_done(CALL(f, "EVAL", fill, "0"));
    assert_done(cairn_close(big, NULL));
    assert_int_equal(CALL(f, "SET", "more", "v"), CAIRN_REJECTED);
}

int main(void) {
#define HOST_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)
    const struct CMUnitTest tests[] = {
        HOST_TEST(a_german_locale_makes_no_difference),
        HOST_TEST(a_turkish_locale_makes_no_difference),
        HOST_TEST(a_child_cannot_use_its_parents_store),
        HOST_TEST(a_child_does_not_keep_the_folder_locked),
        HOST_TEST(the_folder_opens_once_its_owner_has_ended_and_left_a_child),
        HOST_TEST(no_data_file_takes_the_place_of_a_closed_stream),
        HOST_TEST(writes_outlast_the_removal_of_the_folder),
        HOST_TEST(threads_that_share_a_store_get_their_own_replies),
        HOST_TEST(one_stores_data_does_not_count_against_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
