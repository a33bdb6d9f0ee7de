#include "engine/struct/arena.h"

#include "base/data.h"

/* The heap pads a block that is much bigger than the most. */
enum { BLOCK_MIN = 512, BLOCK_MAX = 8 * 1024, GROWTH_DIVISOR = 8 };

void arena_add_block(struct arena *a, size_t size) {
    size_t usual = MIN(MAX(a->held_bytes / GROWTH_DIVISOR, (size_t)BLOCK_MIN), (size_t)BLOCK_MAX);
    size_t block_size = mem_good_size(MAX(usual, sizeof(void *) + size));
    void **block = data_alloc(block_size);
    *block = a->newest;
    *a = (struct arena){.newest = block,
                        .next = (uint8_t *)(block + 1),
                        .end = (uint8_t *)block + block_size,
                        .held_bytes = a->held_bytes + block_size};
}

void arena_clear(struct arena *a) {
    for (void **block = a->newest, **earlier; block; block = earlier) {
        earlier = *block;
        data_free(block);
    }
    *a = (struct arena){0};
}
