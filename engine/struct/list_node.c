#include "engine/struct/list_node.h"

#include <assert.h>
#include <lz4.h>

#include "base/data.h"

enum {
    /* Below this, moving the elements is quick enough that no room is kept spare. */
    SMALL_SIZE = 256,
    /* Above this, the node is one huge element, beside which nothing will be added. */
    HUGE_SIZE = 128 * KIB,
    MIN_COMPRESSED_SIZE = 48,
    SEEK_REACH = 4 * KIB, /* the most that a seek prefetches */
};

static size_t good_capacity(size_t capacity) {
    return mem_good_size(sizeof(struct list_node) + capacity) - sizeof(struct list_node);
}

struct list_node *list_node_new(size_t capacity, enum list_end room_at) {
    assert(capacity <= UINT32_MAX);
    capacity = MIN(good_capacity(capacity), UINT32_MAX);
    struct list_node *node = data_alloc(sizeof *node + capacity);
    uint32_t start = room_at == LIST_HEAD ? (uint32_t)capacity : 0;
    *node = (struct list_node){.begin = start, .end = start, .capacity = (uint32_t)capacity};
    return node;
}

struct list_node *list_node_of(struct slice elements, size_t count) {
    assert(count <= LIST_NODE_MAX_COUNT);
    struct list_node *node = list_node_new(elements.size, LIST_TAIL);
    slice_copy(node->bytes, elements);
    node->end = (uint32_t)elements.size;
    node->count = (uint16_t)count;
    return node;
}

struct list_node *list_node_copy(const struct list_node *node) {
    if (node->kind == LIST_NODE_PLAIN) return list_node_of(list_node_read(node, NULL), node->count);
    size_t size = sizeof *node + node->capacity;
    return memcpy(data_alloc(size), node, size);
}

static void decompress(const struct list_node *node, uint8_t *to) {
    int size = LZ4_decompress_safe((const char *)node->bytes, (char *)to, (int)node->capacity,
                                   (int)list_node_size(node));
    assert(size == (int)list_node_size(node));
}

struct slice list_node_read(const struct list_node *node, struct buffer *scratch) {
    if (LIKELY(node->kind == LIST_NODE_PLAIN))
        return slice_make(node->bytes + node->begin, list_node_size(node));
    scratch->size = 0;
    decompress(node, buffer_extend(scratch, list_node_size(node)));
    return buffer_slice(scratch);
}

size_t list_node_seek(struct slice elements, size_t count, size_t index) {
    if (index == 0 || index == count) return index ? elements.size : 0;
    size_t offset = 0, likely = elements.size / count * index;
    if (index <= count / 2) {
        prefetch_lines(elements.data, CACHE_LINE, MIN(likely + CACHE_LINE, (size_t)SEEK_REACH));
        for (; index > 0; index--) offset += element_size_at(elements.data + offset);
        return offset;
    }
    prefetch_lines(elements.data,
                   MAX(likely, elements.size - MIN(elements.size, (size_t)SEEK_REACH)),
                   elements.size);
    for (offset = elements.size; index < count; index++)
        offset -= element_size_before(elements.data + offset);
    return offset;
}

/* The parts of a node around a splice. */
struct parts {
    size_t before, removed, added, after;
};

static size_t size_after(struct parts p) {
    return p.before + p.added + p.after;
}

/* Lays the parts of `from` out in `to`, which may be the same node, starting at `begin`. */
static void move_parts(struct list_node *to, size_t begin, const struct list_node *from,
                       struct parts p) {
    const uint8_t *old_before = from->bytes + from->begin;
    const uint8_t *old_after = old_before + p.before + p.removed;
    uint8_t *before = to->bytes + begin, *after = before + p.before + p.added;
    bool rightward = begin > from->begin; /* Then the first part might land on the second. */
    if (!rightward && p.before > 0 && before != old_before) memmove(before, old_before, p.before);
    if (p.after > 0 && after != old_after) memmove(after, old_after, p.after);
    if (rightward && p.before > 0) memmove(before, old_before, p.before);
    to->count = from->count;
    to->begin = (uint32_t)begin;
    to->end = (uint32_t)(begin + size_after(p));
}

/* Most of the spare room goes to the side being edited; the rest saves the other from a move. */
static size_t balanced_begin(const struct list_node *node, struct parts p) {
    size_t spare = node->capacity - size_after(p);
    if (node->capacity < SMALL_SIZE) return p.before < p.after ? spare : 0;
    return p.before < p.after ? spare - spare / 8 : spare / 8;
}

/* Spare room in proportion to the size, so that pushes pay for each move of the whole. */
static size_t spare_for(size_t size, size_t divisor) {
    return size < SMALL_SIZE || size > HUGE_SIZE ? 0 : size / divisor;
}

static void reallocate(struct list_node **place, struct parts p, size_t capacity) {
    struct list_node *node = list_node_new(capacity, LIST_TAIL);
    move_parts(node, balanced_begin(node, p), *place, p);
    data_free(*place);
    *place = node;
}

uint8_t *list_node_splice(struct list_node **place, size_t offset, size_t removed, size_t added) {
    struct list_node *node = *place;
    struct parts p = {offset, removed, added, list_node_size(node) - offset - removed};
    size_t size = size_after(p);
    bool from_head = p.before < p.after;
    size_t room = removed + (from_head ? node->begin : node->capacity - node->end);
    node->incompressible = false;

    bool wasteful = removed > added && size < node->capacity / 4 && node->capacity > SMALL_SIZE;
    if (added <= room && !wasteful)
        move_parts(node, from_head ? node->begin + removed - added : node->begin, node, p);
    else if (size + spare_for(size, 16) <= node->capacity && !wasteful)
        move_parts(node, balanced_begin(node, p), node, p);
    else
        reallocate(place, p, size + spare_for(size, 4));
    return list_node_first(*place) + offset;
}

void list_node_shrink_to_fit(struct list_node **node) {
    size_t size = list_node_size(*node);
    if (good_capacity(size) < (*node)->capacity)
        reallocate(node, (struct parts){.before = size}, size);
}

void list_node_compress(struct list_node **place) {
    struct list_node *node = *place;
    if (node->kind == LIST_NODE_COMPRESSED || node->incompressible) return;
    size_t size = list_node_size(node);
    if (size < MIN_COMPRESSED_SIZE || size > LZ4_MAX_INPUT_SIZE) return;

    size_t worthwhile = size - size / 8;
    struct list_node *packed = data_alloc(sizeof *packed + worthwhile);
    int packed_size = LZ4_compress_default((const char *)list_node_first(node),
                                           (char *)packed->bytes, (int)size, (int)worthwhile);
    if (packed_size == 0) {
        node->incompressible = true;
        data_free(packed);
        return;
    }
    *packed = (struct list_node){.kind = LIST_NODE_COMPRESSED,
                                 .count = node->count,
                                 .end = (uint32_t)size,
                                 .capacity = (uint32_t)packed_size};
    data_free(node);
    *place = data_realloc(packed, sizeof *packed + packed->capacity);
}

void list_node_expand(struct list_node **place) {
    struct list_node *packed = *place;
    if (LIKELY(packed->kind == LIST_NODE_PLAIN)) return;
    struct list_node *node = list_node_new(list_node_size(packed), LIST_TAIL);
    decompress(packed, node->bytes);
    node->end = packed->end;
    node->count = packed->count;
    data_free(packed);
    *place = node;
}
