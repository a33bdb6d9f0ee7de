#include "engine/call/registry.h"

#include <assert.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "engine/call/call.h"

enum {
    SLOT_BITS = 10,
    SLOT_COUNT = 1 << SLOT_BITS,
    COMMANDS_MAX = SLOT_COUNT / 2,
};

_Static_assert((int)COMMANDS_MAX <= (int)COMMAND_ID_LIMIT, "a selector has a bit for each command");

/* A name's first eight bytes in lower case, and its size: for most names, all of it. */
struct slot {
    uint64_t prefix;
    size_t size;
    const struct command *command;
};

struct registry {
    struct slot slots[SLOT_COUNT];
    const struct command *by_opcode[OPCODE_LIMIT];
    struct command *commands; /* room for COMMANDS_MAX, so that they stay where they are */
    size_t command_count;
    struct command_stats stats[COMMANDS_MAX]; /* of subcommands too */
    size_t stats_count;
};

/* ascii_lower for eight bytes at once. A byte's top bit tells whether the addend carried it there.
 */
static uint64_t lower_bytes(uint64_t bytes) {
    const uint64_t each = 0x0101010101010101, low = bytes & 0x7f * each;
    uint64_t from_a = low + (0x80 - 'A') * each, past_z = low + (0x7f - 'Z') * each;
    return bytes | (from_a & ~past_z & ~bytes & 0x80 * each) >> 2;
}

/* The reads overlap, so that a name of any size needs no loop. */
static ALWAYS_INLINE uint64_t prefix_of(struct slice name) {
    const uint8_t *c = name.data;
    size_t size = MIN(name.size, sizeof(uint64_t));
    if (size >= 4) return lower_bytes(load_le(c, 4) | load_le(c + size - 4, 4) << 32);
    return size ? lower_bytes(c[0] | (uint64_t)c[size / 2] << 8 | (uint64_t)c[size - 1] << 16) : 0;
}

static NO_INLINE bool has_long_name(const struct slot *slot, struct slice name) {
    return slice_is(name, slot->command->called);
}

/* The name's slot, or the free one where it would go. */
static ALWAYS_INLINE size_t slot_for(const struct registry *r, struct slice name) {
    uint64_t prefix = prefix_of(name);
    size_t at = (prefix + name.size) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);
    for (;; at = (at + 1) % SLOT_COUNT) {
        const struct slot *slot = &r->slots[at];
        if (!slot->command) return at;
        if (slot->prefix == prefix && slot->size == name.size &&
            (name.size <= sizeof prefix || has_long_name(slot, name)))
            return at;
    }
}

static enum status cmd_help(struct call *call) {
    size_t mark = reply_mark(call->reply), lines = 1;
    struct buffer usage = {0};
    buffer_append_upper(&usage, slice_of(call->command->parent->name));
    buffer_append(&usage, SLICE(" <subcommand> takes one of these forms:"));
    reply_status(call->reply, buffer_string(&usage));
    for (const struct command *c = call->command->parent->subcommands; c->name; c++, lines += 2) {
        usage.size = 0;
        for (const char *letter = c->full_name; *letter; letter++)
            buffer_append_u8(&usage, *letter == '|' ? ' ' : ascii_upper(*letter));
        if (c->syntax && *c->syntax) buffer_printf(&usage, " %s", c->syntax);
        reply_status(call->reply, buffer_string(&usage));
        usage.size = 0;
        buffer_printf(&usage, "    %s", c->summary);
        reply_status(call->reply, buffer_string(&usage));
    }
    buffer_free(&usage);
    return reply_header_at(call->reply, mark, REPLY_ARRAY, lines);
}

static const struct command help_row = {.name = "help",
                                        .run = cmd_help,
                                        .arity = 2,
                                        .flags = CMD_LOADING | CMD_STALE | CMD_SHOWS_NO_DATA,
                                        .syntax = "",
                                        .summary = "Lists the subcommands."};

static void copy_subcommands(struct registry *r, struct command *container);

/* Transactions and scripts show what the commands that they run show. */
static bool shows_all(const struct command *c) {
    const unsigned without_data =
        CATEGORY_CONNECTION | CATEGORY_PUBSUB | CATEGORY_TRANSACTION | CATEGORY_SCRIPTING;
    unsigned flags = c->flags | (c->parent ? c->parent->flags : 0);
    return command_key_spec_count(c) == 0 && !(flags & CMD_SHOWS_NO_DATA) &&
           !(c->categories & without_data);
}

static void copy_row(struct registry *r, struct command *copy, const struct command *row,
                     const char *group, const struct command *parent) {
    assert(r->stats_count < COMMANDS_MAX);
    *copy = *row;
    copy->id = (uint32_t)r->stats_count;
    copy->called = row->name;
    copy->group = group;
    copy->full_name = row->name;
    copy->parent = parent;
    if (row->work_ahead) copy->flags |= CMD_WORKS_AHEAD;
    copy->stats = &r->stats[r->stats_count++];
    if (parent) {
        struct buffer full_name = {0};
        buffer_append(&full_name, slice_of(parent->name));
        buffer_append_u8(&full_name, '|');
        buffer_append(&full_name, slice_of(row->name));
        copy->full_name = buffer_string(&full_name);
    }
    if (row->subcommands) copy_subcommands(r, copy);
    copy->categories = categories_of(row, group, parent); /* last: subcommands read the row's own */
    if (shows_all(copy)) copy->flags |= CMD_SHOWS_ALL;
}

