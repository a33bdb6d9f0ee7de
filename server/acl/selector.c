#include "server/acl/selector.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/glob.h"
#include "server/acl/absent.h"

bool acl_is_one_word(struct slice text) {
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || isspace(text.data[i])) return false;
    return true;
}

/* ---- Keys and channels ---- */

static void clear_grants(struct buffer *grants) {
    for (size_t i = 0; i < ARRAY_COUNT(grants, struct grant); i++)
        mem_free(ARRAY_ITEMS(grants, struct grant)[i].pattern);
    buffer_free(grants);
}

static enum rule_fault add_grant(struct buffer *grants, struct slice pattern, unsigned rights) {
    if (!acl_is_one_word(pattern)) return FAULT_SYNTAX;
    for (size_t i = 0; i < ARRAY_COUNT(grants, struct grant); i++) {
        struct grant *known = &ARRAY_ITEMS(grants, struct grant)[i];
        if (!slice_equal(grant_pattern(known), pattern)) continue;
        known->rights |= (uint8_t)rights;
        return FAULT_NONE;
    }
    if (ARRAY_COUNT(grants, struct grant) == ACL_LIST_MAX) return FAULT_TOO_MANY;
    char *text = mem_copy_string(pattern);
    size_t plain_size = strcspn(text, "*?[\\");
    *ARRAY_PUSH(grants, struct grant) = (struct grant){
        .pattern = text,
        .size = (uint16_t)pattern.size,
        .plain_size = (uint16_t)plain_size,
        .rights = (uint8_t)rights,
        .is_prefix = strcmp(text + plain_size, "*") == 0,
    };
    return FAULT_NONE;
}

/* ~PATTERN, or %R, %W or both before it. */
static enum rule_fault add_keys(struct selector *s, struct slice rule) {
    if (s->all_keys) return FAULT_AFTER_ALL_KEYS;
    if (rule.data[0] == '~') return add_grant(&s->keys, slice_after(rule, 1), RIGHT_BOTH);
    unsigned rights = 0;
    size_t at = 1;
    for (; at < rule.size && rule.data[at] != '~'; at++) {
        uint8_t letter = ascii_lower(rule.data[at]);
        unsigned right = letter == 'r' ? RIGHT_READ : letter == 'w' ? RIGHT_WRITE : 0;
        if (!right || rights & right) return FAULT_SYNTAX;
        rights |= right;
    }
    if (!rights) return FAULT_SYNTAX;
    return add_grant(&s->keys, slice_after(rule, MIN(at + 1, rule.size)), rights);
}

/* ---- Commands ---- */

static void clear_command_rules(struct selector *s) {
    for (size_t i = 0; i < ARRAY_COUNT(&s->command_rules, char *); i++)
        mem_free(ARRAY_ITEMS(&s->command_rules, char *)[i]);
    for (size_t i = 0; i < ARRAY_COUNT(&s->first_arguments, struct first_argument); i++)
        mem_free(ARRAY_ITEMS(&s->first_arguments, struct first_argument)[i].text);
    buffer_free(&s->command_rules);
    buffer_free(&s->first_arguments);
}

static void set_all_commands(struct selector *s, bool allow) {
    clear_command_rules(s);
    s->starts_from_all = allow;
    memset(s->commands, allow ? 0xff : 0, sizeof s->commands);
}

/* With its subcommands, and whatever its first argument. */
static void set_command(struct selector *s, const struct command *c, bool allow) {
    uint64_t bit = (uint64_t)1 << c->id % 64, *word = &s->commands[c->id / 64];
    *word = allow ? *word | bit : *word & ~bit;
    for (const struct command *sub = c->subcommands; sub && sub->name; sub++)
        set_command(s, sub, allow);

    struct first_argument *firsts = ARRAY_ITEMS(&s->first_arguments, struct first_argument);
    size_t kept = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&s->first_arguments, struct first_argument); i++) {
        if (firsts[i].command_id == c->id)
            mem_free(firsts[i].text);
        else
            firsts[kept++] = firsts[i];
    }
    s->first_arguments.size = kept * sizeof *firsts;
}

static void set_if_in_category(struct selector *s, const struct command *c, unsigned category,
                               bool allow) {
    if (c->categories & category) set_command(s, c, allow);
    for (const struct command *sub = c->subcommands; sub && sub->name; sub++)
        set_if_in_category(s, sub, category, allow);
}

static void allow_first_argument(struct selector *s, const struct command *c, struct slice text) {
    const struct first_argument *known = ARRAY_ITEMS(&s->first_arguments, struct first_argument);
    for (size_t i = 0; i < ARRAY_COUNT(&s->first_arguments, struct first_argument); i++)
        if (known[i].command_id == c->id && slice_is(text, known[i].text)) return;
    *ARRAY_PUSH(&s->first_arguments, struct first_argument) =
        (struct first_argument){c->id, mem_copy_lower(text)};
}

/* Keeps the rule for ACL LIST, in place of earlier ones for that name or for its subcommands. */
static enum rule_fault note_command_rule(struct selector *s, struct slice rule) {
    char *text = mem_copy_lower(rule), **rules = ARRAY_ITEMS(&s->command_rules, char *);
    size_t kept = 0;
    for (size_t i = 0; i < ARRAY_COUNT(&s->command_rules, char *); i++) {
        if (strncmp(rules[i] + 1, text + 1, rule.size - 1) == 0 &&
            (rules[i][rule.size] == '\0' || rules[i][rule.size] == '|'))
            mem_free(rules[i]);
        else
            rules[kept++] = rules[i];
    }
    s->command_rules.size = kept * sizeof *rules;
    *ARRAY_PUSH(&s->command_rules, char *) = text;
    return kept < ACL_LIST_MAX ? FAULT_NONE : FAULT_TOO_MANY;
}

