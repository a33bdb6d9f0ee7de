/* A list with no spine is handled as a spine of one node, so each edit is written once. Between
 * edits no node of a spine is empty, and the two at its ends are not compressed.
 *
 * A spine goes only once it is down to one node, so OBJECT ENCODING shows where nodes were split
 * and joined. The rules for that give the nodes that Redis is seen to have. */
#include "engine/struct/quicklist.h"

#include <assert.h>

#include "base/data.h"
#include "engine/struct/list_version.h"
#include "engine/struct/listpack.h"

enum {
    COUNTED_NODE_BYTES = 8 * KIB,
    /* A list with this many nodes will probably fill another, so that starts at full size. */
    LONG_LIST_NODES = 4,
    FRAMING_ALLOWED = 8,         /* for an element's tag and trailer, in judging whether it fits */
    OVERGROWN_BYTES = 128 * KIB, /* Replacing elements splits no smaller node. */
    REWORK_REACH = 4,            /* in nodes, of an insertion or a replacement */
    PREFETCH_REACH = 32, /* on each side of an end: a pop reads one side, a push writes the other */
};

bool quicklist_has_spine(const struct quicklist *list) {
    return *(const uint8_t *)list == LIST_SPINE;
}

static struct list_spine *spine_of(const struct quicklist *list) {
    return (struct list_spine *)list;
}

size_t quicklist_node_count(const struct quicklist *list) {
    return quicklist_has_spine(list) ? spine_of(list)->length : 1;
}

const struct list_node *quicklist_node(const struct quicklist *list, size_t number) {
    if (!quicklist_has_spine(list)) return (const struct list_node *)list;
    return list_spine_slot(spine_of(list), number)->node;
}

size_t quicklist_count(const struct quicklist *list) {
    if (!quicklist_has_spine(list)) return quicklist_node(list, 0)->count;
    return spine_of(list)->element_count;
}

/* An edit works on copies of the list's pointer, each of the right type, and stores one back. */
struct edit {
    struct list_spine *spine; /* or NULL */
    struct list_node *lone;   /* when there is no spine */
    size_t max_bytes, max_count, compress_depth;
};

static inline struct edit edit_begin(struct quicklist *list, struct quicklist_limits limits) {
    struct edit e = {.max_bytes = COUNTED_NODE_BYTES,
                     .max_count = LIST_NODE_MAX_COUNT,
                     .compress_depth = limits.compress_depth};
    if (limits.node_size < 0)
        e.max_bytes = 2 * KIB << -MAX(limits.node_size, -5);
    else
        e.max_count = MAX(MIN((size_t)limits.node_size, e.max_count), 1);
    if (quicklist_has_spine(list))
        e.spine = spine_of(list);
    else
        e.lone = (struct list_node *)list;
    return e;
}

static struct quicklist *edit_result(const struct edit *e) {
    return e->spine ? (struct quicklist *)e->spine : (struct quicklist *)e->lone;
}

static size_t length_of(const struct edit *e) {
    return e->spine ? e->spine->length : 1;
}

static size_t end_node(size_t length, enum list_end end) {
    return end == LIST_HEAD ? 0 : length - 1;
}

static const struct list_node *node_to_read(const struct edit *e, size_t number) {
    return e->spine ? list_spine_slot(e->spine, number)->node : e->lone;
}

/* To change it. */
static struct list_node **node_at(struct edit *e, size_t number) {
    if (!e->spine) return &e->lone;
    struct list_slot *slot = list_spine_slot(e->spine, number);
    if (UNLIKELY(slot->ticket)) list_version_unshare(e->spine, slot);
    return &slot->node;
}

static void remove_node(struct edit *e, size_t number) {
    struct list_slot *slot = list_spine_slot(e->spine, number);
    if (LIKELY(!slot->ticket) || !list_version_take(e->spine, slot)) data_free(slot->node);
    list_spine_remove(&e->spine, number, 1);
}

static void recount(struct edit *e, size_t number) {
    if (e->spine) list_spine_recount(e->spine, number, number + 1);
}

