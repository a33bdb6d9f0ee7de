#include "engine/struct/stream_log.h"

#include "engine/struct/stream_version.h"

enum { SAMPLED_NODES = 8 };

#define EXPECTED_MAX_SIZE (16 * KIB)

static struct rank_item *item_of(const struct stream_node *n) {
    return stream_part_item(n, sizeof *n);
}

static struct stream_node *node_at(const struct stream_log *log, size_t rank) {
    return rank ? stream_index_at(&log->index, sizeof(struct stream_node), rank - 1) : log->head;
}

/* The only node that could hold `id`, in a log that is not empty. Most readers are at an end. */
static struct stream_node *node_for(const struct stream_log *log, struct stream_id id) {
    if (log->head == log->tail || !stream_id_less(id, stream_node_base(log->tail)))
        return log->tail;
    if (stream_id_less(id, stream_node_base(log->head->next))) return log->head;
    return node_at(log, stream_index_count_below(&log->index, id, true));
}

const struct stream_node *stream_log_node_from(const struct stream_log *log, struct stream_id id) {
    const struct stream_node *n = log->head ? node_for(log, id) : NULL;
    return n && stream_id_less(stream_node_base(n), id) ? n->next : n;
}

static void begin_edit(const struct stream_log *log, const struct stream_node *n) {
    if (UNLIKELY(log->version)) log_version_note_edit(log->version, n);
}

static void remove_node(struct stream_log *log, struct stream_node *n) {
    const struct stream_node *unindexed = n == log->head ? n->next : n;
    if (unindexed) rank_tree_remove(&log->index, item_of(unindexed));
    *(n->previous ? &n->previous->next : &log->head) = n->next;
    *(n->next ? &n->next->previous : &log->tail) = n->previous;
    log->count -= stream_node_count(n);
    if (LIKELY(!log->version) || !log_version_take(log->version, n)) stream_node_free(n);
}

static void forget_emptied(struct stream_log *log) {
    if (log->emptied) stream_node_free(log->emptied);
    log->emptied = NULL;
}

void stream_log_clear(struct stream_log *log) {
    forget_emptied(log);
    rank_tree_clear(&log->index);
    for (struct stream_node *n = log->head, *next; n; n = next) {
        next = n->next;
        stream_node_free(n);
    }
    *log = (struct stream_log){0};
}

void stream_log_copy(struct stream_log *empty, const struct stream_log *from) {
    for (const struct stream_node *n = from->head; n; n = n->next)
        stream_log_append_node(empty, stream_node_copy(n));
}

size_t stream_log_memory(const struct stream_log *log) {
    size_t count = stream_log_node_count(log), samples = MIN(count, SAMPLED_NODES), sampled = 0;
    for (size_t i = 0; i < samples; i++)
        sampled += stream_node_memory(node_at(log, i * count / samples));
    return samples ? log->index.memory + sampled * count / samples : 0;
}

void stream_log_append_node(struct stream_log *log, struct stream_node *node) {
    if (UNLIKELY(log->version)) log_version_note_added(log->version, node);
    struct rank_item *item = item_of(node);
    if (log->tail) rank_tree_append(&log->index, &item, 1);
    node->previous = log->tail;
    *(log->tail ? &log->tail->next : &log->head) = node;
    log->tail = node;
    log->count += stream_node_count(node);
}

void stream_log_append(struct stream_log *log, struct stream_limits limits, struct stream_id id,
                       struct stream_fields fields) {
    struct stream_node *tail = log->tail;
    if (tail) begin_edit(log, tail);
    if (LIKELY(tail && stream_node_append(tail, limits, id, fields))) {
        log->count++;
        return;
    }
    if (log->emptied && stream_id_less(log->emptied->last_id, id) &&
        stream_node_append(log->emptied, limits, id, fields)) {
        stream_log_append_node(log, log->emptied);
        log->emptied = NULL;
        return;
    }
    forget_emptied(log);
    if (tail) stream_node_shrink(tail);
    size_t expected_size = tail && tail->capacity <= EXPECTED_MAX_SIZE ? tail->capacity : 0;
    stream_log_append_node(log, stream_node_new(id, fields, expected_size));
}

/* Returns the node that holds `id`, or NULL. */
static struct stream_node *locate(const struct stream_log *log, struct stream_id id, size_t *index,
                                  struct stream_entry *entry) {
    if (!log->head) return NULL;
    struct stream_node *n = node_for(log, id);
    *index = stream_node_count_below(n, id, false);
    if (*index == stream_node_count(n)) return NULL;
    stream_node_read(n, *index, entry);
    return stream_id_equal(entry->id, id) ? n : NULL;
}

