/* Lua's memory. It has a limit of its own, and never counts towards `maxmemory`. */
#pragma once

#include <lua.h>
#include <stdbool.h>
#include <stddef.h>

enum { SPARE_STEP = 16, SPARE_LISTS = 16 };

struct script_heap {
    size_t bytes; /* that Lua holds */
    /* SIZE_MAX outside protected mode, where Lua would end the process if it were refused. */
    size_t limit;
    size_t settled_bytes; /* what the last full collection left */
    /* A script met the limit or changed the collector's settings, or much may have been let go. */
    bool needs_settling;

    /* Small blocks that Lua has freed, in lists by size. It soon asks for the same again. */
    struct spare_block *spare[SPARE_LISTS];
    size_t spare_bytes;
};

lua_State *script_heap_open(struct script_heap *heap); /* `heap` must be all zeros. */
void script_heap_close(struct script_heap *heap, lua_State *lua);

/* Between scripts: something long-lived is now garbage, which Lua counts on being live. If it could
 * be in the way of `limit`, the heap becomes unsettled. */
void script_heap_note_release(struct script_heap *heap, size_t limit);
/* Whether script_heap_settle is due, between scripts. */
bool script_heap_is_unsettled(const struct script_heap *heap);
/* Frees all garbage, and undoes what a script did to the collector. */
void script_heap_settle(struct script_heap *heap, lua_State *lua);
/* Lua 5.1 does not collect when it is refused memory. Call this now and then while a script runs,
 * so that garbage does not take it to the limit. */
void script_heap_keep_room(struct script_heap *heap, lua_State *lua);
