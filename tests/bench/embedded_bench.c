/* libcairn beside LMDB used directly and SQLite in WAL mode, at equal durability: random writes and
 * reads of 14-byte keys and 64-byte values, on one thread.
 *
 *     embedded_bench EMPTY_FOLDER [SECONDS_PER_ROW] */
#include <cairn.h>
#include <lmdb.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/random.h"

enum { KEY_COUNT = 1000000, KEY_SIZE = 14, VALUE_SIZE = 64, MOST_IN_BATCH = 1000 };

struct pair {
    char key[KEY_SIZE];
    uint8_t value[VALUE_SIZE];
};

struct contender {
    const char *name;
    void (*open)(void);
    /* Whether a commit must survive a power cut. It must survive a kill either way. */
    void (*set_synced)(bool synced);
    void (*commit)(struct pair *pairs, size_t count);
    size_t (*read)(const char *key); /* Returns the value's size. */
    void (*close)(void);
};

static void require(bool succeeded, const char *what) {
    if (succeeded) return;
    fprintf(stderr, "embedded_bench: %s failed\n", what);
    exit(1);
}

#define REQUIRE_ZERO(call) require((call) == 0, #call)

static struct cairn *store;

static void store_open(void) {
    REQUIRE_ZERO(cairn_open("cairn", NULL, &store, NULL));
}

static void store_set_synced(bool synced) {
    REQUIRE_ZERO(cairn_configure(store, "appendfsync", synced ? "always" : "no", NULL));
}

static void store_commit(struct pair *pairs, size_t count) {
    struct cairn_bytes words[MOST_IN_BATCH][3];
    struct cairn_command commands[MOST_IN_BATCH];
    for (size_t i = 0; i < count; i++) {
        words[i][0] = (struct cairn_bytes){"SET", 3};
        words[i][1] = (struct cairn_bytes){pairs[i].key, KEY_SIZE};
        words[i][2] = (struct cairn_bytes){pairs[i].value, VALUE_SIZE};
        commands[i] = (struct cairn_command){words[i], 3};
    }
    if (count == 1)
        REQUIRE_ZERO(cairn_run(store, words[0], 3, NULL, NULL));
    else
        REQUIRE_ZERO(cairn_batch(store, commands, count, NULL, NULL));
}

static size_t store_read(const char *key) {
    const struct cairn_reply *reply;
    struct cairn_bytes words[] = {{"GET", 3}, {key, KEY_SIZE}};
    REQUIRE_ZERO(cairn_run(store, words, 2, &reply, NULL));
    return reply->size;
}

static void store_close(void) {
    REQUIRE_ZERO(cairn_close(store, NULL));
}

static MDB_env *env;
static MDB_dbi table;
static MDB_txn *reading;

static void lmdb_open(void) {
    REQUIRE_ZERO(mdb_env_create(&env));
    REQUIRE_ZERO(mdb_env_set_mapsize(env, 4 * GIB));
    REQUIRE_ZERO(mdb_env_open(env, "lmdb", MDB_NOSUBDIR | MDB_NOTLS, 0600));
    REQUIRE_ZERO(mdb_txn_begin(env, NULL, MDB_RDONLY, &reading));
    REQUIRE_ZERO(mdb_dbi_open(reading, NULL, 0, &table));
    mdb_txn_reset(reading);
}

static void lmdb_set_synced(bool synced) {
    REQUIRE_ZERO(mdb_env_set_flags(env, MDB_NOSYNC, !synced));
}

static void lmdb_commit(struct pair *pairs, size_t count) {
    MDB_txn *txn;
    REQUIRE_ZERO(mdb_txn_begin(env, NULL, 0, &txn));
    for (size_t i = 0; i < count; i++) {
        MDB_val key = {KEY_SIZE, pairs[i].key}, value = {VALUE_SIZE, pairs[i].value};
        REQUIRE_ZERO(mdb_put(txn, table, &key, &value, 0));
    }
    REQUIRE_ZERO(mdb_txn_commit(txn));
}

static size_t lmdb_read(const char *key) {
    MDB_val value;
    REQUIRE_ZERO(mdb_txn_renew(reading));
    REQUIRE_ZERO(mdb_get(reading, table, &(MDB_val){KEY_SIZE, (char *)key}, &value));
    mdb_txn_reset(reading);
    return value.mv_size;
}

static void lmdb_close(void) {
    mdb_txn_abort(reading);
    mdb_env_close(env);
}

static sqlite3 *database;
static sqlite3_stmt *upsert, *lookup;

static void sql(const char *statements) {
    require(sqlite3_exec(database, statements, NULL, NULL, NULL) == SQLITE_OK, statements);
}

static void sqlite_open(void) {
    REQUIRE_ZERO(sqlite3_open("sqlite", &database));
    sql("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA cache_size=-1000000;"
        "CREATE TABLE pairs(key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID");
    REQUIRE_ZERO(
        sqlite3_prepare_v2(database, "REPLACE INTO pairs VALUES(?, ?)", -1, &upsert, NULL));
    REQUIRE_ZERO(
        sqlite3_prepare_v2(database, "SELECT value FROM pairs WHERE key = ?", -1, &lookup, NULL));
}

