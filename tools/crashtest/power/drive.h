/* The simulated disk as a real program's drive: it follows a plan of faults, keeps a trace, and at
 * the cut kills the program before any other operation is answered. So all that the program has
 * said by then, it could have said before a real power cut.
 *
 * While the drive is mounted, the file system's thread uses it under `lock`. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "tools/crashtest/power/image.h"
#include "tools/crashtest/power/plan.h"

#define DRIVE_CAPACITY GIB

struct drive_totals {
    uint64_t operations, syncs, failed_syncs, full_spells, refused_writes;
};

struct drive {
    pthread_mutex_t lock;
    struct sim_folder folder;
    struct sim_inode top; /* for its mode and time */
    struct random random;
    int64_t slowest_sync_us;
    uint64_t used_bytes, capacity;

    struct plan plan; /* counts down as it is followed */
    int64_t plan_start_us;
    bool has_met_target;
    pid_t victim_group;
    atomic_bool is_cut;
    atomic_bool has_faulted; /* since the power came on, which excuses errors and an exit */
    int64_t cut_us;
    enum aim cut_aim; /* anywhere, if it missed its target */

    struct buffer trace; /* since the drive was last erased */
    int64_t trace_start_us;
    struct image after_cut;
    struct drive_totals totals;
};

/* ---- The tester's side ---- */

void drive_init(struct drive *d, uint64_t seed, int64_t slowest_sync_us);
void drive_destroy(struct drive *d);
void drive_follow(struct drive *d, const struct plan *plan, pid_t victim_group);
void drive_cut(struct drive *d); /* Unless that has happened. */
/* Adds a line to the trace. */
void drive_note(struct drive *d, const char *format, ...) PRINTF_LIKE(2);
double drive_trace_seconds(const struct drive *d, int64_t steady_us);

/* These two are for a drive that is not mounted. */
void drive_erase(struct drive *d);
void drive_restore_power(struct drive *d); /* Decides what the cut has left. */

/* ---- The file system's side, under the lock. Errors are errno values, and NULL is the top. ----
 */

/* Lets what is due happen, and returns when to call again. */
int64_t drive_tick(struct drive *d);
int64_t drive_sync_duration_us(struct drive *d);
uint64_t drive_room(const struct drive *d);
void drive_recount_room(struct drive *d); /* When a file may have gone. */

int drive_create(struct drive *d, struct sim_place place, mode_t mode, struct sim_inode **out);
/* A link, a removal or a rename, as for sim_folder_move_at. */
int drive_move(struct drive *d, struct sim_inode *inode, struct sim_place from,
               struct sim_place to);
/* Shortens `*bytes` to what there was room for. */
int drive_write(struct drive *d, struct sim_inode *inode, uint64_t offset, struct slice *bytes);
int drive_resize(struct drive *d, struct sim_inode *inode, uint64_t size);
int drive_reserve(struct drive *d, struct sim_inode *inode, uint64_t size, bool keeps_size);
int drive_sync(struct drive *d, struct sim_inode *inode);
