#include "engine/script/heap.h"

#include "base/alloc.h"

enum { SMALL_MAX = SPARE_STEP * SPARE_LISTS };

/* A script may leave this much garbage, and as much again as is live, for later ones to collect. */
#define KEPT_GARBAGE (8 * MIB)

#ifdef CAIRN_SANITIZED
#define SPARE_BYTES_MAX 0 /* A sanitizer must see each block freed. */
#else
#define SPARE_BYTES_MAX MIB
#endif

struct spare_block {
    struct spare_block *next;
};

static size_t list_for(size_t size) {
    return (size - 1) / SPARE_STEP;
}

static size_t block_size(size_t list) {
    return (list + 1) * SPARE_STEP;
}

static inline void *take_block(struct script_heap *heap, size_t size) {
    if (size > SMALL_MAX) return mem_alloc(size);
    size_t list = list_for(size);
    struct spare_block *block = heap->spare[list];
    if (UNLIKELY(!block)) return mem_alloc(block_size(list));
    heap->spare[list] = block->next;
    heap->spare_bytes -= block_size(list);
    return block;
}

static inline void drop_block(struct script_heap *heap, struct spare_block *block, size_t size) {
    size_t list = list_for(size);
    if (size > SMALL_MAX || heap->spare_bytes + size > SPARE_BYTES_MAX) {
        mem_free(block);
        return;
    }
    block->next = heap->spare[list];
    heap->spare[list] = block;
    heap->spare_bytes += block_size(list);
}

/* Not inline, so that the common cases of `allocate` need not save registers. */
static NO_INLINE void *resize_block(struct script_heap *heap, void *block, size_t old_size,
                                    size_t size) {
    if (MIN(old_size, size) > SMALL_MAX) return mem_realloc(block, size);
    if (list_for(old_size) == list_for(size)) return block;
    void *moved = memcpy(take_block(heap, size), block, MIN(old_size, size));
    drop_block(heap, block, old_size);
    return moved;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size) {
    struct script_heap *heap = context;
    size_t total = heap->bytes - old_size + size;
    if (UNLIKELY(total > heap->limit) && size > old_size) {
        heap->needs_settling = true;
        return NULL;
    }
    heap->bytes = total;
    if (!block) return size ? take_block(heap, size) : NULL;
    if (size) return resize_block(heap, block, old_size, size);
    drop_block(heap, block, old_size);
    return NULL;
}

static void free_spare_blocks(struct script_heap *heap) {
    for (size_t list = 0; list < SPARE_LISTS; list++)
        while (heap->spare[list]) mem_free(take_block(heap, block_size(list)));
}

lua_State *script_heap_open(struct script_heap *heap) {
    heap->limit = SIZE_MAX;
    heap->needs_settling = true;
    return lua_newstate(allocate, heap);
}

void script_heap_close(struct script_heap *heap, lua_State *lua) {
    lua_close(lua);
    free_spare_blocks(heap);
}

void script_heap_note_release(struct script_heap *heap, size_t limit) {
    heap->needs_settling |= heap->bytes > limit / 8;
}

bool script_heap_is_unsettled(const struct script_heap *heap) {
    return heap->needs_settling || heap->bytes > 2 * heap->settled_bytes + KEPT_GARBAGE;
}

void script_heap_settle(struct script_heap *heap, lua_State *lua) {
    lua_gc(lua, LUA_GCSETSTEPMUL, LUAI_GCMUL);
    lua_gc(lua, LUA_GCSETPAUSE, LUAI_GCPAUSE);
    /* A cycle only halves the stack and the table of strings. */
    size_t before;
    do {
        before = heap->bytes;
        lua_gc(lua, LUA_GCCOLLECT, 0);
    } while (heap->bytes < before - before / 8);
    free_spare_blocks(heap);
    heap->settled_bytes = heap->bytes;
    heap->needs_settling = false;
}

void script_heap_keep_room(struct script_heap *heap, lua_State *lua) {
    /* Once half of the room that the last collection left is gone, but not ever more often. */
    if (heap->bytes <
        MAX(heap->limit / 2 + heap->settled_bytes / 2, heap->settled_bytes + heap->limit / 16))
        return;
    lua_gc(lua, LUA_GCCOLLECT, 0);
    heap->settled_bytes = heap->bytes;
    heap->needs_settling = true;
}