static void sqlite_set_synced(bool synced) {
    sql(synced ? "PRAGMA synchronous=FULL" : "PRAGMA synchronous=OFF");
}

static void sqlite_commit(struct pair *pairs, size_t count) {
    if (count > 1) sql("BEGIN");
    for (size_t i = 0; i < count; i++) {
        sqlite3_bind_blob(upsert, 1, pairs[i].key, KEY_SIZE, SQLITE_STATIC);
        sqlite3_bind_blob(upsert, 2, pairs[i].value, VALUE_SIZE, SQLITE_STATIC);
        require(sqlite3_step(upsert) == SQLITE_DONE, "REPLACE");
        sqlite3_reset(upsert);
    }
    if (count > 1) sql("COMMIT");
}

static size_t sqlite_read(const char *key) {
    sqlite3_bind_blob(lookup, 1, key, KEY_SIZE, SQLITE_STATIC);
    require(sqlite3_step(lookup) == SQLITE_ROW, "SELECT");
    size_t size = (size_t)sqlite3_column_bytes(lookup, 0);
    sqlite3_reset(lookup);
    return size;
}

static void sqlite_close(void) {
    sqlite3_finalize(upsert);
    sqlite3_finalize(lookup);
    REQUIRE_ZERO(sqlite3_close(database));
}

static const struct contender contenders[] = {
    {"libcairn", store_open, store_set_synced, store_commit, store_read, store_close},
    {"LMDB", lmdb_open, lmdb_set_synced, lmdb_commit, lmdb_read, lmdb_close},
    {"SQLite", sqlite_open, sqlite_set_synced, sqlite_commit, sqlite_read, sqlite_close},
};

static const struct row {
    const char *name;
    size_t writes_per_commit; /* 0 for reads */
    bool synced;
} rows[] = {
    {"reads", 0, false},
    {"writes, synced", 1, true},
    {"writes, synced, 100 a commit", 100, true},
    {"writes, unsynced", 1, false},
    {"writes, unsynced, 100 a commit", 100, false},
};

static struct random generator;
static struct pair pairs[MOST_IN_BATCH];

static void make_key(char *key, uint64_t number) {
    memcpy(key, (char[]){'k', 'e', 'y', ':'}, 4);
    for (size_t i = KEY_SIZE; i-- > 4; number /= 10) key[i] = (char)('0' + number % 10);
}

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The synced commit at the end keeps this load's write-back out of the rows. */
static void fill(const struct contender *c) {
    for (size_t first = 0; first < KEY_COUNT; first += MOST_IN_BATCH) {
        for (size_t i = 0; i < MOST_IN_BATCH; i++) make_key(pairs[i].key, first + i);
        c->set_synced(first + MOST_IN_BATCH == KEY_COUNT);
        c->commit(pairs, MOST_IN_BATCH);
    }
}

static double operations_per_s(const struct contender *c, const struct row *row, double seconds) {
    enum { ROUND = 100 };
    c->set_synced(row->synced);
    double began = now_s(), operations = 0;
    for (; now_s() - began < seconds; operations += ROUND) {
        for (size_t i = 0; i < ROUND; i++)
            make_key(pairs[i].key, random_below(&generator, KEY_COUNT));
        for (size_t i = 0; i < ROUND; i += MAX(row->writes_per_commit, 1)) {
            if (row->writes_per_commit)
                c->commit(&pairs[i], row->writes_per_commit);
            else
                require(c->read(pairs[i].key) == VALUE_SIZE, "a read");
        }
    }
    return operations / (now_s() - began);
}

int main(int argc, char **argv) {
    double seconds = argc == 3 ? strtod(argv[2], NULL) : 3;
    if (argc < 2 || argc > 3 || seconds <= 0 || chdir(argv[1]) != 0) {
        fprintf(stderr, "usage: embedded_bench EMPTY_FOLDER [SECONDS_PER_ROW]\n");
        return 2;
    }
    for (size_t i = 0; i < MOST_IN_BATCH; i++) random_fill(&generator, pairs[i].value, VALUE_SIZE);
    double rates[COUNT_OF(rows)][COUNT_OF(contenders)];
    for (size_t c = 0; c < COUNT_OF(contenders); c++) {
        contenders[c].open();
        fill(&contenders[c]);
        for (size_t r = 0; r < COUNT_OF(rows); r++)
            rates[r][c] = operations_per_s(&contenders[c], &rows[r], seconds);
        contenders[c].close();
        sync();
    }
    printf("| Per second | %s | %s | %s | Ratio to the better |\n|---|---|---|---|---|\n",
           contenders[0].name, contenders[1].name, contenders[2].name);
    for (size_t r = 0; r < COUNT_OF(rows); r++)
        printf("| %s | %.0f | %.0f | %.0f | %.1f |\n", rows[r].name, rates[r][0], rates[r][1],
               rates[r][2], rates[r][0] / MAX(rates[r][1], rates[r][2]));
    return 0;
}
