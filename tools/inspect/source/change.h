/* One logged command, from either kind of log, and which keys it touches. */
#pragma once

#include "engine/core/author.h"
#include "recovery/footprint.h"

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

static inline void footprint_find(struct footprint *f, const struct change *c) {
    footprint_of(f, c->command, c->db, c->argv, c->argc);
}