static void copy_subcommands(struct registry *r, struct command *container) {
    const struct command *rows = container->subcommands;
    size_t count = 0;
    while (rows[count].name) count++;
    struct command *copies = mem_zalloc((count + 2) * sizeof *copies);
    for (size_t i = 0; i <= count; i++)
        copy_row(r, &copies[i], i < count ? &rows[i] : &help_row, container->group, container);
    container->subcommands = copies;
}

static void fill_slot(struct registry *r, const struct command *command) {
    struct slice name = slice_of(command->called);
    struct slot *slot = &r->slots[slot_for(r, name)];
    assert(!slot->command);
    *slot = (struct slot){prefix_of(name), name.size, command};
}

static void add_row(struct registry *r, const struct command *row, const char *group) {
    struct command *copy = &r->commands[r->command_count++];
    copy_row(r, copy, row, group, NULL);
    fill_slot(r, copy);
    /* Other rows may share an opcode, to be logged as the first. */
    if (row->opcode && !r->by_opcode[row->opcode]) r->by_opcode[row->opcode] = copy;
}

void registry_add(struct registry *r, const struct command_family *family) {
    for (const struct command *const *table = family->tables; *table; table++)
        for (const struct command *row = *table; row->name; row++) add_row(r, row, family->group);
}

struct registry *registry_new(const struct command_family *const *families) {
    struct registry *r = mem_zalloc(sizeof *r);
    r->commands = mem_alloc(COMMANDS_MAX * sizeof *r->commands);
    while (*families) registry_add(r, *families++);
    return r;
}

static void free_new_name(const struct command *c) {
    if (c->called != c->name) mem_free((void *)c->called);
}

bool registry_rename(struct registry *r, const struct command *command, struct slice name) {
    const struct command *holder = registry_find(r, name);
    if (holder && holder != command) return false;
    free_new_name(command);
    r->commands[command - r->commands].called = mem_copy_lower(name);
    memset(r->slots, 0, sizeof r->slots);
    for (size_t i = 0; i < r->command_count; i++)
        if (r->commands[i].called[0]) fill_slot(r, &r->commands[i]);
    return true;
}

void registry_free(struct registry *r) {
    registry_reset_stats(r);
    for (size_t i = 0; i < r->command_count; i++) {
        free_new_name(&r->commands[i]);
        const struct command *subcommands = r->commands[i].subcommands;
        if (!subcommands) continue;
        for (const struct command *sub = subcommands; sub->name; sub++)
            mem_free((void *)sub->full_name);
        mem_free((void *)subcommands);
    }
    mem_free(r->commands);
    mem_free(r);
}

const struct command *registry_find(const struct registry *r, struct slice name) {
    return r->slots[slot_for(r, name)].command;
}

static struct slice before_bar(struct slice full_name) {
    const uint8_t *bar = full_name.size ? memchr(full_name.data, '|', full_name.size) : NULL;
    return bar ? slice_prefix(full_name, (size_t)(bar - full_name.data)) : full_name;
}

/* `c` is what the part before the bar names. */
static const struct command *follow_bar(const struct command *c, struct slice full_name) {
    size_t size = before_bar(full_name).size;
    if (!c || size == full_name.size) return c;
    return registry_find_subcommand(c, slice_after(full_name, size + 1));
}

const struct command *registry_find_full(const struct registry *r, struct slice full_name) {
    return follow_bar(registry_find(r, before_bar(full_name)), full_name);
}

const struct command *registry_find_original(const struct registry *r, struct slice full_name) {
    struct slice name = before_bar(full_name);
    for (size_t i = 0; i < r->command_count; i++)
        if (slice_is(name, r->commands[i].name)) return follow_bar(&r->commands[i], full_name);
    return NULL;
}

const struct command *registry_find_subcommand(const struct command *container, struct slice name) {
    for (const struct command *sub = container->subcommands; sub && sub->name; sub++)
        if (slice_is(name, sub->name)) return sub;
    return NULL;
}

const struct command *registry_by_opcode(const struct registry *r, enum opcode opcode) {
    return opcode < OPCODE_LIMIT ? r->by_opcode[opcode] : NULL;
}

size_t registry_count(const struct registry *r) {
    return r->command_count;
}

const struct command *registry_at(const struct registry *r, size_t index) {
    return &r->commands[index];
}

void registry_reset_stats(struct registry *r) {
    for (size_t i = 0; i < r->stats_count; i++) mem_free(r->stats[i].durations);
    memset(r->stats, 0, sizeof r->stats);
}
