/* One block of a quicklist: a run of elements with spare room on both sides, so that a change at
 * either end moves nothing, and one in the middle moves the shorter part.
 *
 *   | header | spare | elements ... | spare |
 *            0       begin          end     capacity
 *
 * An edit may move the block, so it takes the address of the pointer. Offsets count from the first
 * element. A compressed node can only be measured, copied, read through list_node_read, or
 * expanded. Free a node with data_free. */
#pragma once

#include "base/buffer.h"
#include "engine/struct/element.h"

enum list_end { LIST_HEAD, LIST_TAIL };

static inline enum list_end list_other_end(enum list_end end) {
    return end == LIST_HEAD ? LIST_TAIL : LIST_HEAD;
}

enum { LIST_NODE_MAX_COUNT = UINT16_MAX };

/* The first byte of each block of a quicklist. */
enum list_block_kind { LIST_NODE_PLAIN, LIST_NODE_COMPRESSED, LIST_SPINE };

struct list_node {
    uint8_t kind;
    bool incompressible; /* lz4 has been tried since the last edit, and saved too little */
    uint16_t count;
    uint32_t begin, end;
    uint32_t capacity; /* when compressed, the size of what lz4 wrote */
    uint8_t bytes[];
};

/* An empty node with all of its room, at least `capacity` bytes, toward one end. */
struct list_node *list_node_new(size_t capacity, enum list_end room_at);
/* A node that holds a copy of `count` encoded elements. */
struct list_node *list_node_of(struct slice elements, size_t count);
struct list_node *list_node_copy(const struct list_node *node);

/* Of the elements, uncompressed. */
static inline size_t list_node_size(const struct list_node *node) {
    return node->end - node->begin;
}

static inline uint8_t *list_node_first(struct list_node *node) {
    return node->bytes + node->begin;
}

/* The elements, which are expanded into `scratch` if the node is compressed. */
struct slice list_node_read(const struct list_node *node, struct buffer *scratch);

/* The offset of element number `index`, at most `count`, in a run of `count` elements. */
size_t list_node_seek(struct slice elements, size_t count, size_t index);

/* Replaces `removed` bytes at `offset` with `added` unset bytes, and returns those. The caller
 * corrects the count. Gives memory back once most of the block is spare. */
uint8_t *list_node_splice(struct list_node **place, size_t offset, size_t removed, size_t added);

/* Adds an element whose encoded size is `size`. */
static inline void list_node_push(struct list_node **place, enum list_end end, struct element e,
                                  size_t size) {
    struct list_node *node = *place;
    node->count++;
    node->incompressible = false;
    uint8_t *to;
    if (end == LIST_HEAD && LIKELY(size <= node->begin)) {
        node->begin -= (uint32_t)size;
        to = list_node_first(node);
    } else if (end == LIST_TAIL && LIKELY(size <= node->capacity - node->end)) {
        to = node->bytes + node->end;
        node->end += (uint32_t)size;
    } else {
        to = list_node_splice(place, end == LIST_HEAD ? 0 : list_node_size(node), 0, size);
    }
    element_write(to, e);
}

/* Gives back the spare room. */
void list_node_shrink_to_fit(struct list_node **node);

/* Each does nothing to a node that is already so. Compressing is also skipped unless it pays. */
void list_node_compress(struct list_node **place);
void list_node_expand(struct list_node **place);
