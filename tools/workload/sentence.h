/* Random sentences from a command's grammar. */
#pragma once

#include "engine/commands/grammar.h"
#include "tools/workload/dice.h"

/* A keyword or placeholder in a sentence. */
struct sentence_term {
    const struct grammar_node *node;
    size_t next_repeats; /* how many times the next repeated item comes */
    size_t turn;         /* which repetition it is in, from 0 */
};

/* Appends a sentence to `terms`. Every repeated item that is not left out comes `repeats` times, so
 * that lists which belong together, such as keys and their weights, are equally long. */
void sentence_draw(const struct grammar *g, struct dice *dice, size_t repeats,
                   struct buffer *terms);
