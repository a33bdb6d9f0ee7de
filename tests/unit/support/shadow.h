/* Runs commands on an engine while checking that its log and its checkpoints can rebuild it.
 *
 * A second engine, the shadow, replays the log with another secret, other encoding limits and a
 * clock that is far off. Checkpoints are taken a block at a time between commands; each is loaded,
 * compared with the state at its cut, and then takes over as the shadow.
 *
 * Meanwhile keys expire and are evicted, big values are freed late, and other clients subscribe or
 * wait for keys. */
#pragma once

#include "engine/client/client.h"
#include "tools/workload/workload.h"

struct shadow;

/* `seed` decides the settings, the protocol, the passing of time and when checkpoints start. The
 * engines are compared after every `check_interval` commands. */
struct shadow *shadow_new(uint64_t seed, unsigned check_interval);
void shadow_free(struct shadow *s);

struct shadow_outcome {
    const struct command *command; /* NULL if it was only queued */
    bool failed, logged;
};

/* Runs the workload's next command. The message of a failure lists those since the last check. */
MUST_USE enum status shadow_step(struct shadow *s, struct workload *workload,
                                 struct shadow_outcome *outcome, struct error *err);
/* Checks the log, and a checkpoint of the final state. */
MUST_USE enum status shadow_finish(struct shadow *s, struct error *err);
