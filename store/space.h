/* What the room on the disk allows. Only a checkpoint can free the log, so the log must never take
 * the room that the next checkpoint needs. History gives way first, then the spare checkpoint,
 * and writes last.
 *
 *   State    Entered when                                 Writes   Deletes  Checkpoints
 *   AMPLE    half as much again as the checkpoint needs   go on    go on    by the settings
 *   LOW      less than that                               go on    go on    early, with no spare
 *   WAITING  almost none, but more is on its way          wait     wait     at once, with no spare
 *   FULL     none, or the disk refuses the log            refused  go on    after any change
 *   LOST     files are gone, and replacing them failed    refused  refused  until one succeeds
 *
 * For example, 10 MB of data is overwritten on a disk with 40 MB free. The next checkpoint needs
 * about 11 MB, so the log may take 29. It is replaced when it has taken a quarter of what is left.
 * If another program then fills the disk, writes are refused, and they go on when it lets go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum space_state { SPACE_AMPLE, SPACE_LOW, SPACE_WAITING, SPACE_FULL, SPACE_LOST };

struct space_history {
    uint64_t checkpoint_bytes;              /* of the last one, or 0 */
    uint64_t log_bytes;                     /* since its cut */
    uint64_t data_bytes_at_cut, data_bytes; /* in memory */
    bool ran_out;                           /* The last attempt failed for lack of room. */
};

/* An estimate that errs high, since a checkpoint soon corrects it. */
uint64_t space_for_checkpoint(const struct space_history *h);
/* Whether enough has changed that a checkpoint may free room in proportion to its cost. */
bool space_checkpoint_pays(const struct space_history *h);
/* How much of the log is kept allocated for deletes, which can then shrink the data to fit. */
uint64_t space_for_deletes(uint64_t checkpoint_bytes);
/* The room below which the state is no longer AMPLE. */
uint64_t space_for_ample(uint64_t checkpoint_bytes);

struct space_facts {
    int64_t room;              /* for writes: what is free, less the two above */
    uint64_t checkpoint_bytes; /* as space_for_checkpoint has it */
    uint64_t request_bytes;    /* of the largest write that is to be expected */
    bool is_logging;
    bool log_is_refused;
    bool more_is_coming; /* from a checkpoint, or the removal of old files */
    bool files_are_lost, mending_failed;
};

enum space_state space_decide(enum space_state was, const struct space_facts *facts);
const char *space_state_name(enum space_state state);
