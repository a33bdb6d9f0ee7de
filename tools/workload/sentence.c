#include "tools/workload/sentence.h"

/* Options often conflict, so half of the sentences have few. */
enum { FEW_OPTIONS_PERCENT = 15, MANY_OPTIONS_PERCENT = 50, OPTIONAL_LIST_PERCENT = 85 };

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
    size_t count = 0, end = grammar_at(e->grammar, parent)->end, child = parent + 1;
    for (size_t i = child; i < end; i = grammar_at(e->grammar, i)->end) count++;
    for (size_t skipped = count > 1 ? dice_below(e->dice, count) : 0; skipped > 0; skipped--)
        child = grammar_at(e->grammar, child)->end;
    return child;
}

static void expand_once(struct expansion *e, size_t index, size_t turn) {
    const struct grammar_node *node = grammar_at(e->grammar, index);
    if (node->kind == NODE_CHOICE) {
        expand(e, choose_child(e, index), turn);
    } else if (node->kind == NODE_SEQUENCE) {
        for (size_t i = index + 1; i < node->end; i = grammar_at(e->grammar, i)->end)
            expand(e, i, turn);
    } else {
        *ARRAY_PUSH(e->terms, struct sentence_term) =
            (struct sentence_term){.node = node, .turn = turn};
    }
}

static void expand(struct expansion *e, size_t index, size_t turn) {
    const struct grammar_node *node = grammar_at(e->grammar, index);
    unsigned percent = node->repeated ? OPTIONAL_LIST_PERCENT : e->option_percent;
    size_t times = node->repeated ? e->repeats : 1;
    if (node->optional && !dice_percent(e->dice, percent)) times = 0;

    for (; node->repeated && e->uncounted < ARRAY_COUNT(e->terms, struct sentence_term);
         e->uncounted++)
        ARRAY_ITEMS(e->terms, struct sentence_term)[e->uncounted].next_repeats = times;
    for (size_t i = 0; i < times; i++) expand_once(e, index, node->repeated ? i : turn);
}

void sentence_draw(const struct grammar *g, struct dice *dice, size_t repeats,
                   struct buffer *terms) {
    struct expansion e = {.grammar = g, .dice = dice, .repeats = repeats, .terms = terms};
    e.option_percent = dice_percent(dice, 50) ? MANY_OPTIONS_PERCENT : FEW_OPTIONS_PERCENT;
    expand(&e, 0, 0);
}
