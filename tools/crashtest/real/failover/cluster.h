/* Three or five machines in name, each with a real server and a real Sentinel, which know each
 * other only by the ports of their proxies. The tester's own questions go to the real ports, past
 * any cut. One thread owns a cluster, and its processes end with that thread. */
#pragma once

#include <stdio.h>

#include "tools/crashtest/real/failover/network.h"
#include "tools/crashtest/real/victim.h"

#define CLUSTER_NAME "crashtest"

struct cluster_options {
    char *const *command;  /* of a server */
    const char *sentinel;  /* the program */
    const char *keep_path; /* where the folder of logs goes; NULL is $TMPDIR */
    unsigned size;
    bool has_stock_timers;
};

struct process {
    struct victim victim;
    char name[32];
    int public_port;
    int log_fd;
    redisContext *connection; /* for questions; NULL until the next */
};

struct cluster {
    const struct cluster_options *options;
    struct network *network;
    struct process servers[MOST_MACHINES], sentinels[MOST_MACHINES];
    unsigned primary; /* the machine that had it when the cluster last settled */
    struct buffer logs_path;
    FILE *story;
};

/* Returns once it has settled. Call cluster_destroy even after a failure. */
MUST_USE enum status cluster_start(struct cluster *c, const struct cluster_options *options,
                                   struct error *err);
void cluster_destroy(struct cluster *c, bool keeps_logs);

/* Adds a line to story.log, beside the logs of the processes. */
void cluster_tell(struct cluster *c, const char *format, ...) PRINTF_LIKE(2);
/* The reply, which the caller frees; NULL if none has come within a second. */
redisReply *process_ask(struct process *p, const char *format, ...);

void cluster_kill(struct cluster *c, struct process *p);
void cluster_freeze(struct cluster *c, struct process *p);
void cluster_wipe(struct cluster *c, struct process *server); /* which is down */
/* Starts the processes that are down, wakes the frozen ones and heals every cut. */
MUST_USE enum status cluster_mend(struct cluster *c, struct error *err);

/* Waits until a Sentinel names another primary than that machine's, and returns the machine of that
 * one. If none does in some seconds, returns `machine`. */
unsigned cluster_await_successor(struct cluster *c, unsigned machine);
/* Waits until one server is the primary, the others follow it, and the Sentinels agree. */
MUST_USE enum status cluster_settle(struct cluster *c, struct error *err);

/* STATUS_BUSY, with what is lacking in `err`, means "not yet". */
typedef enum status cluster_condition(struct cluster *c, void *context, struct error *err);
/* Fails after a minute, or as soon as a process has ended by itself. */
MUST_USE enum status cluster_await(struct cluster *c, cluster_condition *check, void *context,
                                   struct error *err);
