/* The ring of nodes in a long quicklist. Of the elements, the ring knows only each node's count. An
 * edit may move the ring, so edits take the address of the pointer to it. */
#pragma once

#include "engine/struct/list_node.h"

struct list_slot {
    struct list_node *node;
    uint32_t count;  /* of the node's elements */
    uint32_t ticket; /* 0 unless a version may share the node (list_version.h) */
    size_t start;    /* the index of the first of them, plus an offset that all slots share */
};

struct list_spine {
    uint8_t kind;
    size_t element_count;
    size_t length;
    size_t first, capacity;
    struct version *version; /* or NULL */
    struct list_slot slots[];
};

struct list_spine *list_spine_new(void); /* Free it with data_free, after its nodes. */

static inline struct list_slot *list_spine_slot(const struct list_spine *spine, size_t number) {
    size_t at = spine->first + number;
    return (struct list_slot *)&spine->slots[at < spine->capacity ? at : at - spine->capacity];
}

/* Call when the counts of the nodes from `from` up to `to` may have changed. */
void list_spine_recount(struct list_spine *spine, size_t from, size_t to);

/* The same for the node in `slot`, which is at that end. */
static inline void list_spine_recount_end(struct list_spine *spine, struct list_slot *slot,
                                          enum list_end end) {
    size_t added = (size_t)slot->node->count - slot->count;
    spine->element_count += added;
    slot->count = slot->node->count;
    if (end == LIST_HEAD) slot->start -= added;
}

/* Both move the shorter side of the ring. Removing frees no node. */
void list_spine_insert(struct list_spine **place, size_t number, struct list_node *node);
void list_spine_remove(struct list_spine **place, size_t number, size_t count);

/* The number of the node that has element `*index`, which becomes an index within that node. */
size_t list_spine_locate(const struct list_spine *spine, size_t *index);