static enum rule_fault set_category(struct selector *s, struct slice name, bool allow,
                                    const struct registry *registry) {
    unsigned category = category_named(name);
    if (!category) return FAULT_UNKNOWN_NAME;
    for (size_t i = 0; i < registry_count(registry); i++)
        set_if_in_category(s, registry_at(registry, i), category, allow);
    return FAULT_NONE;
}

/* For +NAME|WORD, where that is no subcommand. */
static enum rule_fault set_first_argument(struct selector *s, struct slice name,
                                          const struct registry *registry) {
    const uint8_t *bar = name.size ? memrchr(name.data, '|', name.size) : NULL;
    if (!bar) return FAULT_UNKNOWN_NAME;
    struct slice command_name = slice_prefix(name, (size_t)(bar - name.data));
    struct slice argument = slice_after(name, command_name.size + 1);
    const struct command *c = registry_find_original(registry, command_name);
    if (!c) return FAULT_UNKNOWN_NAME;
    if (c->parent) return FAULT_ARGUMENT_OF_SUBCOMMAND;
    if (!argument.size) return FAULT_SYNTAX;
    if (c->subcommands && !(c->flags & CMD_ONE_FOR_ACL)) return FAULT_UNKNOWN_NAME;
    if (!acl_is_one_word(argument)) return FAULT_SYNTAX;
    allow_first_argument(s, c, argument);
    return FAULT_NONE;
}

static enum rule_fault set_named(struct selector *s, struct slice name, bool allow,
                                 const struct registry *registry) {
    if (name.size && name.data[0] == '@')
        return set_category(s, slice_after(name, 1), allow, registry);
    const struct command *c = registry_find_original(registry, name);
    if (c && command_for_acl(c) == c) {
        set_command(s, c, allow);
        return FAULT_NONE;
    }
    enum rule_fault fault = allow ? set_first_argument(s, name, registry) : FAULT_UNKNOWN_NAME;
    return fault == FAULT_UNKNOWN_NAME && command_is_absent(name) ? FAULT_NONE : fault;
}

/* ---- The whole ---- */

/* Returns false if the rule is none of those that start a part afresh. */
static bool apply_sweeping(struct selector *s, struct slice rule) {
    bool all;
    if ((all = slice_is(rule, "allkeys") || slice_is(rule, "~*")) || slice_is(rule, "resetkeys")) {
        s->all_keys = all;
        clear_grants(&s->keys);
    } else if ((all = slice_is(rule, "allchannels") || slice_is(rule, "&*")) ||
               slice_is(rule, "resetchannels")) {
        s->all_channels = all;
        clear_grants(&s->channels);
    } else if ((all = slice_is(rule, "allcommands") || slice_is(rule, "+@all")) ||
               slice_is(rule, "nocommands") || slice_is(rule, "-@all")) {
        set_all_commands(s, all);
    } else {
        return slice_is(rule, "alldbs"); /* Valkey writes it, and it always holds here. */
    }
    return true;
}

enum rule_fault selector_apply(struct selector *s, struct slice rule,
                               const struct registry *registry) {
    if (rule.size == 0) return FAULT_SYNTAX;
    if (rule.size > GLOB_PATTERN_MAX) return FAULT_TOO_LONG;
    if (apply_sweeping(s, rule)) return FAULT_NONE;
    uint8_t sign = rule.data[0];
    if (sign == '~' || sign == '%') return add_keys(s, rule);
    if (sign == '&')
        return s->all_channels ? FAULT_AFTER_ALL_CHANNELS
                               : add_grant(&s->channels, slice_after(rule, 1), RIGHT_BOTH);
    if (sign != '+' && sign != '-') return FAULT_SYNTAX;
    enum rule_fault fault = set_named(s, slice_after(rule, 1), sign == '+', registry);
    return fault ? fault : note_command_rule(s, rule);
}

bool selector_allows_all(const struct selector *s) {
    for (size_t i = 0; i < COUNT_OF(s->commands); i++)
        if (s->commands[i] != UINT64_MAX) return false;
    return s->all_keys && s->all_channels;
}

void selector_free(struct selector *s) {
    clear_grants(&s->keys);
    clear_grants(&s->channels);
    clear_command_rules(s);
}

/* Copies an array of structs that each own a string, at `text_offset`. */
static struct buffer copy_list(const struct buffer *list, size_t item_size, size_t text_offset) {
    struct buffer copy = {0};
    if (list->size) buffer_append(&copy, buffer_slice(list));
    for (size_t at = text_offset; at < copy.size; at += item_size) {
        char **text = (char **)(copy.data + at);
        *text = mem_copy_string(slice_of(*text));
    }
    return copy;
}

struct selector selector_copy(const struct selector *s) {
    struct selector copy = *s;
    copy.keys = copy_list(&s->keys, sizeof(struct grant), offsetof(struct grant, pattern));
    copy.channels = copy_list(&s->channels, sizeof(struct grant), offsetof(struct grant, pattern));
    copy.first_arguments = copy_list(&s->first_arguments, sizeof(struct first_argument),
                                     offsetof(struct first_argument, text));
    copy.command_rules = copy_list(&s->command_rules, sizeof(char *), 0);
    return copy;
}
