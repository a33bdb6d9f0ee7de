/* What the files of string commands share. */
#pragma once

#include "engine/commands/argument.h"
#include "engine/types/string_value.h"

extern const struct command string_write_commands[], string_range_commands[], counter_commands[],
    lcs_commands[];

/* Logs that the key, a string, now holds `bytes` and has the deadline that it has. */
void log_string(struct call *call, const struct key *key, struct slice bytes);

enum { DIGEST_TEXT_SIZE = 16 };
/* The XXH3 of a string in hex, as DIGEST gives it, with a NUL after it. */
void string_digest_text(const struct value *v, char text[DIGEST_TEXT_SIZE + 1]);
