/* A run of a stream's entries in one block. Bytes grow from its front and u32 offsets from its
 * back, one for each entry, so a search bisects and a removal only drops an offset.
 *
 *   names   varint count, then that many strings: the fields of the node's first entry
 *   entry   varint ms beyond the node's base ID, varint sequence, varint field count, and then a
 *           name and a value for each; or a count of 0, and a value for each of the node's names
 *
 * A string is a varint size and the bytes. Removed entries keep their bytes until the node goes.
 *
 * A node ends where Redis would end its own, so that trimming by whole nodes removes the same
 * entries. For that it counts the bytes that its entries would take in a listpack. */
#pragma once

#include "engine/struct/stream_index.h"

#define STREAM_ENTRY_MAX_SIZE GIB /* by stream_entry_size */

struct stream_limits {
    size_t node_bytes, node_entries; /* 0 sets no limit */
};

/* A part (stream_index.h) with the ID of the first entry that it ever had: its base. */
struct stream_node {
    struct stream_node *previous, *next;
    uint8_t *bytes;
    struct stream_id last_id; /* of the last entry that it ever had */
    uint32_t used, capacity;
    uint32_t first, end; /* the offsets in use, counted from the back */
    uint32_t added;      /* entries, removed ones too */
    uint32_t listpack_size;
};

/* An entry being read. It borrows from its stream until that changes. */
struct stream_entry {
    struct stream_id id;
    size_t field_count;
    const uint8_t *names; /* NULL if they lie among the values */
    const uint8_t *values;
};

static inline struct slice stream_take_string(const uint8_t **at) {
    struct slice text = load_sized(*at);
    *at = text.data + text.size;
    return text;
}

/* Call it `field_count` times. */
static inline void stream_entry_next_field(struct stream_entry *e, struct slice *name,
                                           struct slice *value) {
    *name = stream_take_string(e->names ? &e->names : &e->values);
    *value = stream_take_string(&e->values);
}

/* The fields of an entry to be added: a name and a value for each, and at least one. */
struct stream_fields {
    const struct slice *texts;
    size_t count; /* of fields, so half of the texts */
};

size_t stream_entry_size(struct stream_fields fields); /* of its names and values */

static inline size_t stream_node_count(const struct stream_node *n) {
    return n->end - n->first;
}

static inline struct stream_id stream_node_base(const struct stream_node *n) {
    return stream_part_id(n, sizeof *n);
}

/* A node that holds only the given entry. `expected_size` is a guess at its final size. */
struct stream_node *stream_node_new(struct stream_id id, struct stream_fields fields,
                                    size_t expected_size);
struct stream_node *stream_node_copy(const struct stream_node *n);
void stream_node_free(struct stream_node *n);
size_t stream_node_memory(const struct stream_node *n);

/* Returns false, changing nothing, if the entry must start another node. */
MUST_USE bool stream_node_append(struct stream_node *n, struct stream_limits limits,
                                 struct stream_id id, struct stream_fields fields);
void stream_node_shrink(struct stream_node *n); /* Gives up the room for more entries. */
void stream_node_remove(struct stream_node *n, size_t index);

static inline void stream_node_drop_front(struct stream_node *n, size_t count) {
    n->first += (uint32_t)count;
}

void stream_node_read(const struct stream_node *n, size_t index, struct stream_entry *entry);
/* How many entries have a lower ID; with `or_equal`, one that is no higher. */
size_t stream_node_count_below(const struct stream_node *n, struct stream_id id, bool or_equal);

/* Saved, a node is its base and last IDs, varints for `added`, `listpack_size` and the number of
 * entries, and then a varint size and that many bytes: its names and the entries that remain. */
void stream_node_save(const struct stream_node *n, struct buffer *out);
struct stream_node *stream_node_load(struct cursor *in); /* NULL unless the bytes are sound */
