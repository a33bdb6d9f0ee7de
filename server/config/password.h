/* Which passwords let a client in: `requirepass`, unless a `user default` line gives others. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { PASSWORD_HASH_SIZE = 32, MAX_PASSWORDS = 16 };

struct passwords {
    size_t count;                                      /* 0 lets anyone in */
    uint8_t hashes[MAX_PASSWORDS][PASSWORD_HASH_SIZE]; /* SHA-256, as Redis's files have them */
};

/* Those that apply, given those of the `user default` line. */
struct passwords passwords_in_force(const struct passwords *of_user, const char *requirepass);
bool passwords_include(const struct passwords *p, struct slice guess);
bool passwords_equal(const struct passwords *a, const struct passwords *b);

/* Reads the words after `user`, a line that Redis's CONFIG REWRITE always writes. STATUS_NOT_FOUND:
 * they do more than give the default user passwords and every right. */
MUST_USE enum status passwords_parse_user(struct passwords *out, const struct slice *words,
                                          size_t count, struct error *err);
/* Appends such a line, without an ending. */
void passwords_format_user(const struct passwords *p, struct buffer *out);
