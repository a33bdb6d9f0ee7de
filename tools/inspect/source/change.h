/* One logged command, from either kind of log, and which keys it touches. */
#pragma once

#include "engine/call/command.h"
#include "engine/core/author.h"

#define NO_TIME ((int64_t)0)

struct change {
    uint64_t lsn;
    int64_t time_ms; /* or NO_TIME */
    uint32_t db;
    bool in_transaction;           /* other commands may have the same LSN */
    const struct command *command; /* NULL if cairn has none of that name */
    const struct slice *argv;      /* argv[0] is the name, in any letter case */
    size_t argc;
    size_t size_bytes; /* in the log, before compression */
    struct author author;
};

/* These append the command as one would type it: its name, in upper case, and then the rest. */
void change_append_name(struct buffer *out, const struct change *c);
void change_append_arguments(struct buffer *out, const struct change *c, bool shortened);
/* text_append_word for at most a line's worth of `start`, which says so if `size` is more. */
void append_shortened(struct buffer *out, struct slice start, size_t size);

enum { SHORTENED_WORDS = 20 };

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
    struct slice key;
    size_t at; /* the key's index in argv */
};

/* What a change does. Start from all zeros; one can serve many changes. */
struct footprint {
    enum scope scope;
    uint32_t dbs[2]; /* that are swapped; otherwise the change's own, and where a key goes */
    struct touch *touches;
    size_t count;
    struct buffer memory;
    struct key_list keys;
};

/* The keys borrow from the change. An unknown command is taken to edit its first argument. */
void footprint_find(struct footprint *f, const struct change *c);
void footprint_free(struct footprint *f);
