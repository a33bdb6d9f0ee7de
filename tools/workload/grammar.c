#include "tools/workload/grammar.h"

/* Options often conflict, so half of the sentences have few. */
enum { FEW_OPTIONS_PERCENT = 15, MANY_OPTIONS_PERCENT = 50, OPTIONAL_LIST_PERCENT = 85 };

static struct grammar_node *node_at(const struct grammar *g, size_t index) {
    return &ARRAY_ITEMS(&g->nodes, struct grammar_node)[index];
}

static size_t node_count(const struct grammar *g) {
    return ARRAY_COUNT(&g->nodes, struct grammar_node);
}

static size_t add_node(struct grammar *g, enum node_kind kind, struct slice name) {
    size_t index = node_count(g);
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
    size_t index = node_count(g);
    if (skip(text, "[")) {
        if (!parse_choice(g, text) || !skip(text, "]")) return false;
        node_at(g, index)->optional = true;
    } else if (skip(text, "<")) {
        if (!parse_choice(g, text) || !skip(text, ">")) return false;
    } else {
        struct slice name = slice_make(*text, strcspn(*text, " []<>|."));
        if (name.size == 0) return false;
        add_node(g, **text >= 'a' && **text <= 'z' ? NODE_PLACEHOLDER : NODE_KEYWORD, name);
        *text += name.size;
    }
    node_at(g, index)->repeated = skip(text, "...");
    *text += strspn(*text, " ");
    return true;
}

static bool parse_choice(struct grammar *g, const char **text) {
    size_t choice = add_node(g, NODE_CHOICE, SLICE(""));
    do {
        size_t sequence = add_node(g, NODE_SEQUENCE, SLICE(""));
        while (!strchr("]>|", **text)) /* This finds the NUL too. */
            if (!parse_item(g, text)) return false;
        node_at(g, sequence)->end = node_count(g);
    } while (skip(text, "|"));
    node_at(g, choice)->end = node_count(g);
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

struct expansion {
    const struct grammar *grammar;
    struct dice *dice;
    size_t repeats;
    unsigned option_percent;
    struct buffer *terms;
    size_t uncounted; /* the first term that no repeated item has followed yet */
};

static void expand(struct expansion *e, size_t index, size_t turn);

static size_t choose_child(struct expansion *e, size_t parent) {
    size_t count = 0, end = node_at(e->grammar, parent)->end, child = parent + 1;
    for (size_t i = child; i < end; i = node_at(e->grammar, i)->end) count++;
    for (size_t skipped = count > 1 ? dice_below(e->dice, count) : 0; skipped > 0; skipped--)
        child = node_at(e->grammar, child)->end;
    return child;
}

static void expand_once(struct expansion *e, size_t index, size_t turn) {
    const struct grammar_node *node = node_at(e->grammar, index);
    if (node->kind == NODE_CHOICE) {
        expand(e, choose_child(e, index), turn);
    } else if (node->kind == NODE_SEQUENCE) {
        for (size_t i = index + 1; i < node->end; i = node_at(e->grammar, i)->end)
            expand(e, i, turn);
    } else {
        *ARRAY_PUSH(e->terms, struct term) = (struct term){.node = node, .turn = turn};
    }
}

static void expand(struct expansion *e, size_t index, size_t turn) {
    const struct grammar_node *node = node_at(e->grammar, index);
    unsigned percent = node->repeated ? OPTIONAL_LIST_PERCENT : e->option_percent;
    size_t times = node->repeated ? e->repeats : 1;
    if (node->optional && !dice_percent(e->dice, percent)) times = 0;

    for (; node->repeated && e->uncounted < ARRAY_COUNT(e->terms, struct term); e->uncounted++)
        ARRAY_ITEMS(e->terms, struct term)[e->uncounted].next_repeats = times;
    for (size_t i = 0; i < times; i++) expand_once(e, index, node->repeated ? i : turn);
}

void grammar_expand(const struct grammar *g, struct dice *dice, size_t repeats,
                    struct buffer *terms) {
    struct expansion e = {.grammar = g, .dice = dice, .repeats = repeats, .terms = terms};
    e.option_percent = dice_percent(dice, 50) ? MANY_OPTIONS_PERCENT : FEW_OPTIONS_PERCENT;
    expand(&e, 0, 0);
}
