/* A read-only view of a data folder as it was at one moment, whatever a server does to it later.
 * The tools read every folder through one, so none of them has to allow for a live server.
 *
 * The view is what killing the server at that moment would have left. It keeps the segments and
 * checkpoints open, so they stay readable, and take room on the disk, after the server has removed
 * them. It has its own copy of HEAD, and shows zeros for what is later added to the log. */
#pragma once

#include "aof/fs.h"

/* Takes `live` over, even on failure; fs_close closes both. Any thread may read the view. */
MUST_USE enum status pinned_folder_new(struct fs *live, struct fs **out, struct error *err);
/* The same for a real folder. Raises the process's limit on open files as far as it may. */
MUST_USE enum status pinned_folder_open(const char *path, struct fs **out, struct error *err);

/* Moves the view to the present, for following a log. Files that are open stay in it, and grow.
 * Another thread may be reading a checkpoint that it has open, and nothing else. */
MUST_USE enum status pinned_folder_advance(struct fs *view, struct error *err);
