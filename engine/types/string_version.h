/* The version (version.h) of a paged string: a copy of each page from before its first write. */
#pragma once

#include "engine/types/value.h"

struct version *string_version_new(const struct value *string, const struct save_cursor *at);
/* Before `size` bytes of its string are written. */
void string_version_note(struct version *version, size_t offset, size_t size);
