/* The commands that a workload sends, each ready to be drafted, and how often. */
#pragma once

#include "tools/workload/sentence.h"
#include "tools/workload/vocabulary.h"
#include "tools/workload/workload.h"

struct menu_item {
    const struct command *command;
    struct grammar grammar;
    const struct meaning **meanings; /* for each node of the grammar; NULL but for placeholders */
    bool takes_members;              /* so that hundreds of repeats make sense */
};

struct menu {
    struct registry *registry;
    struct buffer items;   /* of struct menu_item */
    struct buffer tickets; /* of uint16_t: each item's index, as many times as its weight */
};

/* The caller frees `menu`, which starts empty, in any case. */
MUST_USE enum status menu_build(struct menu *menu, const struct workload_options *options,
                                struct error *err);
void menu_free(struct menu *menu);
const struct menu_item *menu_choose(const struct menu *menu, struct dice *dice);
