/* A command is a row in its family's table and a function beside it. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "engine/keyspace/value.h"
#include "engine/opcode.h"

enum command_flag {
    /* Those that COMMAND INFO reports. */
    CMD_WRITE = 1 << 0,
    CMD_READ = 1 << 1,
    CMD_GROWS = 1 << 2, /* refused over `maxmemory`: "denyoom" */
    CMD_ADMIN = 1 << 3,
    CMD_PUBSUB = 1 << 4,
    CMD_NO_SCRIPT = 1 << 5,
    CMD_BLOCKING = 1 << 6,
    CMD_LOADING = 1 << 7,
    CMD_STALE = 1 << 8,
    CMD_SKIP_MONITOR = 1 << 9,
    CMD_SKIP_SLOWLOG = 1 << 10,
    CMD_FAST = 1 << 11,
    CMD_NO_AUTH = 1 << 12,
    CMD_NO_MULTI = 1 << 13,
    CMD_ALLOW_BUSY = 1 << 14,

    CMD_NOT_QUEUED = 1 << 15, /* runs at once inside MULTI */
    CMD_EXEC = 1 << 16,       /* admitted as what it will run; refusing it ends the transaction */
    CMD_WHILE_SUBSCRIBED = 1 << 17, /* allowed to a RESP2 subscriber */
    CMD_MAY_GROW = 1 << 18,         /* a script: keys are evicted first, but it is not refused */
    CMD_HAS_EFFECTS = 1 << 19,      /* no write, yet not for read-only scripts */
};

/* Where a command's keys are: argv[first] to argv[last], `step` apart, with a negative `last`
 * counting from the end; and, unless `count_at` is 0, as many more as argv[count_at] says, right
 * after it and `count_step` apart. */
struct key_spec {
    int8_t first, last, step;
    int8_t count_at, count_step;
};

/* clang-format off */
#define KEYS_FIRST {1, 1, 1, 0, 0}
#define KEYS_FIRST_TWO {1, 2, 1, 0, 0}
#define KEYS_ALL {1, -1, 1, 0, 0}
#define KEYS_RANGE(first, last, step) {first, last, step, 0, 0}
#define KEYS_COUNTED(at) {0, 0, 0, at, 1}
#define KEYS_FIRST_AND_COUNTED(at) {1, 1, 1, at, 1}
/* clang-format on */

/* What a prefetch hook works with. Nothing runs between its steps. */
struct prefetch {
    const struct slice *argv; /* of the right arity, but otherwise unchecked */
    size_t argc;
    struct value value; /* probably the first key's, and of the row's `prefetch_type` */
    unsigned step;      /* from 0 */
    uint64_t hash;      /* these two are the hook's own, to carry from step to step */
    const void *node;
};

struct command_stats {
    uint64_t calls, rejected, failed;
    uint64_t time_ns; /* kept by the server */
};

/* A table of rows ends with one that has no name. */
struct command {
    const char *name; /* in lower case */
    /* Gives one reply, or fails the call. It changes nothing before it knows that it will succeed,
     * unless it logs those changes itself. */
    enum status (*run)(struct call *call);
    int arity; /* counts the name; -n means n or more */
    unsigned flags;
    struct key_spec keys;
    /* Set if the log can hold this command. A call that changed something and logged nothing itself
     * is logged as it was given. */
    enum opcode opcode;

    /* The arguments, for the manual, COMMAND DOCS and the random workloads of the tests:
     *   KEYWORD, = or ~    itself          name      a placeholder, named as in Redis's manual
     *   [a b]              optional        <a|b c>   a choice, or with no bar just a group
     *   a...  <a b>...     one or more     [a b]...  any number
     * `numkeys`, `numfields` and `numids` are how many times the next repeated item comes. */
    const char *syntax;
    const char *summary;
    const char *difference; /* from Redis, if there is any */

    /* For keys that a key_spec cannot describe: appends their indexes in argv, as size_t. */
    void (*find_keys)(const struct slice *argv, size_t argc, struct buffer *indexes);
    /* Fetches what the command will touch inside its first key's value. It is called for a batch
     * of requests in turn, once per step; a step reads only what the last one fetched, and returns
     * whether there is another. Before step 0 the start of `value.object` has been fetched. */
    bool (*prefetch)(struct prefetch *p);
    enum type prefetch_type;
    /* For a container such as OBJECT; then `run`, if set, serves the name alone. A subcommand's
     * arity counts both words. The registry adds HELP. */
    const struct command *subcommands;

    /* The registry fills these in, in its copy of the row. */
    const char *group;
    const char *full_name; /* "object|encoding" */
    const struct command *parent;
    struct command_stats *stats;
};

/* The commands of one of Redis's groups, or some of them. */
struct command_family {
    const char *group;                   /* as COMMAND DOCS names it */
    const struct command *const *tables; /* ends with NULL */
};

#define COMMAND_TABLES(...) ((const struct command *const[]){__VA_ARGS__, NULL})

/* Where the first key is if the request has any, or 0 if its key_spec does not tell. */
static inline size_t command_first_key_at(const struct command *c) {
    if (LIKELY(c->keys.first) || !c->keys.count_at) return (size_t)c->keys.first;
    return (size_t)c->keys.count_at + 1;
}

static inline bool command_arity_fits(const struct command *c, size_t argc) {
    return c->arity >= 0 ? argc == (size_t)c->arity : argc >= (size_t)-c->arity;
}

/* Appends to `indexes`, as size_t, where the keys are in a request of the right arity. Returns
 * false if a count of keys in it is wrong. */
bool command_find_keys(const struct command *c, const struct slice *argv, size_t argc,
                       struct buffer *indexes);

/* The keys of one request or logged record. Start from all zeros; one list can serve many. */
struct key_list {
    const struct slice *argv;
    struct buffer indexes;
};

/* Returns how many there are: none if `c` is NULL or the arguments do not fit it. */
size_t key_list_find(struct key_list *keys, const struct command *c, const struct slice *argv,
                     size_t argc);
void key_list_free(struct key_list *keys);

static inline size_t key_list_index(const struct key_list *keys, size_t i) {
    return ARRAY_ITEMS(&keys->indexes, size_t)[i];
}

static inline struct slice key_list_at(const struct key_list *keys, size_t i) {
    return keys->argv[key_list_index(keys, i)];
}