static size_t locate(const struct quicklist *list, size_t *index) {
    return quicklist_has_spine(list) ? list_spine_locate(spine_of(list), index) : 0;
}

/* Whether a node stays within the limits with `count` more elements of `size` bytes in all. */
static bool has_room(const struct edit *e, const struct list_node *node, size_t count,
                     size_t size) {
    return node->count + count <= e->max_count &&
           LISTPACK_EMPTY_SIZE + list_node_size(node) + size <= e->max_bytes;
}

static bool takes(const struct edit *e, const struct list_node *node, struct slice text) {
    return has_room(e, node, 1, text.size + FRAMING_ALLOWED);
}

/* Whether a node is one element that is too big for any node. */
static bool is_outsize(const struct edit *e, const struct list_node *node) {
    struct element longest = {.data = node->bytes, .size = e->max_bytes};
    return node->count == 1 && list_node_size(node) > element_encoded_size(longest);
}

/* Compresses or expands a node to suit where it now is. */
static void settle(struct edit *e, size_t number) {
    size_t depth = MIN(number, length_of(e) - 1 - number);
    if (e->compress_depth > 0 && depth >= e->compress_depth)
        list_node_compress(node_at(e, number));
    else
        list_node_expand(node_at(e, number));
}

/* After up to `moved` nodes were added or removed, settles those that may have crossed a border. */
static void settle_borders(struct edit *e, size_t moved) {
    size_t length = length_of(e), depth = e->compress_depth;
    list_node_expand(node_at(e, 0));
    list_node_expand(node_at(e, length - 1));
    if (depth == 0) return;
    for (size_t i = depth - MIN(depth, moved); i < MIN(depth + moved, (length + 1) / 2); i++) {
        settle(e, i);
        settle(e, length - 1 - i);
    }
}

static void grow_spine(struct edit *e) {
    if (e->spine) return;
    e->spine = list_spine_new();
    if (e->lone->count > 0)
        list_spine_insert(&e->spine, 0, e->lone);
    else
        data_free(e->lone);
}

/* Redis's rule, which counts what is added as text, so that both report the same encoding. */
static inline void prepare_for(struct edit *e, const struct slice *texts, size_t count) {
    if (e->spine) return;
    size_t size = LISTPACK_EMPTY_SIZE + list_node_size(e->lone);
    for (size_t i = 0; i < count; i++) size += texts[i].size;
    if (size > e->max_bytes || e->lone->count + count > e->max_count) grow_spine(e);
}

static void shed_spine_if_short(struct edit *e) {
    if (!e->spine || e->spine->length > 1) return;
    struct list_node *node = e->spine->length ? *node_at(e, 0) : list_node_new(0, LIST_TAIL);
    size_t size = LISTPACK_EMPTY_SIZE + list_node_size(node);
    bool counted = e->max_count < LIST_NODE_MAX_COUNT;
    if (node->count > e->max_count / 2 || (counted ? is_outsize(e, node) : size > e->max_bytes / 2))
        return;
    if (e->spine->version) list_version_follow(e->spine->version, NULL);
    data_free(e->spine);
    e->spine = NULL;
    e->lone = node;
}

/* Ends an edit that may have made the list shorter. */
static struct quicklist *edit_finish_shrinking(struct edit *e) {
    shed_spine_if_short(e);
    return edit_result(e);
}

struct quicklist *quicklist_new(void) {
    return (struct quicklist *)list_node_new(0, LIST_TAIL);
}

struct quicklist *quicklist_copy(const struct quicklist *list) {
    if (!quicklist_has_spine(list))
        return (struct quicklist *)list_node_copy(quicklist_node(list, 0));
    struct list_spine *copy = list_spine_new();
    for (size_t i = 0; i < quicklist_node_count(list); i++)
        list_spine_insert(&copy, i, list_node_copy(quicklist_node(list, i)));
    return (struct quicklist *)copy;
}

struct version *quicklist_freeze(struct quicklist *list, size_t saved_nodes) {
    return list_version_new(spine_of(list), saved_nodes);
}

struct version *quicklist_version(const struct quicklist *list) {
    return quicklist_has_spine(list) ? spine_of(list)->version : NULL;
}

