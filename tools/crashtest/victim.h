/* A server that this program starts, kills and starts again. It listens on 127.0.0.1, on a port
 * that was free before each start, and runs in a process group of its own. Nothing else is ever
 * connected to or signalled. */
#pragma once

#include <hiredis.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct victim {
    struct buffer argv; /* of owned strings, then NULL */
    struct buffer scratch_path, output_path;
    int port;
    int port_fd; /* keeps the system from giving the port to another while the server is down */
    pid_t pid;   /* 0 while it is down */
};

/* Puts a free port and a scratch folder in place of {port} and {dir} in `command`, which ends with
 * NULL. Where it has neither the placeholder nor the flag, adds --port or --dir. Call
 * victim_destroy even after a failure. */
MUST_USE enum status victim_init(struct victim *v, char *const *command, struct error *err);
void victim_destroy(struct victim *v); /* Kills it, and removes the scratch folder. */

/* Returns once it serves reads. A failure's message ends with the server's last output. */
MUST_USE enum status victim_start(struct victim *v, struct error *err);
MUST_USE enum status victim_connect(const struct victim *v, redisContext **out, struct error *err);
void victim_kill(struct victim *v);
