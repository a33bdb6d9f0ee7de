#include "store/loose_dump.h"

#include "base/alloc.h"
#include "store/state.h"

struct loose_dump *store_request_loose_dump(struct store *s, const struct rdb_format *format) {
    struct loose_dump *dump = mem_alloc(sizeof *dump);
    struct rdb_format usual = store_saves_format(s);
    *dump = (struct loose_dump){.format = format ? *format : usual, .status = STATUS_BUSY};
    dump->format.uncompressed = usual.uncompressed;
    dump->format.unsummed = usual.unsummed;
    link_before(&s->saves.loose_dumps, &dump->waiting);
    return dump;
}

static void free_job(void *context) {
    struct loose_dump *dump = context;
    file_close(dump->file);
    mem_free(dump);
}

/* Closing a big file that has no name frees it, which takes too long for the engine's thread. */
void store_release_loose_dump(struct store *s, struct loose_dump *dump) {
    if (!dump) return;
    link_remove(&dump->waiting);
    if (dump == s->saves.current.loose_dump)
        dump->is_released = true;
    else if (dump->file)
        worker_submit(s->saves.dumper, free_job, dump);
    else
        mem_free(dump);
}

struct plan store_loose_dump_plan(const struct store *s) {
    if (link_alone(&s->saves.loose_dumps)) return (struct plan){0};
    return (struct plan){"a replica has asked for it", .has_dump = true, .skips_checkpoint = true,
                         .loose_dump =
                             CONTAINER_OF(s->saves.loose_dumps.next, struct loose_dump, waiting)};
}

/* One that was given up keeps its place in the queue. */
void store_loose_dump_end(struct store *s, struct loose_dump *dump, enum status st,
                          const struct error *err) {
    struct dump_result result;
    dump_task_end(s->saves.dump, &result);
    s->saves.dump = NULL;
    dump->file = result.file;
    dump->lsn = result.lsn;
    dump->summary = result.summary;
    dump->status = st == STATUS_OK ? result.status : st;
    dump->error = st == STATUS_OK ? result.error : *err;
    if (dump->status != STATUS_BUSY) link_remove(&dump->waiting);
    if (dump->is_released) store_release_loose_dump(s, dump);
}
