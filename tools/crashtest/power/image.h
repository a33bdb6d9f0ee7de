/* A copy of all that is on the simulated disk at one moment, by path. */
#pragma once

#include "base/error.h"
#include "tools/crashtest/disk/sim_folder.h"

/* All zeros is an empty one. */
struct image {
    struct buffer files; /* sorted, so that a folder comes before what is in it */
};

void image_take(struct image *image, const struct sim_folder *folder); /* Replaces what it held. */
void image_free(struct image *image);
/* Appends a line for each name and file that a power cut has changed. */
void image_describe_damage(const struct image *before, const struct image *after,
                           struct buffer *out);
/* Makes the folder `path`, which must not exist. */
MUST_USE enum status image_export(const struct image *image, const char *path, struct error *err);

/* Appends the path from the top of the disk, which is ".". */
void append_path(struct buffer *out, const struct sim_folder *folder, struct sim_place place);
MUST_USE enum status write_new_file(const char *path, struct slice bytes, mode_t mode,
                                    struct error *err);