static void remove_entry(struct stream_log *log, struct stream_node *n, size_t index) {
    begin_edit(log, n);
    stream_node_remove(n, index);
    log->count--;
    if (stream_node_count(n) == 0) remove_node(log, n);
}

bool stream_log_remove(struct stream_log *log, struct stream_id id) {
    size_t index;
    struct stream_entry entry;
    struct stream_node *n = locate(log, id, &index, &entry);
    if (n) remove_entry(log, n, index);
    return n != NULL;
}

/* Drops entries from the head, which is not to go as a whole. */
static void trim_head(struct stream_log *log, size_t count) {
    struct stream_node *n = log->head;
    begin_edit(log, n);
    stream_node_drop_front(n, count);
    log->count -= count;
    if (log->count == 0)
        *log = (struct stream_log){.index = log->index, .emptied = n, .version = log->version};
    else if (stream_node_count(n) == 0)
        remove_node(log, n);
}

static void trim_entry_by_entry(struct stream_log *log, struct stream_node *n, bool was_to_go,
                                const struct stream_trim *trim) {
    size_t index = 0;
    for (size_t left = stream_node_count(n); left > 0; left--) { /* The last may free the node. */
        struct stream_entry entry;
        stream_node_read(n, index, &entry);
        if (trim->by_id ? !stream_id_less(entry.id, trim->below) : log->count <= trim->keep) return;
        if (!trim->may_remove(trim->context, entry.id))
            index++;
        else if (n == log->head && index == 0 && !was_to_go)
            trim_head(log, 1);
        else
            remove_entry(log, n, index);
    }
}

size_t stream_log_trim(struct stream_log *log, const struct stream_trim *trim) {
    size_t before = log->count;
    if (log->emptied && trim->by_id && stream_id_less(log->emptied->last_id, trim->below))
        forget_emptied(log);
    for (struct stream_node *n = log->head, *next; n && (trim->by_id || log->count > trim->keep);
         n = next) {
        size_t count = stream_node_count(n);
        if (trim->limit && before - log->count + count > trim->limit) break;
        bool is_to_go = trim->by_id ? stream_id_less(n->last_id, trim->below)
                                    : count <= log->count - trim->keep;
        next = is_to_go ? n->next : NULL;
        if (UNLIKELY(trim->may_remove))
            trim_entry_by_entry(log, n, is_to_go, trim);
        else if (is_to_go)
            remove_node(log, n);
        else if (!trim->whole_nodes)
            trim_head(log, trim->by_id ? stream_node_count_below(n, trim->below, false)
                                       : log->count - trim->keep);
    }
    return before - log->count;
}

struct stream_reader stream_log_range(const struct stream_log *log, struct stream_id low,
                                      struct stream_id high, bool reverse) {
    if (!log->head) return (struct stream_reader){0};
    struct stream_id start = reverse ? high : low;
    const struct stream_node *n = node_for(log, start);
    return (struct stream_reader){.node = n,
                                  .index = stream_node_count_below(n, start, reverse),
                                  .stop = reverse ? low : high,
                                  .reverse = reverse};
}

static bool read_backward(struct stream_reader *reader, struct stream_entry *entry) {
    if (reader->index == 0) {
        if (!(reader->node = reader->node->previous)) return false;
        reader->index = stream_node_count(reader->node);
    }
    stream_node_read(reader->node, --reader->index, entry);
    return !stream_id_less(entry->id, reader->stop);
}

bool stream_read(struct stream_reader *reader, struct stream_entry *entry) {
    if (!reader->node) return false;
    if (reader->reverse) return read_backward(reader, entry);
    if (reader->index == stream_node_count(reader->node)) {
        if (!(reader->node = reader->node->next)) return false;
        reader->index = 0;
    }
    stream_node_read(reader->node, reader->index++, entry);
    return !stream_id_less(reader->stop, entry->id);
}

bool stream_log_find(const struct stream_log *log, struct stream_id id,
                     struct stream_entry *entry) {
    size_t index;
    return locate(log, id, &index, entry) != NULL;
}

bool stream_log_first(const struct stream_log *log, struct stream_entry *entry) {
    if (log->head) stream_node_read(log->head, 0, entry);
    return log->head != NULL;
}

bool stream_log_last(const struct stream_log *log, struct stream_entry *entry) {
    if (log->tail) stream_node_read(log->tail, stream_node_count(log->tail) - 1, entry);
    return log->tail != NULL;
}
