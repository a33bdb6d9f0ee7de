/* An exclusive lock on a file or a folder that stays with the process that took it. A bare flock
 * would be shared with each child of a fork, and last until the last of them had ended. */
#pragma once

#include "base/macros.h"

struct file_lock;

/* Opens `name` as openat does with `flags`, and locks it without waiting. Returns 0 or an errno,
 * EWOULDBLOCK if it is locked already; then `*out` is NULL. Any thread may call these. */
MUST_USE int file_lock_take(int folder_fd, const char *name, int flags, struct file_lock **out);
void file_lock_release(struct file_lock *lock); /* Accepts NULL. */
