#include "engine/struct/stream_index.h"

#include "base/data.h"

enum { SCORED_SEQUENCES = 4096 }; /* what a double has room for beside a time of this era */

struct id_member {
    uint8_t bytes[16];
};

static struct slice id_member(struct id_member *room, struct stream_id id) {
    store_be(room->bytes, id.ms, 8);
    store_be(room->bytes + 8, id.sequence, 8);
    return slice_make(room->bytes, sizeof room->bytes);
}

/* The score never falls as IDs rise, so the order is that of the IDs. Its only use is to settle
 * most comparisons without reading the members. */
static double id_score(struct stream_id id) {
    return (double)id.ms + (double)MIN(id.sequence, SCORED_SEQUENCES - 1) / SCORED_SEQUENCES;
}

static void *part_new(size_t size, double score, struct slice member) {
    void *part = data_alloc(size + rank_item_size(member));
    memset(part, 0, size);
    rank_item_init(stream_part_item(part, size), score, member);
    return part;
}

void *stream_part_named(size_t size, struct slice name) {
    return part_new(size, 0, name);
}

void *stream_part_numbered(size_t size, struct stream_id id) {
    struct id_member room;
    return part_new(size, id_score(id), id_member(&room, id));
}

void *stream_index_at(const struct rank_tree *index, size_t size, size_t rank) {
    if (rank >= index->count) return NULL;
    struct rank_item *item;
    rank_tree_read(index, rank, 1, &item);
    return (char *)item - size;
}

void *stream_index_find_name(const struct rank_tree *index, size_t size, struct slice name) {
    void *part = stream_index_at(index, size, rank_tree_count_below_member(index, name, false));
    return part && slice_equal(stream_part_name(part, size), name) ? part : NULL;
}

void *stream_index_find_id(const struct rank_tree *index, size_t size, struct stream_id id) {
    void *part = stream_index_at(index, size, stream_index_count_below(index, id, false));
    return part && stream_id_equal(stream_part_id(part, size), id) ? part : NULL;
}

size_t stream_index_count_below(const struct rank_tree *index, struct stream_id id, bool or_equal) {
    struct id_member room;
    return rank_tree_count_below(index, id_score(id), id_member(&room, id), or_equal);
}
