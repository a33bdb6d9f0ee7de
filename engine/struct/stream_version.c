#include "engine/struct/stream_version.h"

#include <assert.h>

#define NODE_SIZE sizeof(struct stream_node)

static void keep_node(struct log_version *v, struct stream_node *node) {
    int64_t *account = data_charge_to(v->whole->account);
    rank_tree_insert(&v->kept, stream_part_item(node, NODE_SIZE));
    data_charge_to(account);
}

static void drop_kept_node(struct log_version *v, struct stream_node *node) {
    rank_tree_remove(&v->kept, stream_part_item(node, NODE_SIZE));
    stream_node_free(node);
}

void log_version_begin(struct log_version *v, struct version *whole, struct stream_log *log,
                       const struct stream_node *next) {
    *v = (struct log_version){.whole = whole, .live = log};
    if (!next) return;
    v->from = stream_node_base(next);
    v->to = stream_node_base(log->tail);
    keep_node(v, stream_node_copy(log->tail));
    log->version = v;
}

void log_version_end(struct log_version *v) {
    while (v->kept.count) drop_kept_node(v, stream_index_at(&v->kept, NODE_SIZE, 0));
    rank_tree_clear(&v->kept);
    v->live->version = NULL;
}

static bool needs_node(const struct log_version *v, const struct stream_node *node) {
    struct stream_id base = stream_node_base(node);
    return !stream_id_less(base, v->from) && stream_id_less(base, v->to) &&
           !stream_index_find_id(&v->kept, NODE_SIZE, base);
}

void log_version_note_edit(struct log_version *v, const struct stream_node *node) {
    if (!needs_node(v, node)) return;
    int64_t *account = data_charge_to(v->whole->account);
    keep_node(v, stream_node_copy(node));
    data_charge_to(account);
}

/* After deletions, XSETID lets a new node begin among the IDs of the cut. */
void log_version_note_added(struct log_version *v, const struct stream_node *node) {
    if (stream_id_less(stream_node_base(node), v->to)) v->to = stream_node_base(node);
}

bool log_version_take(struct log_version *v, struct stream_node *node) {
    if (!needs_node(v, node)) return false;
    version_take_over(v->whole, data_size(node) + data_size(node->bytes));
    keep_node(v, node);
    return true;
}

void log_version_save_node(struct log_version *v, struct buffer *out) {
    struct stream_node *kept = stream_index_at(&v->kept, NODE_SIZE, 0);
    const struct stream_node *live = stream_log_node_from(v->live, v->from);
    bool is_live = live && stream_id_less(stream_node_base(live), v->to) &&
                   stream_id_less(stream_node_base(live), stream_node_base(kept));
    stream_node_save(is_live ? live : kept, out);
    v->from = stream_node_base(is_live ? live : kept);
    stream_id_increment(&v->from);
    if (!is_live) drop_kept_node(v, kept);
}

/* A part (stream_index.h). */
struct kept_pending {
    struct saved_pending saved;
    bool was_absent;
};

#define KEPT_SIZE sizeof(struct kept_pending)

static struct saved_pending as_at_cut(const struct stream_pending *pending) {
    return stream_pending_to_save(pending, pending->consumer->rank_at_cut);
}

static void drop_kept_pending(struct pending_version *v, struct kept_pending *kept) {
    rank_tree_remove(&v->kept, stream_part_item(kept, KEPT_SIZE));
    data_free(kept);
}

void pending_version_begin(struct pending_version *v, struct version *whole,
                           struct stream_group *group, size_t saved) {
    *v = (struct pending_version){.whole = whole, .left = group->pending.count - saved};
    if (v->left == 0) return;
    v->live = group;
    v->from = stream_pending_id(stream_pending_at(&group->pending, saved));
    v->last = stream_pending_id(stream_pending_at(&group->pending, group->pending.count - 1));
    for (size_t i = 0; i < group->consumers.count; i++)
        stream_consumer_at(group, i)->rank_at_cut = i;
    group->version = v;
}

void pending_version_end(struct pending_version *v) {
    while (v->kept.count) drop_kept_pending(v, stream_index_at(&v->kept, KEPT_SIZE, 0));
    rank_tree_clear(&v->kept);
    if (v->live) v->live->version = NULL;
}

void pending_version_note(struct pending_version *v, struct stream_id id,
                          const struct stream_pending *pending) {
    if (stream_id_less(id, v->from) || stream_id_less(v->last, id) ||
        stream_index_find_id(&v->kept, KEPT_SIZE, id))
        return;
    int64_t *account = data_charge_to(v->whole->account);
    struct kept_pending *kept = stream_part_numbered(KEPT_SIZE, id);
    kept->saved = pending ? as_at_cut(pending) : (struct saved_pending){.id = id};
    kept->was_absent = !pending;
    rank_tree_insert(&v->kept, stream_part_item(kept, KEPT_SIZE));
    data_charge_to(account);
}

void pending_version_detach(struct pending_version *v) {
    const struct stream_pending *pending;
    for (size_t i = 0; (pending = stream_pending_at(&v->live->pending, i)); i++)
        pending_version_note(v, stream_pending_id(pending), pending);
    v->live = NULL;
}

static const struct stream_pending *next_live_pending(const struct pending_version *v) {
    if (!v->live) return NULL;
    const struct rank_tree *all = &v->live->pending;
    return stream_pending_at(all, stream_index_count_below(all, v->from, false));
}

struct saved_pending pending_version_next(struct pending_version *v) {
    for (;;) {
        const struct stream_pending *live = next_live_pending(v);
        struct kept_pending *kept = stream_index_at(&v->kept, KEPT_SIZE, 0);
        assert(live || kept);
        bool is_live = !kept || (live && stream_id_less(stream_pending_id(live), kept->saved.id));
        struct kept_pending next =
            is_live ? (struct kept_pending){.saved = as_at_cut(live)} : *kept;
        if (!is_live) drop_kept_pending(v, kept);
        v->from = next.saved.id;
        stream_id_increment(&v->from);
        if (next.was_absent) continue;
        v->left--;
        return next.saved;
    }
}
