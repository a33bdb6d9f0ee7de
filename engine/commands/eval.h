/* What EVAL and FCALL share. */
#pragma once

#include "engine/call/call.h"

enum { RUNS_SCRIPT = CMD_NO_SCRIPT | CMD_STALE | CMD_SKIP_MONITOR | CMD_UNNAMED_KEYS };
#define EVALUATES(access) .arity = -3, .keys = {KEYS_COUNTED_AT(2, 1, access)}

/* Fails the call unless that many keys can follow argv[2]. */
MUST_USE bool eval_check_key_count(struct call *call, int64_t key_count);
/* What a command's `script_flags` gives for a script with these `enum script_flag`s. */
unsigned eval_command_flags(unsigned script_flags);
