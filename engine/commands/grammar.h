/* A command's `syntax` (command.h) as a tree. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum node_kind { NODE_KEYWORD, NODE_PLACEHOLDER, NODE_SEQUENCE, NODE_CHOICE };

struct grammar_node {
    enum node_kind kind;
    bool optional, repeated;
    struct slice name; /* of a keyword or placeholder; it points into the syntax */
    size_t end;        /* The node's descendants follow it, up to this index. */
};

struct grammar {
    struct buffer nodes; /* of struct grammar_node; the first is the root */
};

/* The caller frees `g`, which starts empty, even after a failure. */
MUST_USE enum status grammar_parse(struct grammar *g, const char *syntax, struct error *err);
void grammar_free(struct grammar *g);

static inline size_t grammar_size(const struct grammar *g) {
    return ARRAY_COUNT(&g->nodes, struct grammar_node);
}

static inline struct grammar_node *grammar_at(const struct grammar *g, size_t index) {
    return &ARRAY_ITEMS(&g->nodes, struct grammar_node)[index];
}
