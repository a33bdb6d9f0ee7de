/* The version (version.h) of a big sorted set. It is saved in order: the live entries, less those
 * that came after the cut, merged with those that have gone. A new score counts as both. */
#pragma once

#include "engine/types/zset_value.h"

struct version *zset_version_new(const struct value *zset, const struct save_cursor *at);

/* For a tree that has a version, before the change. */
void zset_version_note_added(struct zset_tree *t, struct zset_entry entry);
void zset_version_note_removed(struct zset_tree *t, struct zset_entry entry);
