#include "engine/script/heap.h"

#include "engine/base/alloc.h"

enum {
    SMALL_MAX = SPARE_STEP * SPARE_CLASSES,
    /* A cycle starts when the heap has grown to this percentage of what the last one left. Each
     * marks all the libraries and cached scripts, so a small heap waits for longer. */
    USUAL_PAUSE = 200,
    SMALL_HEAP_PAUSE = 400,
    STEP_MULTIPLIER = 200,
};

#define SMALL_HEAP_MAX (2 * MIB)
#define KEPT_GARBAGE (8 * MIB)

#ifdef CAIRN_SANITIZED
#define SPARE_BYTES_MAX 0 /* A sanitizer must see each block freed. */
#else
#define SPARE_BYTES_MAX MIB
#endif

struct spare_block {
    struct spare_block *next;
};

static size_t class_of(size_t size) {
    return (size - 1) / SPARE_STEP;
}

static size_t class_size(size_t class) {
    return (class + 1) * SPARE_STEP;
}

static inline void *take_block(struct script_heap *heap, size_t size) {
    if (size > SMALL_MAX) return mem_alloc(size);
    size_t class = class_of(size);
    struct spare_block *block = heap->spare[class];
    if (UNLIKELY(!block)) return mem_alloc(class_size(class));
    heap->spare[class] = block->next;
    heap->spare_bytes -= class_size(class);
    return block;
}

static inline void drop_block(struct script_heap *heap, struct spare_block *block, size_t size) {
    size_t class = class_of(size);
    if (size > SMALL_MAX || heap->spare_bytes + size > SPARE_BYTES_MAX) {
        mem_free(block);
        return;
    }
    block->next = heap->spare[class];
    heap->spare[class] = block;
    heap->spare_bytes += class_size(class);
}

/* Not inline, so that the common cases of `allocate` need not save registers. */
__attribute__((noinline)) static void *resize_block(struct script_heap *heap, void *block,
                                                    size_t old_size, size_t size) {
    if (MIN(old_size, size) > SMALL_MAX) return mem_realloc(block, size);
    if (class_of(old_size) == class_of(size)) return block;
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
    for (size_t class = 0; class < SPARE_CLASSES; class ++)
        while (heap->spare[class]) mem_free(take_block(heap, class_size(class)));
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

bool script_heap_is_unsettled(const struct script_heap *heap) {
    return heap->needs_settling || heap->bytes > 2 * heap->settled_bytes + KEPT_GARBAGE;
}

void script_heap_settle(struct script_heap *heap, lua_State *lua) {
    lua_gc(lua, LUA_GCSETSTEPMUL, STEP_MULTIPLIER);
    lua_gc(lua, LUA_GCSETPAUSE, SMALL_HEAP_PAUSE);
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
    if (heap->bytes > SMALL_HEAP_MAX) lua_gc(lua, LUA_GCSETPAUSE, USUAL_PAUSE);
    /* Once half of the room that the last collection left is gone, but not ever more often. */
    if (heap->bytes <
        MAX(heap->limit / 2 + heap->settled_bytes / 2, heap->settled_bytes + heap->limit / 16))
        return;
    lua_gc(lua, LUA_GCCOLLECT, 0);
    heap->settled_bytes = heap->bytes;
    heap->needs_settling = true;
}
