#include "recovery/checkpoint/load.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "engine/keyspace/loader.h"
#include "engine/sections.h"

/* Positions of one database that one thread fills. */
struct part {
    uint32_t db;
    uint64_t from, to;
};

struct loading_thread {
    struct checkpoint_view view;
    struct loader *loader;
};

struct loading {
    const struct checkpoint *checkpoint;
    struct buffer parts; /* of struct part */
    struct loading_thread *threads;
};

static enum status load_part(void *context, unsigned thread_index, size_t task, struct error *err) {
    struct loading *l = context;
    struct loading_thread *thread = &l->threads[thread_index];
    struct part part = ARRAY_ITEMS(&l->parts, struct part)[task];
    struct block_range range = checkpoint_find_blocks(l->checkpoint, part.db, part.from, part.to);
    for (; range.next < range.end; range.next++) {
        struct slice records;
        enum status st = checkpoint_read_block(&thread->view, range.next, &records, err);
        if (st == STATUS_OK)
            st = loader_add_block(thread->loader, part.db, part.from, part.to, records, err);
        if (st != STATUS_OK) return error_wrap(err, st, "block %zu", range.next);
    }
    return STATUS_OK;
}

static enum status plan_parts(struct loading *l, struct engine *engine, struct error *err) {
    const struct buffer *databases = &l->checkpoint->manifest.databases;
    const struct manifest_database *dbs = ARRAY_ITEMS(databases, struct manifest_database);
    size_t count = ARRAY_COUNT(databases, struct manifest_database);
    if (count && dbs[count - 1].index >= engine->settings.databases)
        return error_set(err, STATUS_INVALID,
                         "it has keys in database %" PRIu32 ", so 'databases' must be above that",
                         dbs[count - 1].index);
    for (size_t i = 0; i < count; i++) {
        /* The manifest does not say whose the chunks are, so any database may have them. */
        uint64_t size_bytes = dbs[i].block_bytes;
        if (l->checkpoint->chunks.size) size_bytes = MAX(size_bytes, l->checkpoint->size_bytes);
        uint64_t width =
            TABLE_END / loader_reserve(engine, dbs[i].index, dbs[i].key_count, size_bytes);
        for (uint64_t from = 0; from < TABLE_END; from += width)
            *ARRAY_PUSH(&l->parts, struct part) = (struct part){dbs[i].index, from, from + width};
    }
    return STATUS_OK;
}

static enum status load_parts(struct loading *l, struct engine *engine,
                              const struct parallel *parallel, struct error *err) {
    l->threads = mem_zalloc(parallel->thread_count * sizeof *l->threads);
    for (struct loading_thread *thread = l->threads; thread < l->threads + parallel->thread_count;
         thread++) {
        thread->view.checkpoint = l->checkpoint;
        struct chunk_source chunks = checkpoint_view_chunks(&thread->view);
        thread->loader = thread == l->threads ? loader_new(engine, chunks)
                                              : loader_new_beside(l->threads->loader, chunks);
    }
    struct parallel_work work = {.run = load_part,
                                 .context = l,
                                 .task_count = ARRAY_COUNT(&l->parts, struct part),
                                 .activity = "loading the checkpoint",
                                 .total_bytes = l->checkpoint->size_bytes};
    enum status st = parallel_for(parallel, &work, err);

    uint64_t loaded = 0, expected = l->checkpoint->manifest.label.key_count;
    for (struct loading_thread *thread = l->threads; thread < l->threads + parallel->thread_count;
         thread++) {
        loaded += loader_finish(thread->loader);
        checkpoint_view_free(&thread->view);
    }
    mem_free(l->threads);
    if (st != STATUS_OK || loaded == expected) return st;
    return error_set(err, STATUS_DAMAGED, "it holds %" PRIu64 " keys instead of %" PRIu64, loaded,
                     expected);
}

enum status checkpoint_load(const struct checkpoint *c, struct engine *engine,
                            const struct parallel *parallel, struct error *err) {
    struct loading loading = {.checkpoint = c};
    enum status st = plan_parts(&loading, engine, err);
    if (st == STATUS_OK) st = load_parts(&loading, engine, parallel, err);
    if (st == STATUS_OK) st = sections_load(engine, buffer_slice(&c->sections), err);
    buffer_free(&loading.parts);
    if (st == STATUS_OK) effects_set_lsn(&engine->effects, c->manifest.label.lsn);
    return error_wrap(err, st, "%s", file_name(c->file));
}
