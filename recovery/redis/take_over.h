/* Moves Redis's data into a folder that has none of cairn's yet, as its first checkpoint.
 * Publishing that one file is the only step that counts: a crash before it means starting again,
 * and after it the folder has data, so Redis's files are never looked at again. They are only ever
 * read. */
#pragma once

#include "recovery/recover.h"
#include "recovery/settings.h"

/* `r` has recovered nothing, and its folder is locked. The files are sought there, and then in
 * `other_path` unless that is NULL. On success the checkpoint is durable, and `r` is only fit to be
 * freed. STATUS_NOT_FOUND if there is nothing of Redis's; STATUS_INVALID, with advice, if there is
 * and it cannot be taken. */
MUST_USE enum status redis_take_over(struct recovery *r, const struct store_settings *settings,
                                     const char *other_path, struct error *err);
