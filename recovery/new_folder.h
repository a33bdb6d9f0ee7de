/* A data folder that a tool writes. Until it is finished it carries a marker that no store starts
 * on, so a tool that is killed leaves nothing that could pass for all the data. */
#pragma once

#include "aof/fs.h"
#include "aof/writer.h"
#include "base/observer.h"
#include "base/platform.h"
#include "engine/engine.h"

/* STATUS_INVALID unless `path` is missing or empty. Writes nothing, so call it before long work. */
MUST_USE enum status new_folder_check(const char *path, struct error *err);
MUST_USE enum status new_folder_check_empty(struct fs *fs, struct error *err);

/* For a folder that the caller has opened and locked. */
MUST_USE enum status new_folder_mark(struct fs *fs, const char *name, struct error *err);
/* Takes the marker away, once the rest is durable. */
MUST_USE enum status new_folder_finish(struct fs *fs, struct error *err);
/* Removes what was written. */
void new_folder_abandon(struct fs *fs);

/* Writes `engine` as a checkpoint of a locked folder whose log is not open. An unknown `id`
 * stands for a new one. */
MUST_USE enum status new_folder_save(struct fs *fs, struct folder_id id, struct engine *engine,
                                     const struct platform *platform, struct observer observer,
                                     uint64_t *size_bytes, struct error *err);

/* Makes a folder with a new identity and one checkpoint of `engine`. A failure removes what was
 * written. */
MUST_USE enum status new_folder_write(const char *path, struct engine *engine,
                                      const struct platform *platform, struct observer observer,
                                      uint64_t *size_bytes, struct error *err);
