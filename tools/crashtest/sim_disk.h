/* A folder in memory that keeps no more than aof/fs.h promises, with faults drawn from a seed. One
 * thread.
 *
 * A crash is staged in three steps: the disk dies, so that nothing more reaches it; the code under
 * test closes its files; sim_disk_restart decides what is left. A library that writes through
 * file_real_path gets a file in memory, whose changes count as unsynced writes. */
#pragma once

#include <stdio.h>

#include "aof/fs_driver.h"
#include "tools/crashtest/disk/sim_folder.h"

/* Is told of each write just before it happens. `hear` may be NULL. */
struct sim_write_listener {
    void *context;
    void (*hear)(void *context, const char *name);
};

/* The fields down to `trace` may be changed at any time. */
struct sim_disk {
    /* Counts the operations that change something. The one that takes it to 0 may happen in part,
     * and then the disk is dead. At 0 it is off. */
    uint64_t dies_in;
    uint64_t sync_fails_in; /* the same for syncs, of which just that one fails */
    uint64_t capacity;      /* in bytes */
    /* Unless it is 0, all that would change a file or a name fails with it. Syncs work. A write
     * that fails with EIO may have changed some bytes. */
    int write_errno;
    bool is_restless; /* reads and writes come short or interrupted; sectors go out early */
    bool is_dead;     /* every operation fails and does nothing */
    struct sim_write_listener write_listener;
    FILE *trace; /* gets a line for each operation that changes something; or NULL */

    uint64_t operations, failed_syncs;
    struct fs fs;
    struct sim_folder folder;
    struct random random;
    bool is_locked;
};

enum sim_crash {
    SIM_KILL, /* the page cache survives, though it may drop what it takes for clean */
    SIM_POWER_CUT,
};

/* Use `&disk->fs`, which needs no fs_close. */
void sim_disk_init(struct sim_disk *disk, uint64_t seed);
void sim_disk_destroy(struct sim_disk *disk);
/* All files must be closed. Revives the disk, releases the lock and calls off planned faults. */
void sim_disk_restart(struct sim_disk *disk, enum sim_crash crash);

/* Fills `copy`, a new disk, with the least that a power cut now could leave. */
void sim_disk_copy_durable(const struct sim_disk *disk, struct sim_disk *copy);

/* What a read of the whole file would give; NULL data if there is none. Good until a change. */
struct slice sim_disk_contents(const struct sim_disk *disk, const char *name);
/* Damage behind the kernel's back, to the medium and the cache alike. */
void sim_disk_flip_bit(struct sim_disk *disk, const char *name, uint64_t bit);
/* Makes a file with these contents, synced, and syncs the folder. */
void sim_disk_put(struct sim_disk *disk, const char *name, struct slice contents);
