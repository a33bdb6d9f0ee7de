/* One file's bytes on the simulated disk: what reads see, what the medium holds, and which sectors
 * the kernel believes to differ. Like a real disk, it never harms a synced byte while writing the
 * same value to it again. */
#pragma once

#include "base/buffer.h"
#include "base/random.h"

enum { SIM_SECTOR_SIZE = 512 };

/* All zeros is an empty file. */
struct sim_content {
    struct buffer cache;
    struct buffer medium; /* at least as long as the cache and the synced size */
    struct buffer dirty;  /* a byte for each sector of the medium */
    size_t synced_size;
};

void sim_content_free(struct sim_content *c);
void sim_content_resize(struct sim_content *c, size_t size);
void sim_content_write(struct sim_content *c, size_t offset, struct slice bytes);
/* Takes on what a library has made of a copy of the file. Only sectors that differ get dirty. */
void sim_content_replace(struct sim_content *c, struct slice bytes);

void sim_content_sync(struct sim_content *c);
/* The kernel writes some sectors back of its own accord. */
void sim_content_write_back(struct sim_content *c, struct random *r);
/* As on Linux: some sectors are lost, yet all look clean and still read back. */
void sim_content_fail_sync(struct sim_content *c, struct random *r);
/* The kernel drops its clean pages, which shows what a failed sync has lost. */
void sim_content_evict(struct sim_content *c);
/* Each unsynced sector arrives, is lost or is torn, and the size is any from the old to the new. */
void sim_content_cut_power(struct sim_content *c, struct random *r);
