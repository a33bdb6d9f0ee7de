/* The names on the simulated disk: those that lookups see, those that are synced, and the changes
 * in between, of which any may survive a power cut. A rename survives whole or not at all.
 *
 * A subfolder is an inode with S_IFDIR in its mode, and a `parent` of NULL is the top. */
#pragma once

#include <sys/stat.h>

#include "aof/fs.h"
#include "tools/crashtest/disk/sim_content.h"

struct sim_inode {
    struct sim_content content;
    uint64_t open_count;
    uint64_t number;        /* from 1, never used again */
    uint64_t reserved_size; /* it takes this much room, even if it is shorter */
    mode_t mode;            /* a power cut changes neither this nor the time */
    struct timespec modified;
};

struct sim_entry {
    struct sim_inode *parent;
    struct fs_name name;
    struct sim_inode *inode;
};

/* Where an entry is. All zeros is nowhere. */
struct sim_place {
    struct sim_inode *parent;
    const char *name;
};

/* All zeros is an empty folder. */
struct sim_folder {
    struct buffer entries, synced_entries; /* of struct sim_entry */
    struct buffer changes;
    struct buffer inodes; /* of struct sim_inode *, owned */
    uint64_t last_number;
};

void sim_folder_free(struct sim_folder *f);
struct sim_inode *sim_folder_find_at(const struct sim_folder *f, struct sim_place place);
struct sim_inode *sim_folder_create_at(struct sim_folder *f, struct sim_place place);
/* Takes the place `from` away from `inode` and gives it the place `to`. Either may be nowhere. */
void sim_folder_move_at(struct sim_folder *f, struct sim_inode *inode, struct sim_place from,
                        struct sim_place to);
/* One of the inode's entries, or NULL. Good until a change. */
const struct sim_entry *sim_folder_entry_of(const struct sim_folder *f,
                                            const struct sim_inode *inode);
uint64_t sim_folder_used_bytes(const struct sim_folder *f); /* By files that are named or open. */

/* Syncs the changes to one folder's entries and, as Linux's file systems do, the creation of that
 * folder and of those above it. It may free inodes that are neither named nor open. */
void sim_folder_sync_at(struct sim_folder *f, const struct sim_inode *parent);
void sim_folder_evict(struct sim_folder *f);
/* To the files as well. None is open afterwards. */
void sim_folder_cut_power(struct sim_folder *f, struct random *r);

static inline uint64_t sim_inode_used_bytes(const struct sim_inode *inode) {
    return MAX(inode->content.cache.size, inode->reserved_size);
}

/* The same for the top folder, where "" is nowhere. */

static inline struct sim_inode *sim_folder_find(const struct sim_folder *f, const char *name) {
    return sim_folder_find_at(f, (struct sim_place){.name = name});
}

static inline struct sim_inode *sim_folder_create(struct sim_folder *f, const char *name) {
    return sim_folder_create_at(f, (struct sim_place){.name = name});
}

static inline void sim_folder_move(struct sim_folder *f, struct sim_inode *inode, const char *from,
                                   const char *to) {
    sim_folder_move_at(f, inode, (struct sim_place){.name = from}, (struct sim_place){.name = to});
}

static inline void sim_folder_sync(struct sim_folder *f) {
    sim_folder_sync_at(f, NULL);
}
