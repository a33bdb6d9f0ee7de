/* Clients that wait for keys: see call_block in call/call.h. */
#pragma once

#include "engine/client/client.h"

struct command;

struct wait {
    const struct slice *keys;
    size_t key_count;
    enum type type;      /* the command runs again when a key has changed and holds this type */
    bool wake_on_delete; /* and also when it is gone or holds another */
    int64_t deadline_ms; /* on the steady clock, or NO_DEADLINE; then the reply is a null array */
    int64_t retry_ms; /* on that clock too, or 0: it runs again then, though no key has changed */
    enum status (*on_timeout)(struct reply *r); /* if that is to be another reply */
    /* What to run again, if not the call's own arguments. */
    const struct slice *argv;
    size_t argc;
};

struct blocking *blocking_new(const struct engine *engine);
void blocking_free(struct blocking *b);

struct blocking_totals {
    size_t keys;
    size_t keys_woken_by_delete;
    size_t timeouts;
};

struct blocking_totals blocking_totals(const struct blocking *b);
const struct wait *blocking_wait(const struct client *client); /* of one that is blocked */

/* Copies the wait, which has its `argv`. A client that is blocked already keeps its place. */
void blocking_add(struct client *client, const struct command *command, const struct wait *wait);
enum status blocking_reply_timeout(struct reply *r, const struct wait *wait);

/* Notes that a key, or any key of a database, has changed. */
void blocking_signal(struct blocking *b, uint32_t db, struct slice key);
void blocking_signal_db(struct blocking *b, uint32_t db);
/* Between atomic units: calls `run_again` for those who wait for the keys that became ready. A wait
 * ends with that call, unless the client is added once more. Returns whether any key was ready. */
typedef void blocking_runner(struct client *, const struct command *, const struct wait *);
bool blocking_serve(struct engine *engine, blocking_runner *run_again);
/* Times out those who are due, and returns the Unix time at which to call again. */
int64_t blocking_tick(struct engine *engine);

/* Ends a client's wait as a timeout would or, unless it is NULL, with the reply `error`. */
void blocking_interrupt(struct client *client, const char *error);
/* Ends it, if there is one, with no reply. */
void blocking_cancel(struct client *client);
