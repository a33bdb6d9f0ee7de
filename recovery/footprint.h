/* Which keys and databases a logged command touches, and what it does to each. */
#pragma once

#include "engine/call/command.h"

enum scope {
    SCOPE_KEYS,
    SCOPE_MOVE, /* the first key's value goes to the second, as in RENAME and MOVE */
    SCOPE_FLUSH_DB,
    SCOPE_FLUSH_ALL,
    SCOPE_SWAP_DBS,
};

enum key_effect { EFFECT_READ, EFFECT_EDITED, EFFECT_REPLACED, EFFECT_DELETED };

struct touch {
    uint32_t db;
    enum key_effect effect;
    bool is_source; /* What it held may reach the command's other keys. */
    struct slice key;
    size_t at; /* the key's index in argv */
};

/* Start from all zeros; one can serve many commands. */
struct footprint {
    enum scope scope;
    uint32_t dbs[2]; /* that are swapped; otherwise the command's own, and where a key goes */
    struct touch *touches;
    size_t count;
    struct buffer memory;
    struct key_list keys;
};

/* The keys borrow from `argv`. An unknown command, NULL, is taken to edit its first argument. */
void footprint_of(struct footprint *f, const struct command *command, uint32_t db,
                  const struct slice *argv, size_t argc);
void footprint_free(struct footprint *f);

/* Whether it is a flush or a swap, which names no keys. */
static inline bool footprint_is_wide(const struct footprint *f) {
    return f->scope != SCOPE_KEYS && f->scope != SCOPE_MOVE;
}

/* For one that is. */
static inline bool footprint_covers(const struct footprint *f, uint32_t db) {
    return f->scope == SCOPE_FLUSH_ALL || db == f->dbs[0] || db == f->dbs[1];
}
