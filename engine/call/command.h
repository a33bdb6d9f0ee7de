/* A command is a row in its family's table and a function beside it. The row is all that the rest
 * of cairn knows of a command: nothing else goes by its name. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "engine/call/category.h"
#include "engine/call/key_spec.h"
#include "engine/core/opcode.h"
#include "engine/types/value.h"

enum command_flag {
    /* Those that COMMAND INFO reports. */
    CMD_WRITE = 1 << 0,
    CMD_READ = 1 << 1,
    CMD_DENY_OOM = 1 << 2, /* refused over `maxmemory` */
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
    CMD_MAY_WRITE = 1 << 20,        /* a read that stores what it has worked out, if it can */
    CMD_UNNAMED_KEYS = 1 << 21,     /* may reach keys that are not among its arguments */
    CMD_NAMED_PARTS = 1 << 22,      /* sees only the fields that it names; others may stay due */
    CMD_SELECTS_DB = 1 << 23,       /* argv[1] is the database of the commands after it */
    CMD_WORKS_AHEAD = 1 << 24,      /* The registry sets it for a row with `work_ahead`. */
    /* The registry sets this for a row without keys, unless it has the next, or is in the category
     * connection, pubsub, transaction or scripting. The reply waits for every write so far. */
    CMD_SHOWS_ALL = 1 << 25,
    CMD_SHOWS_NO_DATA = 1 << 26, /* also for subcommands that lack CMD_SHOWS_ALL */
    /* A container whose subcommands are only first arguments to ACL rules, as DEBUG's are in Redis.
     * Its `run` answers for one that is unknown. */
    CMD_ONE_FOR_ACL = 1 << 27,
};

/* What a prefetch hook works with. Nothing runs between its steps. */
struct prefetch {
    const struct slice *argv; /* of the right arity, but otherwise unchecked */
    size_t argc;
    struct value value; /* probably the first key's, and of the row's `prefetch_type` */
    unsigned step;      /* from 0 */
    uint64_t hash;      /* these two are the hook's own, to carry from step to step */
    const void *node;
};

/* Of the calls that SLOWLOG has taken. */
struct slow_totals {
    uint64_t count, sum_ns, max_ns;
};

/* A command that blocks is counted when it ends. */
struct command_stats {
    uint64_t calls, rejected, failed;
    /* The server keeps the rest. */
    uint64_t time_ns;
    struct durations *durations; /* NULL, or a block that the registry frees */
    struct slow_totals slow;
    /* Reading the clock twice would slow a quick command in a script by a sixth. So this many more
     * such calls go untimed, and are taken to last as long as the last one that was timed. */
    uint32_t untimed_calls, untimed_ns;
};

struct call;
struct client;
struct db;
struct engine;
struct key_list;

/* A table of rows ends with one that has no name. */
struct command {
    const char *name; /* in lower case */
    /* Gives one reply, or fails the call. It changes nothing before it knows that it will succeed,
     * unless it logs those changes itself. */
    enum status (*run)(struct call *call);
    int arity; /* counts the name; -n means n or more */
    unsigned flags;
    struct key_spec keys[KEY_SPECS_MAX];
    struct channel_spec channels;
    /* In place of that of its group, if any. The registry adds those that the flags imply. */
    unsigned categories;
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

    /* Where `keys` cannot tell a request's keys or their access: adds each with key_list_add. */
    void (*find_keys)(struct key_list *keys);
    /* Whether argv[index], from 1 on, may be a password, which is never shown or logged. */
    bool (*is_secret)(const struct slice *argv, size_t index);
    /* Fetches what the command will touch inside its first key's value. It is called for a batch
     * of requests in turn, once per step; a step reads only what the last one fetched, and returns
     * whether there is another. Before step 0 the start of `value.object` has been fetched. */
    bool (*prefetch)(struct prefetch *p);
    enum type prefetch_type;
    /* For a command that may take long: does a slice of that before it runs in `db`, changing no
     * key, and returns whether it can now run without a pause. It must run right without, too. */
    bool (*work_ahead)(struct client *client, struct db *db, const struct slice *argv, size_t argc);
    /* For a script: CMD_READ if this one is known not to write, CMD_DENY_OOM if it is known to
     * be refused over `maxmemory`, or else 0. The arguments are of the right arity. */
    unsigned (*script_flags)(struct engine *engine, const struct slice *argv);
    /* For a container such as OBJECT; then `run`, if set, serves the name alone. A subcommand's
     * arity counts both words. The registry adds HELP. */
    const struct command *subcommands;

    /* The registry fills these in, in its copy of the row. */
    uint32_t id;        /* small, and the same in every registry that was built alike */
    const char *called; /* `name`, unless it was renamed; empty if no request can name it */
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

static inline size_t command_key_spec_count(const struct command *c) {
    size_t count = 0;
    while (count < KEY_SPECS_MAX && c->keys[count].access) count++;
    return count;
}

/* The row that ACL rules and refusals name. */
static inline const struct command *command_for_acl(const struct command *c) {
    return c->parent && c->parent->flags & CMD_ONE_FOR_ACL ? c->parent : c;
}

/* Whether the positions of its keys depend on other arguments. */
bool command_keys_move(const struct command *c);

/* Where the first key is if the request has any, or 0 if that has to be sought. */
static inline size_t command_first_key_at(const struct command *c) {
    const struct key_spec *spec = &c->keys[0];
    if (LIKELY(spec->search == KEY_SEARCH_RANGE)) return (size_t)spec->first;
    return spec->search == KEY_SEARCH_COUNTED ? (size_t)spec->first + 1 : 0;
}

static inline bool command_arity_fits(const struct command *c, size_t argc) {
    return c->arity >= 0 ? argc == (size_t)c->arity : argc >= (size_t)-c->arity;
}

/* argv[index], or "(redacted)" for a secret. */
struct slice command_shown_argument(const struct command *c, const struct slice *argv,
                                    size_t index);

struct key_use {
    size_t index;    /* in argv */
    unsigned access; /* enum key_access */
};

/* The keys of one request or logged record. Start from all zeros; one list can serve many. */
struct key_list {
    const struct command *command;
    const struct slice *argv;
    size_t argc;
    struct buffer uses; /* of struct key_use */
};

/* Returns how many there are: none if `c` is NULL or the arguments do not fit it. */
size_t key_list_find(struct key_list *keys, const struct command *c, const struct slice *argv,
                     size_t argc);
void key_list_add(struct key_list *keys, size_t index, unsigned access);
void key_list_free(struct key_list *keys);

static inline size_t key_list_index(const struct key_list *keys, size_t i) {
    return ARRAY_ITEMS(&keys->uses, struct key_use)[i].index;
}

static inline unsigned key_list_access(const struct key_list *keys, size_t i) {
    return ARRAY_ITEMS(&keys->uses, struct key_use)[i].access;
}

static inline struct slice key_list_at(const struct key_list *keys, size_t i) {
    return keys->argv[key_list_index(keys, i)];
}
