/* The ring of nodes in a long quicklist. It knows nothing of elements but how many each node has.
 * An edit may move the ring, so it takes the address of the pointer. */
#pragma once

#include "engine/struct/list_node.h"

struct list_slot {
    struct list_node *node;
    size_t count; /* of the node's elements */
};

struct list_spine {
    uint8_t kind;
    size_t element_count;
    size_t length;
    size_t first, capacity;
    struct list_slot slots[];
};

struct list_spine *list_spine_new(void); /* Free it with mem_free, after its nodes. */

static inline struct list_slot *list_spine_slot(const struct list_spine *spine, size_t number) {
    size_t at = spine->first + number;
    return (struct list_slot *)&spine->slots[at < spine->capacity ? at : at - spine->capacity];
}

/* Call when the count of that slot's node has changed. */
static inline void list_spine_recount(struct list_spine *spine, struct list_slot *slot) {
    spine->element_count += slot->node->count - slot->count;
    slot->count = slot->node->count;
}

/* Both move the shorter side of the ring. Removing frees no node. */
void list_spine_insert(struct list_spine **place, size_t number, struct list_node *node);
void list_spine_remove(struct list_spine **place, size_t number, size_t count);

/* The number of the node that has element `*index`, which becomes an index within that node. */
size_t list_spine_locate(const struct list_spine *spine, size_t *index);
