/* Lua scripts: a cache of compiled ones by their SHA-1, and one interpreter that runs them.
 *
 * The interpreter is the system's Lua 5.1, in the sandbox of sandbox.c.
 * A script runs inside its caller's atomic unit and is logged as the writes that it makes, so the
 * cache is not stored; clients send a script again when they get NOSCRIPT. */
#pragma once

#include "engine/call/call.h"

enum { SHA_TEXT_SIZE = 40 };

enum script_flag {
    SCRIPT_NO_WRITES = 1 << 0,
    SCRIPT_ALLOW_OOM = 1 << 1,
    SCRIPT_ALLOW_STALE = 1 << 2,
    SCRIPT_NO_CLUSTER = 1 << 3, /* With no cluster, what these two ask for always holds. */
    SCRIPT_ALLOW_CROSS_SLOT_KEYS = 1 << 4,
    SCRIPT_DECLARES_FLAGS = 1 << 5, /* is a function, or has a "#!lua" line */
};

extern const char *const script_flag_names[]; /* by bit; NULL for the last */

/* What can be run: a script of the cache, or a library's function. */
struct script {
    struct scripts *interpreter;
    const char *name; /* a cached script's is its SHA-1 */
    int function;     /* in Lua's registry */
    unsigned flags;
};

void scripts_free(struct scripts *s);           /* Accepts NULL. */
size_t scripts_count(const struct scripts *s);  /* Both accept NULL. */
size_t scripts_memory(const struct scripts *s); /* of the interpreter, in bytes */

bool script_is_caller(const struct call *call); /* Whether it comes from redis.call. */

/* In any letter case. NULL if there is none. */
struct script *script_find(struct engine *engine, struct slice sha);
/* Finds or compiles a script, or fails the call and returns NULL. Of those that were never
 * `pinned`, only the 500 last used stay. */
struct script *script_load(struct call *call, struct slice source, bool pinned);
/* Those of its "#!lua" line; none if that is wrong. */
unsigned script_declared_flags(struct slice source);

/* Runs it with the call's arguments from argv[3] on, of which `key_count` are keys, and replies. */
enum status script_run(struct call *call, struct script *script, size_t key_count, bool read_only);
/* The whole of SCRIPT KILL and FUNCTION KILL. */
enum status script_kill(struct call *call, bool is_function);

struct running_script {
    const struct script *script; /* NULL if there is none */
    const struct call *call;
    int64_t duration_ms;
};

struct running_script script_running(const struct engine *engine);
