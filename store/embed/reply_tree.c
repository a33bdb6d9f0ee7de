#include "store/embed/reply_tree.h"

#include <assert.h>

#include "engine/client/reply_reader.h"

#define KEPT_BYTES MIB

static const enum cairn_type public_types[] = {
    [REPLY_KIND_NULL] = CAIRN_NULL,         [REPLY_KIND_INTEGER] = CAIRN_INTEGER,
    [REPLY_KIND_BOOLEAN] = CAIRN_INTEGER,   [REPLY_KIND_DOUBLE] = CAIRN_DOUBLE,
    [REPLY_KIND_BULK] = CAIRN_STRING,       [REPLY_KIND_VERBATIM] = CAIRN_STRING,
    [REPLY_KIND_BIG_NUMBER] = CAIRN_STRING, [REPLY_KIND_STATUS] = CAIRN_STATUS,
    [REPLY_KIND_ERROR] = CAIRN_ERROR,       [REPLY_KIND_ARRAY] = CAIRN_ARRAY,
    [REPLY_KIND_SET] = CAIRN_ARRAY,         [REPLY_KIND_PUSH] = CAIRN_ARRAY,
    [REPLY_KIND_MAP] = CAIRN_MAP,
};

static struct cairn_reply *node_at(struct reply_tree *tree, size_t index) {
    return &ARRAY_ITEMS(&tree->nodes, struct cairn_reply)[index];
}

/* The nodes move as they grow, so for now an aggregate's `size` is the index of its first item.
 * The depth is that of our own replies, which scripts limit. */
static void read_node(struct reply_tree *tree, struct cursor *in, size_t index) {
    struct reply_item item;
    bool sound = reply_read(in, &item);
    assert(sound);
    struct cairn_reply *node = node_at(tree, index);
    *node = (struct cairn_reply){.type = public_types[item.kind],
                                 .integer = item.integer,
                                 .real = item.real,
                                 .count = item.count};
    if (node->type == CAIRN_STRING || node->type == CAIRN_STATUS || node->type == CAIRN_ERROR) {
        char *text = item.text.size ? (char *)item.text.data : NULL;
        if (text) text[item.text.size] = '\0'; /* in place of its CR */
        node->text = text ? text : "";
        node->size = item.text.size;
    }
    if (item.count == 0) return;
    size_t first = node->size = ARRAY_COUNT(&tree->nodes, struct cairn_reply);
    buffer_extend(&tree->nodes, item.count * sizeof *node);
    for (size_t i = 0; i < item.count; i++) read_node(tree, in, first + i);
}

const struct cairn_reply *reply_tree_build(struct reply_tree *tree, struct buffer *bytes) {
    struct buffer spent = tree->bytes;
    tree->bytes = *bytes;
    *bytes = spent;
    buffer_reset(bytes, KEPT_BYTES);

    struct cursor in = cursor_over(buffer_slice(&tree->bytes));
    do {
        buffer_reset(&tree->nodes, KEPT_BYTES);
        buffer_extend(&tree->nodes, sizeof(struct cairn_reply));
        read_node(tree, &in, 0);
    } while (in.left);
    for (size_t i = 0; i < ARRAY_COUNT(&tree->nodes, struct cairn_reply); i++) {
        struct cairn_reply *node = node_at(tree, i);
        if (node->count == 0) continue;
        node->items = node_at(tree, node->size);
        node->size = 0;
    }
    return node_at(tree, 0);
}

void reply_tree_free(struct reply_tree *tree) {
    buffer_free(&tree->bytes);
    buffer_free(&tree->nodes);
}
