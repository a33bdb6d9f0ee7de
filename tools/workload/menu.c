#include "tools/workload/menu.h"

#include "base/alloc.h"
#include "engine/call/registry.h"
#include "engine/commands/families.h"

/* Sent even when they were not asked for. */
#define SUPPORTING_COMMANDS "SET|del|copy|object|rpush|sadd|zadd|hset"

bool workload_covers(const struct command *command, bool exhaustive) {
    if (!command->run || command_among(command, "migrate|multi|exec|discard|restore-asking"))
        return false;
    if (exhaustive) return true;
    if (command_among(command, "memory")) return false;
    if (command_among(command, "scripting"))
        return command_among(command, "eval|fcall|fcall_ro|function");
    return command->flags & (CMD_READ | CMD_WRITE) || command_among(command, "select|watch");
}

/* Adding outweighs removing, so that values grow. */
static unsigned usual_weight(const struct command *command) {
    if (command_among(command, "flushall|flushdb")) return 1;
    if (command_among(command, "function")) return strcmp(command->name, "load") == 0 ? 30 : 3;
    if (command_among(command, "swapdb|select|watch") || !workload_covers(command, false)) return 6;
    if (command_among(command, "zadd")) return 1000; /* for two kinds of key and many readers */
    if (command_among(command, "SET|hset|rpush|lpush|sadd|geoadd|pfadd|xadd|xreadgroup"))
        return 400;
    if (strcmp(command->full_name, "xgroup|create") == 0) return 300;
    return command->flags & CMD_DENY_OOM ? 60 : 40;
}

static void item_free(struct menu_item *item) {
    grammar_free(&item->grammar);
    mem_free(item->meanings);
}

static enum status item_prepare(struct menu_item *item, struct error *err) {
    const struct command *command = item->command;
    enum status st = grammar_parse(&item->grammar, command->syntax ? command->syntax : "", err);
    const struct grammar_node *nodes = grammar_at(&item->grammar, 0);
    size_t count = grammar_size(&item->grammar);

    item->meanings = mem_zalloc(count * sizeof *item->meanings);
    for (size_t i = 0; i < count && st == STATUS_OK; i++) {
        if (nodes[i].kind != NODE_PLACEHOLDER) continue;
        item->takes_members |= name_among(nodes[i].name, "member|field|element");
        item->meanings[i] = vocabulary_find(command, nodes[i].name);
        if (!item->meanings[i])
            st = error_set(err, STATUS_INVALID, "tools/workload/vocabulary.c lacks \"%.*s\"",
                           SLICE_ARGS(nodes[i].name));
    }
    return error_wrap(err, st, "syntax of %s", command->full_name);
}

enum status workload_check_syntax(const struct command *command, struct error *err) {
    struct menu_item item = {.command = command};
    enum status st = item_prepare(&item, err);
    item_free(&item);
    return st;
}

/* A command that cannot be drafted is left out; a unit test sees to it that there is none. */
static void add_command(struct menu *menu, const struct command *command, const char *wanted,
                        const struct workload_options *options) {
    if (!workload_covers(command, options->exhaustive)) return;
    unsigned weight = usual_weight(command);
    if (options->evenly) weight = MIN(MAX(weight, 40u), 200u);
    if (wanted && !command_among(command, wanted))
        weight = command_among(command, SUPPORTING_COMMANDS) ? weight / 30 : 0;

    struct menu_item item = {.command = command};
    struct error ignored;
    if (weight == 0 || item_prepare(&item, &ignored) != STATUS_OK) {
        item_free(&item);
        return;
    }
    for (unsigned i = 0; i < weight; i++)
        *ARRAY_PUSH(&menu->tickets, uint16_t) = (uint16_t)ARRAY_COUNT(&menu->items, item);
    *ARRAY_PUSH(&menu->items, struct menu_item) = item;
}

static bool offers(const struct menu *menu, const char *name) {
    for (size_t i = 0; i < ARRAY_COUNT(&menu->items, struct menu_item); i++)
        if (command_among(ARRAY_ITEMS(&menu->items, struct menu_item)[i].command, name))
            return true;
    return false;
}

/* Takes `wanted` apart. */
static enum status check_all_offered(const struct menu *menu, char *wanted, struct error *err) {
    for (const char *name; (name = strsep(&wanted, "|"));)
        if (!offers(menu, name))
            return error_set(err, STATUS_INVALID, "no group or data command is called \"%s\"",
                             name);
    return STATUS_OK;
}

enum status menu_build(struct menu *menu, const struct workload_options *options,
                       struct error *err) {
    char *wanted = options->only ? mem_copy_string(slice_of(options->only)) : NULL;
    for (char *comma = wanted; comma && (comma = strchr(comma, ','));) *comma = '|';

    menu->registry = registry_new(engine_families);
    for (size_t i = 0; i < registry_count(menu->registry); i++) {
        const struct command *command = registry_at(menu->registry, i);
        add_command(menu, command, wanted, options);
        for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
            add_command(menu, sub, wanted, options);
    }
    enum status st = check_all_offered(menu, wanted, err);
    mem_free(wanted);
    return st;
}

void menu_free(struct menu *menu) {
    for (size_t i = 0; i < ARRAY_COUNT(&menu->items, struct menu_item); i++)
        item_free(&ARRAY_ITEMS(&menu->items, struct menu_item)[i]);
    buffer_free(&menu->items);
    buffer_free(&menu->tickets);
    registry_free(menu->registry);
}

const struct menu_item *menu_choose(const struct menu *menu, struct dice *dice) {
    size_t ticket = dice_below(dice, ARRAY_COUNT(&menu->tickets, uint16_t));
    return &ARRAY_ITEMS(&menu->items,
                        struct menu_item)[ARRAY_ITEMS(&menu->tickets, uint16_t)[ticket]];
}
