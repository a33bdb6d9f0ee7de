/* A reply as libcairn gives it to its caller. All zeros is a new one. */
#pragma once

#include "base/buffer.h"
#include <cairn.h>

struct reply_tree {
    struct buffer bytes; /* that the nodes' texts point into */
    struct buffer nodes; /* of struct cairn_reply */
};

/* Replaces the tree with the last of the replies that the engine has put in `bytes`, which it swaps
 * for an empty buffer. */
const struct cairn_reply *reply_tree_build(struct reply_tree *tree, struct buffer *bytes);
void reply_tree_free(struct reply_tree *tree);
