/* A drive mounted through FUSE, with a thread that serves it. Each start of the program under test
 * gets a new mount, so that the kernel has nothing cached from before the cut. */
#pragma once

#include "tools/crashtest/power/drive.h"

struct mount;

/* Says what is missing if this machine or user cannot use FUSE. */
MUST_USE enum status mount_check_fuse(struct error *err);
/* Borrows `drive` and `path`. Call it inside the sandbox, and open nothing under `path` from this
 * process: if it were killed, it would wait for itself. */
MUST_USE enum status mount_open(struct drive *drive, const char *path, struct mount **out,
                                struct error *err);
void mount_close(struct mount *m); /* Accepts NULL. Kill the program first. */
