/* A command's `syntax` (engine/commands/command.h) as a tree, and random sentences from it. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "tools/workload/dice.h"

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

/* A keyword or placeholder in a sentence. */
struct term {
    const struct grammar_node *node;
    size_t next_repeats; /* how many times the next repeated item comes */
    size_t turn;         /* which repetition it is in, from 0 */
};

/* Appends a sentence to `terms`. Every repeated item that is not left out comes `repeats` times, so
 * that lists which belong together, such as keys and their weights, are equally long. */
void grammar_expand(const struct grammar *g, struct dice *dice, size_t repeats,
                    struct buffer *terms);
