/* libcairn: Redis's data types and commands inside your own process, kept safe on disk.
 *
 *     struct cairn *db;
 *     struct cairn_error err;
 *     const struct cairn_reply *reply;
 *     if (cairn_open("data", NULL, &db, &err) != CAIRN_OK) return complain(err.message);
 *     if (cairn_call(db, &reply, &err, "INCR", "visits", NULL) == CAIRN_OK)
 *         printf("%lld\n", (long long)reply->integer);
 *     cairn_close(db, NULL);
 *
 * Durability. By default a write is on disk when its call returns. The folder is the same as
 * cairn-server's, and one process at a time may have it open.
 *
 * Threads. Any thread may call, and calls on one store take turns. They are all one client, so
 * SELECT, MULTI and WATCH apply to every thread; cairn_batch needs none of them. Different stores
 * are independent. Each has a few threads of its own, with all signals blocked, which expire keys,
 * sync and write checkpoints.
 *
 * Forks. A store stays with the process that opened it. In a child every call on it, cairn_close
 * included, gives CAIRN_INVALID and touches nothing. The child may open stores of its own, and this
 * folder once the parent has closed it or ended.
 *
 * The host's locale makes no difference. If a standard stream is closed, cairn_open puts /dev/null
 * in its place, so that nothing printed can land in a data file.
 *
 * Ownership. Arguments are borrowed only during the call. A reply belongs to the store, and is good
 * until the same thread's next call on that store has returned, so it may be passed to that call.
 *
 * Errors. Every function returns a status and, unless it is CAIRN_OK, puts a message in `err`,
 * which may be NULL. The library never prints, exits or installs a signal handler. It aborts if the
 * system refuses it memory or a thread, which loses no write that a kill would not. */
#ifndef CAIRN_H
#define CAIRN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CAIRN_API __attribute__((visibility("default")))

struct cairn;

enum cairn_status {
    CAIRN_OK,
    CAIRN_REJECTED, /* the command gave an error reply, such as WRONGTYPE; that is the message */
    CAIRN_INVALID,  /* an unknown setting, a bad value, or a call that makes no sense here */
    CAIRN_BUSY,     /* another store has the folder open */
    CAIRN_DAMAGED,  /* the folder's files are; the message says which cairn-recover command helps */
    /* The disk is full or takes no writes. The write was refused, reads go on, and writes resume
     * when that has passed. Seldom, a write proves bigger than foreseen after it is applied. Then
     * it is kept in memory until it fits, its message says so, and every command gives this status
     * meanwhile. */
    CAIRN_FULL,
    /* The system failed. If it was the log that could not be written or synced, the write may or
     * may not have survived and every later call fails too: close the store and open it again. */
    CAIRN_IO
};

struct cairn_error {
    char message[1024];
};

/* Any bytes. */
struct cairn_bytes {
    const void *data;
    size_t size;
};

/* Replies have the types that Redis gives them in RESP3. */
enum cairn_type {
    CAIRN_NULL,
    CAIRN_INTEGER, /* `integer`; a boolean is 0 or 1 */
    CAIRN_DOUBLE,  /* `real` */
    CAIRN_STRING,  /* `text` and `size` */
    CAIRN_STATUS,  /* the same, as in "OK" */
    CAIRN_ERROR,   /* the same, as in "ERR syntax error" */
    CAIRN_ARRAY,   /* `items` and `count`; a set is one too */
    CAIRN_MAP      /* the same, with keys and values in turn, so `count` is twice the pairs */
};

struct cairn_reply {
    enum cairn_type type;
    int64_t integer;
    double real;
    const char *text; /* may hold any bytes, and has a NUL after them */
    size_t size;
    const struct cairn_reply *items;
    size_t count;
};

/* Such as "0.2.0". */
CAIRN_API const char *cairn_version(void);

/* Opens the folder `dir`, creating it if need be, and recovers its data. With a NULL `dir` the data
 * is in memory only. `settings` is NULL, or names and values in turn and then NULL, as in
 * {"appendfsync", "everysec", "maxmemory", "1gb", NULL}. On failure `*out` is NULL. */
CAIRN_API enum cairn_status cairn_open(const char *dir, const char *const *settings,
                                       struct cairn **out, struct cairn_error *err);
/* Syncs what is not yet on disk and frees the store, even if that fails. No other call may be
 * under way. Accepts NULL. */
CAIRN_API enum cairn_status cairn_close(struct cairn *db, struct cairn_error *err);

/* Runs one command; argv[0] is its name. `reply` may be NULL. `*reply` is set with CAIRN_OK and
 * CAIRN_REJECTED, and otherwise NULL. A blocking command times out at once. Subscriptions and the
 * server's own commands, such as CONFIG and INFO, are not available. */
CAIRN_API enum cairn_status cairn_run(struct cairn *db, const struct cairn_bytes *argv, size_t argc,
                                      const struct cairn_reply **reply, struct cairn_error *err);
/* The same for arguments that are C strings. End them with NULL. */
CAIRN_API enum cairn_status cairn_call(struct cairn *db, const struct cairn_reply **reply,
                                       struct cairn_error *err, ...) __attribute__((sentinel));

struct cairn_command {
    const struct cairn_bytes *argv;
    size_t argc;
};

/* Runs the commands as one transaction with one sync: a crash leaves all of them or none. The reply
 * is an array of theirs. As with MULTI and EXEC, an unknown command or a wrong number of arguments
 * rejects the whole batch, while a command that fails as it runs has an error as its item and
 * undoes nothing. */
CAIRN_API enum cairn_status cairn_batch(struct cairn *db, const struct cairn_command *commands,
                                        size_t count, const struct cairn_reply **reply,
                                        struct cairn_error *err);

/* Changes a setting, as CONFIG SET does. */
CAIRN_API enum cairn_status cairn_configure(struct cairn *db, const char *name, const char *value,
                                            struct cairn_error *err);
/* Gives a setting's value, which is good for as long as a reply. */
CAIRN_API enum cairn_status cairn_setting(struct cairn *db, const char *name, const char **value,
                                          struct cairn_error *err);

/* Syncs the log, for when `appendfsync` is not "always". */
CAIRN_API enum cairn_status cairn_sync(struct cairn *db, struct cairn_error *err);
/* Writes a checkpoint now, which shortens the next opening. They also happen by themselves. */
CAIRN_API enum cairn_status cairn_checkpoint(struct cairn *db, struct cairn_error *err);

#ifdef __cplusplus
}
#endif

#endif
