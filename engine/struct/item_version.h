/* The version (version.h) of a big hash or set. It is saved in order of position, which no edit
 * disturbs, from the table's unchanged items and from copies of those that have changed or gone. */
#pragma once

#include "engine/struct/item_table.h"
#include "engine/struct/version.h"

/* `saved` items, at least one, have been saved by item_table_save up to `at`. */
struct version *item_version_new(struct item_table *t, struct table_iterator at, size_t saved);

enum item_change { ITEM_ADDED, ITEM_EDITED, ITEM_REMOVED };

/* For a table that has a version, before the change. */
void item_version_note(struct item_table *t, const void *item, uint64_t hash,
                       enum item_change change);
