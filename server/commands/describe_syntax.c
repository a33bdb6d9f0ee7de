/* A row's `syntax` as the tree of arguments in COMMAND DOCS, from which redis-cli makes its hints.
 */
#include <assert.h>

#include "engine/commands/grammar.h"
#include "server/commands/describe.h"

static size_t child_count(const struct grammar *g, size_t parent) {
    size_t count = 0;
    for (size_t i = parent + 1; i < grammar_at(g, parent)->end; i = grammar_at(g, i)->end) count++;
    return count;
}

/* A group is named after its first word. */
static void reply_name(const struct grammar *g, size_t index, struct reply *r) {
    while (grammar_at(g, index)->name.size == 0) index++;
    struct slice word = grammar_at(g, index)->name;
    struct buffer name = {0};
    for (size_t i = 0; i < word.size; i++) buffer_append_u8(&name, ascii_lower(word.data[i]));
    reply_text(r, "name"), reply_bulk(r, buffer_slice(&name));
    buffer_free(&name);
}

static const char *type_name(const struct grammar_node *node) {
    switch (node->kind) {
    case NODE_KEYWORD: return "pure-token";
    case NODE_PLACEHOLDER: return slice_is(node->name, "key") ? "key" : "string";
    case NODE_SEQUENCE: return "block";
    default: return "oneof";
    }
}

static void reply_children(const struct grammar *g, size_t parent, struct reply *r);

static void reply_argument(const struct grammar *g, size_t index, struct reply *r) {
    bool optional = false, repeated = false;
    for (;; index++) { /* A group of one is that one. */
        optional |= grammar_at(g, index)->optional;
        repeated |= grammar_at(g, index)->repeated;
        if (child_count(g, index) != 1) break;
    }
    const struct grammar_node *node = grammar_at(g, index);
    reply_map(r, (size_t)2 + (optional || repeated) + (node->kind != NODE_PLACEHOLDER));
    reply_name(g, index, r);
    reply_text(r, "type"), reply_text(r, type_name(node));
    if (node->kind == NODE_KEYWORD) reply_text(r, "token"), reply_bulk(r, node->name);
    if (optional || repeated) reply_text(r, "flags"), reply_set(r, (size_t)optional + repeated);
    if (optional) reply_status(r, "optional");
    if (repeated) reply_status(r, "multiple");
    if (node->kind == NODE_SEQUENCE || node->kind == NODE_CHOICE)
        reply_text(r, "arguments"), reply_children(g, index, r);
}

static void reply_children(const struct grammar *g, size_t parent, struct reply *r) {
    reply_array(r, child_count(g, parent));
    for (size_t i = parent + 1; i < grammar_at(g, parent)->end; i = grammar_at(g, i)->end)
        reply_argument(g, i, r);
}

void describe_syntax(const char *syntax, struct reply *r) {
    struct grammar g = {0};
    struct error err;
    enum status st = grammar_parse(&g, syntax, &err);
    assert(st == STATUS_OK);
    if (child_count(&g, 0) == 1) {
        reply_children(&g, 1, r);
    } else {
        reply_array(r, 1);
        reply_argument(&g, 0, r);
    }
    grammar_free(&g);
}
