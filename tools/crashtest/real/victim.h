/* A program that this one starts, kills and starts again, in a process group of its own. A server
 * listens on 127.0.0.1, on a port that was free before each start. Nothing else is ever connected
 * to or signalled. However this program ends, the kernel then kills that group. */
#pragma once

#include <hiredis.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define LOOPBACK "127.0.0.1"
enum { VICTIM_PATIENCE_SECONDS = 60 };

enum victim_kind { VICTIM_SERVER, VICTIM_PROGRAM };

struct victim {
    struct buffer argv; /* of owned strings, then NULL */
    struct buffer scratch_path;
    struct buffer data_path, output_path; /* in the scratch folder */
    int port;
    int port_fd;     /* keeps the system from giving the port to another while the server is down */
    pid_t pid;       /* 0 while it is down */
    int lifeline_fd; /* while it is up: closing this kills it */
};

#define VICTIM_NONE ((struct victim){.port_fd = -1}) /* It may be destroyed. */

/* Puts a free port and a scratch folder in place of {port} and {dir} in `command`, which ends with
 * NULL. Where a server has neither the placeholder nor the flag, adds --port or --dir. Call
 * victim_destroy even after a failure. */
MUST_USE enum status victim_init(struct victim *v, enum victim_kind kind, char *const *command,
                                 struct error *err);
void victim_destroy(struct victim *v); /* Kills it, and removes the scratch folder. */

bool victim_uses_data_path(struct victim *v);

/* Its standard output goes to `stdout_fd` or, if that is -1, with its errors to `output_path`. */
MUST_USE enum status victim_launch(struct victim *v, int stdout_fd, struct error *err);
/* Returns once a server serves reads. A failure's message ends with its last output. */
MUST_USE enum status victim_await_service(struct victim *v, struct error *err);
MUST_USE enum status victim_start(struct victim *v, struct error *err); /* Does both. */

enum victim_state { VICTIM_RUNS, VICTIM_FINISHED, VICTIM_FAILED };
/* Unless it runs, `err` says how it ended. */
enum victim_state victim_state(const struct victim *v, struct error *err);
void victim_quote_output(struct victim *v, struct error *err); /* Adds to the message. */

MUST_USE enum status victim_connect(const struct victim *v, redisContext **out, struct error *err);
void victim_signal(const struct victim *v, int signal_number); /* Does nothing while it is down. */
void victim_kill(struct victim *v);

/* Makes a folder whose name begins with `prefix` in `parent`, or in $TMPDIR if that is NULL. */
MUST_USE enum status scratch_create(struct buffer *path, const char *parent, const char *prefix,
                                    struct error *err);
void scratch_remove(const char *path); /* With all that is in it. */
