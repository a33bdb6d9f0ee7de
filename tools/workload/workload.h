/* Random commands for tests, from the `syntax` of each row of the command table, so that a new
 * command is exercised without anyone asking.
 *
 * Most commands succeed and build up a few keys of every type in a few databases. The rest have
 * edge values, keys of the wrong type or mistakes. Some come inside MULTI and EXEC. The stream does
 * not depend on any reply, and is meant for one client. It never asks for more than about 1 MB. */
#pragma once

#include "engine/call/command.h"

enum { WORKLOAD_DATABASES = 3 };

struct workload_options {
    uint64_t seed;
    /* Groups or commands, such as "list,sort", or NULL for all. A few others are mixed in, to make
     * keys of other types and to delete some. */
    const char *only;
    /* Deadlines are long past, whole hours away or centuries away, so that two servers agree
     * although their clocks do not; and data on which Redis acts by accident is avoided. Otherwise
     * many deadlines are within a few seconds. */
    bool clock_free;
    /* A command may block for a few milliseconds. Otherwise those that could are sent inside a
     * transaction, where they do not. */
    bool may_block;
    /* Adds the commands that touch no data, such as SUBSCRIBE and SCRIPT LOAD, and values so long
     * that a checkpoint gives them in chunks. */
    bool exhaustive;
    /* No command is rare, not even a flush, so that a short run meets them all. */
    bool evenly;
};

struct workload_request {
    size_t argc;
    const struct slice *argv;
    bool leaves_transaction_open; /* so a caller that wants whole units should go on */
};

struct workload;

/* Fails if `only` names something that does not exist. */
MUST_USE enum status workload_new(const struct workload_options *options, struct workload **out,
                                  struct error *err);
void workload_free(struct workload *w); /* Accepts NULL. */
/* Starts over. Choices are read from the borrowed `choices` while they last, so that a fuzzer can
 * steer, and then from the seed. */
void workload_restart(struct workload *w, struct slice choices);

/* The next command, good until the next call. `now_ms` is the Unix time at the server. */
struct workload_request workload_next(struct workload *w, int64_t now_ms);
/* Whether all of `choices` has been used. */
bool workload_out_of_choices(const struct workload *w);

/* Whether workloads are meant to send this command or subcommand: all that read or write data, or
 * if `exhaustive` all that can be sent at any time. */
bool workload_covers(const struct command *command, bool exhaustive);
/* Fails, saying why, if they cannot: its syntax is malformed or has an unknown placeholder. */
MUST_USE enum status workload_check_syntax(const struct command *command, struct error *err);
