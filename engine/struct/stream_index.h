/* Keeps a stream's parts in order in a rank tree: nodes and pending entries by ID, groups and
 * consumers by name. A part is one heap block: a struct of `size` bytes, and then the tree's item,
 * whose member is the name or the ID in big-endian. So one part can be in several trees. */
#pragma once

#include "engine/struct/rank_tree.h"
#include "engine/struct/stream_id.h"

/* Both return a zeroed struct that is in no tree yet. Free it with data_free. */
void *stream_part_named(size_t size, struct slice name);
void *stream_part_numbered(size_t size, struct stream_id id);

static inline struct rank_item *stream_part_item(const void *part, size_t size) {
    return (struct rank_item *)((const char *)part + size);
}

static inline struct slice stream_part_name(const void *part, size_t size) {
    return rank_item_member(stream_part_item(part, size));
}

static inline struct stream_id stream_part_id(const void *part, size_t size) {
    const uint8_t *bytes = stream_part_name(part, size).data;
    return (struct stream_id){load_be(bytes, 8), load_be(bytes + 8, 8)};
}

/* These return NULL if there is no such part. */
void *stream_index_at(const struct rank_tree *index, size_t size, size_t rank);
void *stream_index_find_name(const struct rank_tree *index, size_t size, struct slice name);
void *stream_index_find_id(const struct rank_tree *index, size_t size, struct stream_id id);

/* How many parts have a lower ID; with `or_equal`, one that is no higher. */
size_t stream_index_count_below(const struct rank_tree *index, struct stream_id id, bool or_equal);
