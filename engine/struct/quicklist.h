/* A list of strings, with pushes and pops at both ends in constant time.
 *
 * A short list is one node (see list_node.h), and costs one allocation. A longer one is a *spine*:
 * a ring of pointers to nodes, each beside its first index, so that finding an index reads no node
 * but the right one. The two forms are what Redis calls listpack and quicklist, and a list changes
 * form by the same rule: when it outgrows a node, and when it is back to half of one.
 *
 * An edit may move the list, so it takes the address of the pointer. What it adds must not point
 * into the same list. Reading changes nothing, even in a compressed node. */
#pragma once

#include "engine/struct/list_node.h"

struct quicklist;

/* The limits may change between edits. An edit applies them only to the nodes it touches. */
struct quicklist_limits {
    /* If positive, the most elements in a node, within 8 KiB. From -1 to -5, a node of 4, 8, 16, 32
     * or 64 KiB. An element that is too big for any node gets one to itself. */
    int64_t node_size;
    /* Unless 0, all nodes but this many at each end are compressed. */
    size_t compress_depth;
};

struct quicklist *quicklist_new(void);
struct quicklist *quicklist_copy(const struct quicklist *list);
void quicklist_free(struct quicklist *list); /* Accepts NULL. */

size_t quicklist_count(const struct quicklist *list);
bool quicklist_has_spine(const struct quicklist *list);
size_t quicklist_memory(const struct quicklist *list);

/* Pushes each in turn, so at the head they end up in reverse order. */
void quicklist_push(struct quicklist **list, struct quicklist_limits limits, enum list_end end,
                    const struct slice *texts, size_t count);
/* The list is not empty. The element is good until the next edit. */
struct element quicklist_peek(const struct quicklist *list, enum list_end end);
/* Removes `count` elements, which must exist. */
void quicklist_drop(struct quicklist **list, struct quicklist_limits limits, enum list_end end,
                    size_t count);
/* Pops an element, which must exist, and pushes it. */
void quicklist_rotate(struct quicklist **list, struct quicklist_limits limits, enum list_end from,
                      enum list_end to);

/* Fetches one more link on the way to an end of the list, whose own start is already fetched. Steps
 * count from 0, and the result is whether there is another. */
bool quicklist_prefetch(const struct quicklist *list, enum list_end end, unsigned step);

/* Takes the form that adding `text` would give. */
void quicklist_expect(struct quicklist **list, struct quicklist_limits limits, struct slice text);
/* Puts `text` next to element number `pivot`, on the side toward that end. */
void quicklist_insert(struct quicklist **list, struct quicklist_limits limits, size_t pivot,
                      enum list_end side, struct slice text);
void quicklist_replace(struct quicklist **list, struct quicklist_limits limits, size_t index,
                       struct slice text);
/* Removes up to `most` elements that equal `text`, those nearest to `from`. Returns how many. */
size_t quicklist_remove(struct quicklist **list, struct quicklist_limits limits, enum list_end from,
                        struct slice text, size_t most);

/* For saving and loading a list node by node. */
size_t quicklist_node_count(const struct quicklist *list);
const struct list_node *quicklist_node(const struct quicklist *list, size_t number);
/* Makes a version (version.h) of the nodes after the first `saved_nodes`, of which there are some.
 */
struct version *quicklist_freeze(struct quicklist *list, size_t saved_nodes);
struct version *quicklist_version(const struct quicklist *list); /* or NULL */
/* Takes a node that is not empty, and gives the list a spine if it has none. */
void quicklist_append_node(struct quicklist **list, struct quicklist_limits limits,
                           struct list_node *node);
/* Takes a node and makes it a list with no spine. */
struct quicklist *quicklist_of_node(struct list_node *node);

/* Reads elements in one direction. The list must not change until the reader is closed. */
struct quicklist_reader {
    const struct quicklist *list;
    enum list_end toward;
    size_t node;
    const uint8_t *at, *stop; /* what is left of that node */
    struct buffer scratch;
};

/* The first element read is number `index`, which must exist. */
struct quicklist_reader quicklist_reader_at(const struct quicklist *list, size_t index,
                                            enum list_end toward);
/* The first element read is the one at `end`. */
struct quicklist_reader quicklist_reader_from(const struct quicklist *list, enum list_end end);
void quicklist_reader_close(struct quicklist_reader *reader);
void quicklist_reader_next_node(struct quicklist_reader *reader);

/* There must be an element left. It is good until the next read. */
static inline struct element quicklist_read(struct quicklist_reader *reader) {
    if (UNLIKELY(reader->at == reader->stop)) quicklist_reader_next_node(reader);
    if (reader->toward == LIST_HEAD) {
        reader->at -= element_size_before(reader->at);
        return element_read(reader->at);
    }
    struct element e = element_read(reader->at);
    reader->at += element_size_at(reader->at);
    return e;
}
