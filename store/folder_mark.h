/* Tells a tool whether a server runs on the very folder that the tool reads. The mark is made of
 * the folder's identity, the salt of its newest segment and the inode of its HEAD, so a copy has
 * another, and a second mount of the same folder has not. It changes with each new segment. */
#pragma once

#include "store/store.h"

MUST_USE enum status folder_mark_read(struct fs *fs, int64_t *mark, struct error *err);
/* STATUS_INVALID if the store is not logging its writes. */
MUST_USE enum status store_folder_mark(const struct store *s, int64_t *mark, struct error *err);
