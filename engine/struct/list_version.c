#include "engine/struct/list_version.h"

#include <assert.h>

struct kept_node {
    struct list_node *node;
    bool is_own;
};

struct list_version {
    struct version base;
    struct list_spine *spine; /* or NULL */
    size_t saved, count;
    struct kept_node nodes[];
};

/* Takes the slot's ticket. Returns NULL if its node is no longer needed. */
static struct kept_node *redeem(struct list_spine *spine, struct list_slot *slot) {
    struct list_version *v = (struct list_version *)spine->version;
    size_t ticket = slot->ticket;
    slot->ticket = 0;
    return v && ticket > v->saved ? &v->nodes[ticket - 1] : NULL;
}

void list_version_unshare(struct list_spine *spine, struct list_slot *slot) {
    struct kept_node *kept = redeem(spine, slot);
    if (!kept) return;
    int64_t *account = data_charge_to(spine->version->account);
    *kept = (struct kept_node){list_node_copy(slot->node), true};
    data_charge_to(account);
}

bool list_version_take(struct list_spine *spine, struct list_slot *slot) {
    struct kept_node *kept = redeem(spine, slot);
    if (!kept) return false;
    kept->is_own = true;
    version_take_over(spine->version, data_size(kept->node));
    return true;
}

void list_version_follow(struct version *version, struct list_spine *spine) {
    ((struct list_version *)version)->spine = spine;
}

static void pass_node(struct list_version *v) {
    const struct kept_node *kept = &v->nodes[v->saved++];
    if (kept->is_own) data_free(kept->node);
}

static bool save(struct version *base, size_t budget, struct buffer *out) {
    struct list_version *v = (struct list_version *)base;
    struct buffer scratch = {0};
    size_t start = out->size;
    do {
        buffer_append_sized(out, list_node_read(v->nodes[v->saved].node, &scratch));
        pass_node(v);
    } while (v->saved < v->count && out->size - start < budget);
    buffer_free(&scratch);
    return v->saved == v->count;
}

static void free_version(struct version *base) {
    struct list_version *v = (struct list_version *)base;
    while (v->saved < v->count) pass_node(v);
    if (v->spine) v->spine->version = NULL;
    data_free(v);
}

static const struct version_type type = {.save = save, .free = free_version};

struct version *list_version_new(struct list_spine *spine, size_t saved) {
    size_t count = spine->length;
    assert(saved < count && count < UINT32_MAX);
    struct list_version *v = data_alloc(sizeof *v + count * sizeof *v->nodes);
    *v = (struct list_version){
        .base = version_make(&type), .spine = spine, .saved = saved, .count = count};
    for (size_t i = 0; i < count; i++) {
        struct list_slot *slot = list_spine_slot(spine, i);
        slot->ticket = (uint32_t)i + 1;
        v->nodes[i] = (struct kept_node){slot->node, false};
    }
    return spine->version = &v->base;
}
