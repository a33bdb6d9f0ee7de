#include "tools/workload/workload.h"

#include "base/alloc.h"
#include "tools/workload/keys.h"
#include "tools/workload/menu.h"
#include "tools/workload/times.h"

/* None is a small positive integer: as a duration that would race with the clock. Nor is any large
 * but valid as an offset or a negative count, which would take a lot of memory. */
#define JUNK "|junk|0|-1|1.5|-0|+1| 1|nan|1e400|" INT64_EDGES

enum { MISTAKE_PERCENT = 7, TRANSACTION_PERCENT = 2, TRANSACTION_MAX_COMMANDS = 6 };

/* An argument, as a range of the workload's `text`. */
struct word {
    size_t offset, size;
    bool is_keyword, is_key;
};

struct workload {
    struct workload_options options;
    struct dice dice;
    struct menu menu;
    struct draft_history history;

    bool in_transaction;
    size_t left_in_transaction;
    const struct menu_item *promised; /* the command for whose sake a transaction began */

    struct buffer terms, text, words, argv;
};

enum status workload_new(const struct workload_options *options, struct workload **out,
                         struct error *err) {
    struct workload *w = mem_zalloc(sizeof *w);
    w->options = *options;
    workload_restart(w, SLICE(""));
    enum status st = menu_build(&w->menu, options, err);
    if (st != STATUS_OK) workload_free(w);
    *out = st == STATUS_OK ? w : NULL;
    return st;
}

void workload_free(struct workload *w) {
    if (!w) return;
    menu_free(&w->menu);
    buffer_free(&w->terms);
    buffer_free(&w->text);
    buffer_free(&w->words);
    buffer_free(&w->argv);
    mem_free(w);
}

void workload_restart(struct workload *w, struct slice choices) {
    w->dice = (struct dice){cursor_over(choices), {w->options.seed}};
    w->history = (struct draft_history){0};
    w->in_transaction = false;
    w->promised = NULL;
}

bool workload_out_of_choices(const struct workload *w) {
    return w->dice.choices.left == 0;
}

static size_t word_count(const struct workload *w) {
    return ARRAY_COUNT(&w->words, struct word);
}

static struct word *word_at(const struct workload *w, size_t index) {
    return &ARRAY_ITEMS(&w->words, struct word)[index];
}

static struct word make_word(struct workload *w, struct slice text) {
    struct word word = {.offset = w->text.size, .size = text.size};
    buffer_append(&w->text, text);
    return word;
}

static void add_word(struct workload *w, struct slice text) {
    *ARRAY_PUSH(&w->words, struct word) = make_word(w, text);
}

static void remove_words(struct workload *w, size_t from, size_t to) {
    memmove(word_at(w, from), word_at(w, to), (word_count(w) - to) * sizeof(struct word));
    w->words.size -= (to - from) * sizeof(struct word);
}

/* Mostly a few; sometimes enough to cross a default limit of a compact encoding. */
static size_t choose_repeats(struct workload *w, const struct menu_item *item) {
    if (item->takes_members && dice_below(&w->dice, 150) == 1)
        return (size_t)dice_between(&w->dice, -6, 2) + (dice_percent(&w->dice, 40) ? 512 : 128);
    return (size_t)dice_between(&w->dice, 1, dice_percent(&w->dice, 25) ? 7 : 2);
}

static void put_keyword(struct draft *d, struct slice keyword) {
    if (d->clock_free && slice_is(keyword, "*")) {
        fill_new_stream_id(d);
        return;
    }
    bool lower = dice_percent(d->dice, 10);
    for (size_t i = 0; i < keyword.size; i++)
        buffer_append_u8(d->out, lower ? ascii_lower(keyword.data[i]) : keyword.data[i]);
}