void quicklist_free(struct quicklist *list) {
    assert(!list || !quicklist_version(list));
    if (list && quicklist_has_spine(list))
        for (size_t i = 0; i < quicklist_node_count(list); i++)
            data_free(list_spine_slot(spine_of(list), i)->node);
    data_free(list);
}

size_t quicklist_memory(const struct quicklist *list) {
    size_t bytes = quicklist_has_spine(list) ? data_size(list) : 0;
    for (size_t i = 0; i < quicklist_node_count(list); i++)
        bytes += data_size(quicklist_node(list, i));
    return bytes;
}

static void push_in_new_node(struct edit *e, enum list_end end, struct element element,
                             size_t size) {
    size_t length = e->spine->length, capacity = size;
    if (length > 0) {
        struct list_node **full = node_at(e, end_node(length, end));
        list_node_shrink_to_fit(full);
        size_t usual = MIN((*full)->capacity, e->max_bytes - sizeof **full);
        if (length >= LONG_LIST_NODES) capacity = MAX(size, usual);
    }
    struct list_node *node = list_node_new(capacity, end);
    list_node_push(&node, end, element, size);
    list_spine_insert(&e->spine, end == LIST_HEAD ? 0 : length, node);
    settle_borders(e, 1);
}

static inline void push(struct edit *e, enum list_end end, struct slice text) {
    struct element element = element_of(text);
    size_t size = element_encoded_size(element);
    if (!e->spine) {
        list_node_push(&e->lone, end, element, size);
        return;
    }
    if (LIKELY(e->spine->length > 0)) {
        struct list_slot *slot = list_spine_slot(e->spine, end_node(e->spine->length, end));
        /* Redis lets a node have a few bytes more, which here would mean a block 25% bigger. */
        bool fits_block = sizeof *slot->node + list_node_size(slot->node) + size <= e->max_bytes;
        if (LIKELY(fits_block && takes(e, slot->node, text))) {
            if (UNLIKELY(slot->ticket)) list_version_unshare(e->spine, slot);
            list_node_push(&slot->node, end, element, size);
            list_spine_recount_end(e->spine, slot, end);
            return;
        }
    }
    push_in_new_node(e, end, element, size);
}

void quicklist_push(struct quicklist **list, struct quicklist_limits limits, enum list_end end,
                    const struct slice *texts, size_t count) {
    struct edit e = edit_begin(*list, limits);
    prepare_for(&e, texts, count);
    for (size_t i = 0; i < count; i++) push(&e, end, texts[i]);
    *list = edit_result(&e);
}

struct element quicklist_peek(const struct quicklist *list, enum list_end end) {
    const struct list_node *node = quicklist_node(list, end_node(quicklist_node_count(list), end));
    if (end == LIST_HEAD) return element_read(node->bytes + node->begin);
    return element_read(node->bytes + node->end - element_size_before(node->bytes + node->end));
}

bool quicklist_prefetch(const struct quicklist *list, enum list_end end, unsigned step) {
    size_t number = end_node(quicklist_node_count(list), end);
    if (quicklist_has_spine(list) && step < 2) {
        const struct list_slot *slot = list_spine_slot(spine_of(list), number);
        PREFETCH(step == 0 ? (const void *)slot : slot->node);
        return true;
    }
    const struct list_node *node = quicklist_node(list, number);
    size_t edge = end == LIST_HEAD ? node->begin : node->end;
    PREFETCH(node->bytes + edge - MIN(edge, PREFETCH_REACH));
    PREFETCH(node->bytes + MIN(edge + PREFETCH_REACH, node->capacity));
    return false;
}

/* The offset of element `index` in a node that is not compressed. */
static size_t offset_in(const struct list_node *node, size_t index) {
    return list_node_seek(list_node_read(node, NULL), node->count, index);
}

static void drop_from_node(struct list_node **node, enum list_end end, size_t count) {
    list_node_expand(node);
    size_t cut = offset_in(*node, end == LIST_HEAD ? count : (*node)->count - count);
    if (end == LIST_HEAD)
        list_node_splice(node, 0, cut, 0);
    else
        list_node_splice(node, cut, list_node_size(*node) - cut, 0);
    (*node)->count -= (uint16_t)count;
}

