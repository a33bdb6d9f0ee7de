#include "recovery/footprint.h"

#include "base/integer.h"
#include "engine/call/registry.h"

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

static void read_database(struct slice text, uint32_t *db) {
    uint64_t number;
    if (parse_uint64(text, &number) && number <= UINT32_MAX) *db = (uint32_t)number;
}

/* The command, or its subcommand, if it is one that the arguments fit. */
static const struct command *fitting_command(const struct command *command,
                                             const struct slice *argv, size_t argc) {
    if (command && command->subcommands && argc > 1)
        command = registry_find_subcommand(command, argv[1]);
    return command && command_arity_fits(command, argc) ? command : NULL;
}

static void find_databases(struct footprint *f, enum opcode opcode, const struct slice *argv,
                           size_t argc) {
    if (opcode == OP_SWAPDB) read_database(argv[1], &f->dbs[0]);
    if (opcode == OP_SWAPDB || opcode == OP_MOVE) read_database(argv[2], &f->dbs[1]);
    for (size_t at = 3; opcode == OP_COPY && at + 1 < argc; at++)
        if (slice_is(argv[at], "db")) read_database(argv[at + 1], &f->dbs[1]);
}

void footprint_of(struct footprint *f, const struct command *command, uint32_t db,
                  const struct slice *argv, size_t argc) {
    command = fitting_command(command, argv, argc);
    enum opcode opcode = command ? command->opcode : OP_NONE;
    f->scope = scope_of(command);
    f->dbs[0] = f->dbs[1] = db;
    find_databases(f, opcode, argv, argc);

    size_t listed = key_list_find(&f->keys, command, argv, argc);
    /* Not listed: the key that MOVE makes, and the one that an unknown command is taken to edit. */
    f->count = listed + (opcode == OP_MOVE || (!command && argc > 1));
    f->memory.size = 0;
    f->touches = buffer_extend(&f->memory, f->count * sizeof *f->touches);
    for (size_t i = 0; i < f->count; i++) {
        size_t at = i < listed ? key_list_index(&f->keys, i) : 1;
        unsigned unlisted = command ? KEY_CREATES : KEY_EDITS;
        unsigned access = i < listed ? key_list_access(&f->keys, i) : unlisted;
        f->touches[i] = (struct touch){.db = f->dbs[i > 0],
                                       .effect = effect_of(access),
                                       .is_source = access & (KEY_RO | KEY_ACCESS),
                                       .key = argv[at],
                                       .at = at};
    }
}

void footprint_free(struct footprint *f) {
    buffer_free(&f->memory);
    key_list_free(&f->keys);
}