/* Returns the kind of key that they are about. */
static enum key_kind add_arguments(struct workload *w, const struct menu_item *item,
                                   int64_t now_ms) {
    size_t repeats = choose_repeats(w, item);
    w->terms.size = 0;
    sentence_draw(&item->grammar, &w->dice, repeats, &w->terms);
    struct draft d = {.command = item->command,
                      .terms = ARRAY_ITEMS(&w->terms, struct sentence_term),
                      .term_count = ARRAY_COUNT(&w->terms, struct sentence_term),
                      .bulk = repeats > 100,
                      .cannot_block = w->in_transaction,
                      .clock_free = w->options.clock_free,
                      .exhaustive = w->options.exhaustive,
                      .now_ms = now_ms,
                      .dice = &w->dice,
                      .history = &w->history,
                      .out = &w->text};
    d.subject = keys_choose_subject(&d);

    for (; d.at < d.term_count; d.at++) {
        const struct grammar_node *node = d.terms[d.at].node;
        const struct meaning *meaning = item->meanings[node - grammar_at(&item->grammar, 0)];
        size_t offset = w->text.size;
        if (meaning) {
            vocabulary_fill(meaning, &d);
        } else {
            put_keyword(&d, node->name);
        }
        *ARRAY_PUSH(&w->words, struct word) =
            (struct word){offset, w->text.size - offset, .is_keyword = !meaning,
                          .is_key = meaning && vocabulary_means_key(meaning)};
    }
    return d.subject;
}

/* Adds the options of a second draft, which gives repeated, conflicting and reordered ones. */
static void add_more_options(struct workload *w, const struct menu_item *item, int64_t now_ms) {
    size_t end = word_count(w), keyword = end;
    add_arguments(w, item, now_ms);
    while (keyword < word_count(w) &&
           !(word_at(w, keyword)->is_keyword && dice_percent(&w->dice, 70)))
        keyword++;
    remove_words(w, end, keyword);
}

static void make_mistake(struct workload *w, const struct menu_item *item, int64_t now_ms) {
    size_t count = word_count(w), at = 1 + dice_below(&w->dice, count);
    if (dice_percent(&w->dice, 30)) {
        add_more_options(w, item, now_ms);
    } else if (at == count) {
        add_word(w, dice_one_of(&w->dice, JUNK));
    } else if (word_at(w, at)->is_key || dice_percent(&w->dice, 25)) {
        remove_words(w, at, dice_percent(&w->dice, 50) ? count : at + 1);
    } else {
        *word_at(w, at) = make_word(w, dice_one_of(&w->dice, JUNK));
    }
}

static void add_command(struct workload *w, const struct menu_item *item, int64_t now_ms) {
    const struct command *command = item->command;
    if (command->parent) add_word(w, slice_of(command->parent->name));
    add_word(w, slice_of(command->name));
    enum key_kind subject = add_arguments(w, item, now_ms);

    bool could_wait_for_ever = command->flags & CMD_BLOCKING && !w->in_transaction;
    bool could_spoil_names = command->flags & CMD_DENY_OOM && subject == KIND_NAMES;
    if (!could_wait_for_ever && !could_spoil_names && dice_percent(&w->dice, MISTAKE_PERCENT))
        make_mistake(w, item, now_ms);
}

static void begin_transaction(struct workload *w, const struct menu_item *first, size_t commands) {
    add_word(w, SLICE("multi"));
    w->in_transaction = true;
    w->promised = first;
    w->left_in_transaction = commands;
}

static void add_next(struct workload *w, int64_t now_ms) {
    if (w->in_transaction && w->left_in_transaction == 0) {
        add_word(w, dice_percent(&w->dice, 5) ? SLICE("discard") : SLICE("exec"));
        w->in_transaction = false;
        return;
    }
    const struct menu_item *item = w->promised ? w->promised : menu_choose(&w->menu, &w->dice);
    w->promised = NULL;
    if (w->in_transaction) {
        w->left_in_transaction--;
        add_command(w, item, now_ms);
    } else if (item->command->flags & CMD_BLOCKING &&
               !(w->options.may_block && dice_percent(&w->dice, 20))) {
        begin_transaction(w, item, 1);
    } else if (dice_percent(&w->dice, TRANSACTION_PERCENT)) {
        begin_transaction(w, NULL, dice_below(&w->dice, TRANSACTION_MAX_COMMANDS + 1));
    } else {
        add_command(w, item, now_ms);
    }
}

struct workload_request workload_next(struct workload *w, int64_t now_ms) {
    w->text.size = w->words.size = w->argv.size = 0;
    add_next(w, now_ms);
    for (size_t i = 0; i < word_count(w); i++)
        *ARRAY_PUSH(&w->argv, struct slice) =
            slice_make(w->text.data + word_at(w, i)->offset, word_at(w, i)->size);
    return (struct workload_request){.argc = word_count(w),
                                     .argv = ARRAY_ITEMS(&w->argv, struct slice),
                                     .leaves_transaction_open = w->in_transaction};
}
