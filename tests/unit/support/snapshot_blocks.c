#include "tests/unit/support/snapshot_blocks.h"

#include "engine/keyspace/loader.h"
#include "tests/unit/support/engine_rig.h"

bool snapshot_blocks_take(struct buffer *blocks, struct snapshot *snapshot) {
    struct snapshot_block block = {0};
    if (!snapshot_next(snapshot, &block)) return false;
    assert_true(block.bytes.size > 0);
    *ARRAY_PUSH(blocks, struct snapshot_block) = block;
    return true;
}

static enum status fetch_chunk(void *context, uint64_t value_id, uint32_t number,
                               struct slice *chunk, struct error *err) {
    (void)err;
    const struct buffer *blocks = context;
    for (size_t i = 0; i < ARRAY_COUNT(blocks, struct snapshot_block); i++) {
        const struct snapshot_block *block = &ARRAY_ITEMS(blocks, struct snapshot_block)[i];
        *chunk = buffer_slice(&block->bytes);
        if (block->value_id == value_id && block->chunk_number == number) return STATUS_OK;
    }
    return STATUS_NOT_FOUND;
}

uint64_t snapshot_blocks_digest(struct buffer *blocks, const struct snapshot *snapshot) {
    struct engine *loaded = engine_rig_new_engine();
    uint64_t key_count = 0;
    for (uint32_t db = 0; db < loaded->settings.databases; db++) {
        key_count += snapshot_key_count(snapshot, db);
        loader_reserve(loaded, db, snapshot_key_count(snapshot, db), 0);
    }
    struct loader *loader = loader_new(loaded, (struct chunk_source){blocks, fetch_chunk, 8 * MIB});
    struct snapshot_block *all = ARRAY_ITEMS(blocks, struct snapshot_block);
    size_t count = ARRAY_COUNT(blocks, struct snapshot_block);
    for (const struct snapshot_block *b = all; b < all + count; b++) {
        struct error err;
        if (b->value_id == 0 &&
            loader_add_block(loader, b->db, b->first_position, b->last_position + 1ULL,
                             buffer_slice(&b->bytes), &err) != STATUS_OK)
            fail_msg("%s", err.message);
    }
    assert_int_equal(loader_finish(loader), key_count);
    uint64_t digest = engine_digest(loaded);
    engine_free(loaded);
    for (size_t i = 0; i < count; i++) buffer_free(&all[i].bytes);
    buffer_free(blocks);
    return digest;
}
