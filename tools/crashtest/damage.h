/* One piece of damage to the synced files of a simulated folder, which can be taken back, so that
 * each recovery faces a single one. */
#pragma once

#include "tools/crashtest/sim_disk.h"

enum damage_kind { DAMAGE_NONE, DAMAGE_FLIP, DAMAGE_DELETE, DAMAGE_TRUNCATE };
enum damage_target { DAMAGE_TO_HEAD, DAMAGE_TO_SEGMENT, DAMAGE_TO_CHECKPOINT };

/* All zeros is none. */
struct damage {
    enum damage_kind kind;
    enum damage_target target;
    struct fs_name name;
    uint64_t bit;
    uint64_t frame_lsn; /* the first of the frame that has the flipped bit; 0 if none has */
    struct buffer original;
};

/* The disk has just restarted after a power cut. Files are deleted or truncated only if
 * `is_shut_down`, since until then nothing need vouch for the end of the log. */
void damage_inflict(struct damage *d, struct sim_disk *disk, bool is_shut_down, struct random *r);
/* Restores what recovery has not dealt with in its own way, and leaves `d` as none. */
void damage_undo(struct damage *d, struct sim_disk *disk, bool was_refused);
