#include "tools/inspect/source/change.h"

#include "base/cli/format.h"
#include "base/integer.h"
#include "base/text.h"
#include "engine/call/registry.h"

void change_append_name(struct buffer *out, const struct change *c) {
    size_t start = out->size;
    text_append_word(out, c->argv[0]);
    if (out->data[start] == '"') return;
    for (size_t i = start; i < out->size; i++) out->data[i] = ascii_upper(out->data[i]);
}

void append_shortened(struct buffer *out, struct slice start, size_t size) {
    text_append_word(out, slice_prefix(start, TEXT_BRIEF_BYTES));
    if (size > TEXT_BRIEF_BYTES) buffer_printf(out, "... (%s)", format_size(size).text);
}

void change_append_arguments(struct buffer *out, const struct change *c, bool shortened) {
    size_t shown = shortened ? MIN(c->argc, SHORTENED_WORDS + 1) : c->argc;
    for (size_t i = 1; i < shown; i++) {
        buffer_append_u8(out, ' ');
        if (shortened)
            append_shortened(out, c->argv[i], c->argv[i].size);
        else
            text_append_word(out, c->argv[i]);
    }
    if (shown < c->argc) buffer_printf(out, " ... (%s more)", format_count(c->argc - shown).text);
}

static enum key_effect effect_of(unsigned access) {
    if (key_access_deletes(access)) return EFFECT_DELETED;
    if (key_access_replaces(access)) return EFFECT_REPLACED;
    return key_access_changes(access) ? EFFECT_EDITED : EFFECT_READ;
}

static enum scope scope_of(const struct command *command) {
    switch (command ? command->opcode : OP_NONE) {
    case OP_FLUSHDB: return SCOPE_FLUSH_DB;
    case OP_FLUSHALL: return SCOPE_FLUSH_ALL;
    case OP_SWAPDB: return SCOPE_SWAP_DBS;
    default: return command && command->keys[0].access & KEY_MOVED ? SCOPE_MOVE : SCOPE_KEYS;
    }
}

static uint32_t db_argument(const struct change *c, size_t at) {
    uint64_t db;
    return parse_uint64(c->argv[at], &db) && db <= UINT32_MAX ? (uint32_t)db : c->db;
}

/* The command, or its subcommand, if it is one that the arguments fit. */
static const struct command *fitting_command(const struct change *c) {
    const struct command *command = c->command;
    if (command && command->subcommands && c->argc > 1)
        command = registry_find_subcommand(command, c->argv[1]);
    return command && command_arity_fits(command, c->argc) ? command : NULL;
}

static void find_databases(struct footprint *f, const struct change *c, enum opcode opcode) {
    f->dbs[0] = opcode == OP_SWAPDB ? db_argument(c, 1) : c->db;
    f->dbs[1] = opcode == OP_SWAPDB || opcode == OP_MOVE ? db_argument(c, 2) : c->db;
    for (size_t at = 3; opcode == OP_COPY && at + 1 < c->argc; at++)
        if (slice_is(c->argv[at], "db")) f->dbs[1] = db_argument(c, at + 1);
}

void footprint_find(struct footprint *f, const struct change *c) {
    const struct command *command = fitting_command(c);
    enum opcode opcode = command ? command->opcode : OP_NONE;
    f->scope = scope_of(command);
    find_databases(f, c, opcode);

    size_t listed = key_list_find(&f->keys, command, c->argv, c->argc);
    /* Not listed: the key that MOVE makes, and the one that an unknown command is taken to edit. */
    f->count = listed + (opcode == OP_MOVE || (!command && c->argc > 1));
    f->memory.size = 0;
    f->touches = buffer_extend(&f->memory, f->count * sizeof *f->touches);
    for (size_t i = 0; i < f->count; i++) {
        size_t at = i < listed ? key_list_index(&f->keys, i) : 1;
        unsigned unlisted = command ? KEY_CREATES : KEY_EDITS;
        f->touches[i] = (struct touch){
            .db = f->dbs[i > 0],
            .effect = effect_of(i < listed ? key_list_access(&f->keys, i) : unlisted),
            .key = c->argv[at],
            .at = at};
    }
}

void footprint_free(struct footprint *f) {
    buffer_free(&f->memory);
    key_list_free(&f->keys);
}
