/* Lua scripts: a cache of compiled ones by their SHA-1, and one interpreter that runs them.
 *
 * The interpreter is the system's Lua 5.1, in the sandbox of sandbox.c.
 * A script runs inside its caller's atomic unit and is logged as the writes that it makes, so the
 * cache is not stored; clients send a script again when they get NOSCRIPT. */
#pragma once

#include "engine/call/call.h"

enum { SHA_TEXT_SIZE = 40 };

struct script;

void scripts_free(struct scripts *s);           /* Accepts NULL. */
size_t scripts_count(const struct scripts *s);  /* Both accept NULL. */
size_t scripts_memory(const struct scripts *s); /* of the interpreter, in bytes */

bool script_is_caller(const struct call *call); /* Whether it comes from redis.call. */

/* In any letter case. NULL if there is none. */
struct script *script_find(struct engine *engine, struct slice sha);
/* Finds or compiles a script, or fails the call and returns NULL. Of those that were never
 * `pinned`, only the 500 last used stay. */
struct script *script_load(struct call *call, struct slice source, bool pinned);
struct slice script_sha(const struct script *script);

/* Runs it with the call's arguments from argv[3] on, of which `key_count` are keys, and replies. */
enum status script_run(struct call *call, struct script *script, size_t key_count, bool read_only);
/* The whole of SCRIPT KILL. */
enum status script_kill(struct call *call);
