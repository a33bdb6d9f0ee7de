/* The names on the simulated disk: those that lookups see, those that are synced, and the changes
 * in between, of which any may survive a power cut. A rename survives whole or not at all. */
#pragma once

#include "aof/fs.h"
#include "tools/crashtest/sim_content.h"

struct sim_inode {
    struct sim_content content;
    unsigned open_count;
};

struct sim_entry {
    struct fs_name name;
    struct sim_inode *inode;
};

/* All zeros is an empty folder. */
struct sim_folder {
    struct buffer entries, synced_entries; /* of struct sim_entry */
    struct buffer changes;
    struct buffer inodes; /* of struct sim_inode *, owned */
};

void sim_folder_free(struct sim_folder *f);
struct sim_inode *sim_folder_find(const struct sim_folder *f, const char *name); /* Or NULL. */
struct sim_inode *sim_folder_create(struct sim_folder *f, const char *name);
/* Takes the name `from` away from `inode` and gives it the name `to`. Either may be "". */
void sim_folder_move(struct sim_folder *f, struct sim_inode *inode, const char *from,
                     const char *to);
uint64_t sim_folder_used_bytes(const struct sim_folder *f); /* By files that are named or open. */

void sim_folder_sync(struct sim_folder *f);
void sim_folder_evict(struct sim_folder *f);
void sim_folder_cut_power(struct sim_folder *f, struct random *r); /* To the files as well. */
