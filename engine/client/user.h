/* Who a client acts as, and what that allows. The server builds users from ACL rules and owns them;
 * the engine only reads them (dispatch/permission.h). */
#pragma once

#include "base/buffer.h"

enum {
    COMMAND_ID_LIMIT = 1024, /* A command's `id` is below this. */
    PASSWORD_HASH_BYTES = 32,
};

enum right { RIGHT_READ = 1 << 0, RIGHT_WRITE = 1 << 1, RIGHT_BOTH = RIGHT_READ | RIGHT_WRITE };

/* A glob pattern of keys or channels. */
struct grant {
    char *pattern;
    uint16_t size;
    uint16_t plain_size; /* of its start, up to the first special character */
    uint8_t rights;
    bool is_prefix; /* Its only special character is a star at the end. */
};

/* Allows a command that is otherwise denied, if this is its first argument. */
struct first_argument {
    uint32_t command_id;
    char *text; /* in lower case */
};

/* A set of permissions. A request needs one selector that allows all of it. */
struct selector {
    bool all_keys, all_channels;
    bool starts_from_all;          /* `command_rules` follow +@all rather than -@all */
    struct buffer keys, channels;  /* of struct grant */
    struct buffer first_arguments; /* of struct first_argument */
    struct buffer command_rules;   /* of char *, such as "-@admin": what made `commands` */
    uint64_t commands[COMMAND_ID_LIMIT / 64]; /* a bit for each id */
};

struct user {
    const char *name;   /* with no white space */
    bool is_restricted; /* Otherwise nothing needs checking. */
    bool enabled, takes_any_password, skips_sanitizing;
    struct buffer passwords; /* SHA-256 hashes, one after another */
    struct buffer selectors; /* of struct selector; the first holds the rules outside parentheses */
};

static inline bool selector_has_command(const struct selector *s, uint32_t id) {
    return s->commands[id / 64] >> id % 64 & 1;
}

static inline struct slice grant_pattern(const struct grant *grant) {
    return slice_make(grant->pattern, grant->size);
}