static inline void drop(struct edit *e, enum list_end end, size_t count) {
    size_t removed_nodes = 0;
    while (count > 0) {
        size_t number = end_node(length_of(e), end);
        size_t node_count = node_to_read(e, number)->count;
        if (!e->spine || count < node_count) {
            drop_from_node(node_at(e, number), end, count);
            if (e->spine) list_spine_recount_end(e->spine, list_spine_slot(e->spine, number), end);
            break;
        }
        count -= node_count;
        remove_node(e, number);
        removed_nodes++;
    }
    if (removed_nodes > 0 && e->spine->length > 0) settle_borders(e, removed_nodes);
}

void quicklist_drop(struct quicklist **list, struct quicklist_limits limits, enum list_end end,
                    size_t count) {
    struct edit e = edit_begin(*list, limits);
    drop(&e, end, count);
    *list = edit_finish_shrinking(&e);
}

void quicklist_rotate(struct quicklist **list, struct quicklist_limits limits, enum list_end from,
                      enum list_end to) {
    struct integer_text digits;
    struct slice text = element_text(quicklist_peek(*list, from), &digits);
    char *copy = mem_copy_string(text);
    text = slice_make(copy, text.size);
    struct edit e = edit_begin(*list, limits);
    drop(&e, from, 1);
    prepare_for(&e, &text, 1);
    push(&e, to, text);
    *list = edit_finish_shrinking(&e);
    mem_free(copy);
}

/* Moves the next node's elements to the end of this one, if both exist and they fit. */
static bool join(struct edit *e, size_t number) {
    if (number >= e->spine->length - 1) return false; /* or it has wrapped below 0 */
    struct list_node **first = node_at(e, number), **second = node_at(e, number + 1);
    size_t size = list_node_size(*second);
    if (!has_room(e, *first, (*second)->count, size)) return false;
    list_node_expand(first);
    list_node_expand(second);
    memcpy(list_node_splice(first, list_node_size(*first), 0, size), list_node_first(*second),
           size);
    (*first)->count += (*second)->count;
    remove_node(e, number + 1);
    recount(e, number);
    return true;
}

/* Joins the pair of nodes on each side of `center`, and then each neighbour to `center`, wherever
 * the result fits one node. */
static void join_around(struct edit *e, size_t center) {
    center -= join(e, center - 2);
    join(e, center + 1);
    center -= join(e, center - 1);
    join(e, center);
}

/* After edits to the nodes from `from` up to `to`. */
static void free_empty_nodes(struct edit *e, size_t from, size_t to) {
    if (!e->spine) return;
    size_t kept = from;
    for (size_t i = from; i < to; i++) {
        struct list_slot slot = *list_spine_slot(e->spine, i),
                         *free_slot = list_spine_slot(e->spine, kept);
        if (slot.node->count == 0) {
            data_free(slot.node);
            continue;
        }
        free_slot->node = slot.node;
        free_slot->ticket = slot.ticket;
        kept++;
    }
    list_spine_recount(e->spine, from, kept);
    list_spine_remove(&e->spine, kept, to - kept);
    if (kept < to && e->spine->length > 0) settle_borders(e, to - kept);
}

/* Makes the elements of a node from `index` on a node of their own, unless they are all or none.
 * Returns the number of the first node after the cut. */
static size_t split(struct edit *e, size_t number, size_t index) {
    struct list_node **node = node_at(e, number);
    if (index == 0 || index == (*node)->count) return number + (index > 0);
    list_node_expand(node);
    struct slice rest = slice_after(list_node_read(*node, NULL), offset_in(*node, index));
    struct list_node *second = list_node_of(rest, (*node)->count - index);
    drop_from_node(node, LIST_TAIL, second->count);
    recount(e, number);
    list_spine_insert(&e->spine, number + 1, second);
    return number + 1;
}

