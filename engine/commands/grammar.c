#include "engine/commands/grammar.h"

static size_t add_node(struct grammar *g, enum node_kind kind, struct slice name) {
    size_t index = grammar_size(g);
    *ARRAY_PUSH(&g->nodes, struct grammar_node) =
        (struct grammar_node){.kind = kind, .name = name, .end = index + 1};
    return index;
}

static bool skip(const char **text, const char *expected) {
    *text += strspn(*text, " ");
    if (strncmp(*text, expected, strlen(expected)) != 0) return false;
    *text += strlen(expected);
    return true;
}

static bool parse_choice(struct grammar *g, const char **text);

static bool parse_item(struct grammar *g, const char **text) {
    size_t index = grammar_size(g);
    if (skip(text, "[")) {
        if (!parse_choice(g, text) || !skip(text, "]")) return false;
        grammar_at(g, index)->optional = true;
    } else if (skip(text, "<")) {
        if (!parse_choice(g, text) || !skip(text, ">")) return false;
    } else {
        struct slice name = slice_make(*text, strcspn(*text, " []<>|."));
        if (name.size == 0) return false;
        add_node(g, **text >= 'a' && **text <= 'z' ? NODE_PLACEHOLDER : NODE_KEYWORD, name);
        *text += name.size;
    }
    grammar_at(g, index)->repeated = skip(text, "...");
    *text += strspn(*text, " ");
    return true;
}

static bool parse_choice(struct grammar *g, const char **text) {
    size_t choice = add_node(g, NODE_CHOICE, SLICE(""));
    do {
        size_t sequence = add_node(g, NODE_SEQUENCE, SLICE(""));
        while (!strchr("]>|", **text)) /* This finds the NUL too. */
            if (!parse_item(g, text)) return false;
        grammar_at(g, sequence)->end = grammar_size(g);
    } while (skip(text, "|"));
    grammar_at(g, choice)->end = grammar_size(g);
    return true;
}

enum status grammar_parse(struct grammar *g, const char *syntax, struct error *err) {
    const char *rest = syntax;
    if (parse_choice(g, &rest) && *rest == '\0') return STATUS_OK;
    return error_set(err, STATUS_INVALID, "\"%s\" is malformed at byte %td", syntax, rest - syntax);
}

void grammar_free(struct grammar *g) {
    buffer_free(&g->nodes);
}
