/* Frees a big file's blocks in steps. Freeing them all at once, as the last unlink does, can keep
 * the journal or a disk that discards busy for a long time, and the log's syncs wait behind that.
 * `folder` is a directory's descriptor. Whatever fails here, the system frees the file as usual. */
#pragma once

/* Before `name` is removed or replaced. Returns a descriptor, or -1 unless the file is big. */
int fs_big_file_hold(int folder, const char *name);
/* Afterwards, even if that failed. Closes `held`. A file that has another name, or that anyone else
 * has open, as a backup may, is left whole. Accepts -1. */
void fs_big_file_release(int folder, int held);
