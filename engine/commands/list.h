/* What the files of list commands share. */
#pragma once

#include "engine/call/call.h"
#include "engine/types/list_value.h"

extern const struct command list_end_commands[]; /* pushes, pops and moves */

static inline enum status reply_list_element(struct reply *r, struct element e) {
    return element_is_integer(e) ? reply_bulk_integer(r, e.integer)
                                 : reply_bulk(r, slice_make(e.data, e.size));
}

/* Replies with the next `count` elements as an array, and closes the reader. */
enum status reply_list_elements(struct reply *r, struct quicklist_reader reader, size_t count);

/* Prefetch hooks for commands that work at one end. */
bool list_prefetch_head(struct prefetch *p);
bool list_prefetch_tail(struct prefetch *p);

#define PREFETCH_LIST(end) .prefetch = list_prefetch_##end, .prefetch_type = TYPE_LIST
