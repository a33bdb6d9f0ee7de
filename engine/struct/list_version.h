/* The version (version.h) of a long list: the nodes that it had. A node is shared with the list for
 * as long as its slot there has a ticket, which is its number in the version, from 1. */
#pragma once

#include "engine/struct/list_spine.h"
#include "engine/struct/version.h"

/* The first `saved` nodes have been saved. */
struct version *list_version_new(struct list_spine *spine, size_t saved);

/* For a spine that has a version and has moved; or with NULL, that shares no node and is to go. */
void list_version_follow(struct version *version, struct list_spine *spine);

/* For a slot with a ticket. Afterwards its node may be changed. */
void list_version_unshare(struct list_spine *spine, struct list_slot *slot);
/* For a node that leaves the list. Returns whether a version took it over. */
MUST_USE bool list_version_take(struct list_spine *spine, struct list_slot *slot);
