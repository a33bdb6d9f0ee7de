/* What the files of set commands share. */
#pragma once

#include "engine/call/call.h"
#include "engine/types/set_value.h"

extern const struct command set_algebra_commands[];

/* Replies with all the members. Accepts a value with no object. */
enum status reply_members(struct reply *r, const struct value *set);
