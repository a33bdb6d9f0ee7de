/* The two kinds of source. Each gives STATUS_NOT_FOUND, and is left without a driver, if the path
 * holds nothing of its kind. */
#pragma once

#include "tools/inspect/source/source.h"

MUST_USE enum status cairn_source_open(struct source *s, const char *path, bool is_folder,
                                       struct error *err);
MUST_USE enum status redis_source_open(struct source *s, const char *path, struct error *err);

void source_note_torn_tail(struct source *s, const char *file, uint64_t offset, uint64_t size_bytes,
                           const char *cause);