/* Puts an element in place of `removed` others, none or one, whatever the node's size becomes. */
static void put_in_node(struct edit *e, size_t number, size_t index, size_t removed,
                        struct element element) {
    struct list_node **node = node_at(e, number);
    list_node_expand(node);
    size_t offset = offset_in(*node, index);
    size_t old_size = removed ? element_size_at(list_node_first(*node) + offset) : 0;
    element_write(list_node_splice(node, offset, old_size, element_encoded_size(element)), element);
    (*node)->count += 1 - removed;
    recount(e, number);
}

static void put_in_new_node(struct edit *e, size_t number, struct element element) {
    size_t size = element_encoded_size(element);
    struct list_node *node = list_node_new(size, LIST_TAIL);
    list_node_push(&node, LIST_TAIL, element, size);
    list_spine_insert(&e->spine, number, node);
}

/* After nodes were split, added or joined near one. */
static void settle_around(struct edit *e, size_t number) {
    for (size_t i = number - MIN(number, REWORK_REACH);
         i <= number + REWORK_REACH && i < length_of(e); i++)
        settle(e, i);
    settle_borders(e, REWORK_REACH);
}

/* `index` is where the element goes in a node that has no room, on that `side` of its pivot. */
static void insert_beside_full(struct edit *e, size_t number, size_t index, enum list_end side,
                               struct slice text) {
    bool at_edge = index == 0 || index == (*node_at(e, number))->count;
    size_t after_cut = split(e, number, index);
    size_t beside = side == LIST_HEAD ? after_cut - 1 : after_cut;
    if (text.size > e->max_bytes ||
        (at_edge && (beside >= length_of(e) || !takes(e, *node_at(e, beside), text)))) {
        put_in_new_node(e, after_cut, element_of(text));
        return;
    }
    put_in_node(e, beside, side == LIST_HEAD ? (*node_at(e, beside))->count : 0, 0,
                element_of(text));
    if (!at_edge) join_around(e, side == LIST_HEAD ? after_cut : number);
}

void quicklist_expect(struct quicklist **list, struct quicklist_limits limits, struct slice text) {
    struct edit e = edit_begin(*list, limits);
    prepare_for(&e, &text, 1);
    *list = edit_result(&e);
}

void quicklist_insert(struct quicklist **list, struct quicklist_limits limits, size_t pivot,
                      enum list_end side, struct slice text) {
    size_t number = locate(*list, &pivot), index = pivot + (side == LIST_TAIL);
    struct edit e = edit_begin(*list, limits);
    prepare_for(&e, &text, 1);
    if (!e.spine || takes(&e, *node_at(&e, number), text)) {
        put_in_node(&e, number, index, 0, element_of(text));
        settle(&e, number);
    } else {
        insert_beside_full(&e, number, index, side, text);
        settle_around(&e, number);
    }
    *list = edit_result(&e);
}

static void replace_in_node(struct edit *e, size_t number, size_t index, struct slice text) {
    put_in_node(e, number, index, 1, element_of(text));
    if (!e->spine ||
        (text.size <= e->max_bytes && list_node_size(*node_at(e, number)) <= OVERGROWN_BYTES)) {
        settle(e, number);
        return;
    }
    split(e, number, index + 1);
    size_t alone = split(e, number, index);
    if (index > 0) join_around(e, alone);
    settle_around(e, number);
}

void quicklist_replace(struct quicklist **list, struct quicklist_limits limits, size_t index,
                       struct slice text) {
    size_t number = locate(*list, &index);
    struct edit e = edit_begin(*list, limits);
    prepare_for(&e, &text, 1);
    if (e.spine && is_outsize(&e, node_to_read(&e, number))) {
        insert_beside_full(&e, number, 1, LIST_TAIL, text);
        remove_node(&e, number);
        settle_around(&e, number);
    } else {
        replace_in_node(&e, number, index, text);
    }
    *list = edit_finish_shrinking(&e);
}

/* Matches in a node, and the offsets from the start of the first up to the end of the last. */
struct matches {
    size_t count, from, to;
};

/* Finds up to `most`, those nearest to one end. */
static struct matches find_matches(struct slice elements, struct element unwanted,
                                   enum list_end end, size_t most) {
    struct matches found = {.from = elements.size};
    for (size_t passed = 0, size; found.count < most && passed < elements.size; passed += size) {
        size_t left = elements.size - passed;
        size = end == LIST_HEAD ? element_size_at(elements.data + passed)
                                : element_size_before(elements.data + left);
        size_t at = end == LIST_HEAD ? passed : left - size;
        if (element_equal(element_read(elements.data + at), unwanted))
            found =
                (struct matches){found.count + 1, MIN(found.from, at), MAX(found.to, at + size)};
    }
    return found;
}

static void remove_matches(struct list_node **node, struct element unwanted, struct matches found) {
    list_node_expand(node);
    (*node)->count -= (uint16_t)found.count;
    uint8_t *first = list_node_first(*node);
    size_t kept = found.from;
    for (size_t read = found.from, size; read < found.to; read += size) {
        size = element_size_at(first + read);
        if (element_equal(element_read(first + read), unwanted)) continue;
        memmove(first + kept, first + read, size);
        kept += size;
    }
    list_node_splice(node, kept, found.to - kept, 0);
}

size_t quicklist_remove(struct quicklist **list, struct quicklist_limits limits, enum list_end from,
                        struct slice text, size_t most) {
    struct edit e = edit_begin(*list, limits);
    struct element unwanted = element_of(text);
    struct buffer scratch = {0};
    size_t length = length_of(&e), removed = 0, lowest = length, highest = 0;
    for (size_t i = 0; i < length && removed < most; i++) {
        size_t number = from == LIST_HEAD ? i : length - 1 - i;
        struct matches found = find_matches(list_node_read(node_to_read(&e, number), &scratch),
                                            unwanted, from, most - removed);
        if (found.count == 0) continue;
        remove_matches(node_at(&e, number), unwanted, found);
        settle(&e, number); /* At once, or a long list would all be expanded together. */
        removed += found.count;
        lowest = MIN(lowest, number);
        highest = MAX(highest, number);
    }
    buffer_free(&scratch);
    if (removed == 0) return 0;
    free_empty_nodes(&e, lowest, highest + 1);
    *list = edit_finish_shrinking(&e);
    return removed;
}

void quicklist_append_node(struct quicklist **list, struct quicklist_limits limits,
                           struct list_node *node) {
    struct edit e = edit_begin(*list, limits);
    grow_spine(&e);
    list_spine_insert(&e.spine, e.spine->length, node);
    settle_borders(&e, 1);
    *list = edit_result(&e);
}

struct quicklist *quicklist_of_node(struct list_node *node) {
    return (struct quicklist *)node;
}

static struct slice enter_node(struct quicklist_reader *reader, size_t number) {
    struct slice elements = list_node_read(quicklist_node(reader->list, number), &reader->scratch);
    bool forward = reader->toward == LIST_TAIL;
    reader->node = number;
    reader->at = forward ? elements.data : elements.data + elements.size;
    reader->stop = forward ? elements.data + elements.size : elements.data;
    return elements;
}

struct quicklist_reader quicklist_reader_at(const struct quicklist *list, size_t index,
                                            enum list_end toward) {
    struct quicklist_reader reader = {.list = list, .toward = toward};
    struct slice elements = enter_node(&reader, locate(list, &index));
    size_t count = quicklist_node(list, reader.node)->count;
    reader.at = elements.data + list_node_seek(elements, count, index + (toward == LIST_HEAD));
    return reader;
}

struct quicklist_reader quicklist_reader_from(const struct quicklist *list, enum list_end end) {
    struct quicklist_reader reader = {.list = list, .toward = list_other_end(end)};
    enter_node(&reader, end_node(quicklist_node_count(list), end));
    return reader;
}

void quicklist_reader_next_node(struct quicklist_reader *reader) {
    enter_node(reader, reader->toward == LIST_TAIL ? reader->node + 1 : reader->node - 1);
}

void quicklist_reader_close(struct quicklist_reader *reader) {
    buffer_free(&reader->scratch);
}
