#include "server/from_redis/intake.h"

#include "base/data.h"
#include "recovery/checkpoint/writer.h"
#include "recovery/import.h"
#include "recovery/role/replace.h"
#include "store/replicated.h"

enum { BLOCKS_PER_WRITE = 16 };

struct intake {
    struct store *store;
    struct file *rdb;
    uint64_t rdb_bytes;
    struct worker *worker;
    atomic_bool is_futile;
    bool is_concluded;

    /* The worker's, while it runs. */
    struct fs *fs;
    const struct platform *platform;
    struct engine_settings settings;
    bool skip_unsupported;
    struct redis_position position;
    uint64_t lsn;
    struct buffer warnings; /* each ends with a NUL */
    enum status status;
    struct error error;
};

enum status intake_begin(struct store *store, const struct platform *platform,
                         const struct redis_position *position, uint64_t lsn, struct intake **out,
                         struct error *err) {
    struct file *rdb;
    *out = NULL;
    enum status st = fs_open(store_folder(store), INCOMING_RDB_NAME, FILE_CREATE, &rdb, err);
    if (st != STATUS_OK) return st;
    *out = mem_alloc(sizeof **out);
    **out = (struct intake){.store = store,
                            .rdb = rdb,
                            .fs = store_folder(store),
                            .platform = platform,
                            .settings = store_engine(store)->settings,
                            .skip_unsupported = store_settings(store)->import_skip_unsupported,
                            .position = *position,
                            .lsn = lsn};
    return STATUS_OK;
}

/* It is never synced: after a crash the sync starts over. */
enum status intake_add(struct intake *in, struct slice rdb, struct error *err) {
    enum status st = file_write(in->rdb, in->rdb_bytes, rdb, err);
    in->rdb_bytes += rdb.size;
    return st;
}

/* ---- On the worker ---- */

static void keep_warning(void *context, enum severity severity, const char *line) {
    struct intake *in = context;
    (void)severity;
    buffer_append(&in->warnings, slice_make(line, strlen(line) + 1));
}

static enum status load(struct intake *in, struct engine *engine, struct error *err) {
    struct redis_import import = {.observer = {.context = in, .log = keep_warning},
                                  .skip_unsupported = in->skip_unsupported,
                                  .keeps_due = true,
                                  .is_futile = &in->is_futile};
    enum status st = redis_reader_open_file(in->fs, INCOMING_RDB_NAME, &import.reader, err);
    if (st == STATUS_OK)
        st = redis_import_run(&import, engine, clock_wall_us(in->platform->clock), err);
    if (st == STATUS_OK) in->position.db = redis_reader_stream_db(import.reader);
    redis_reader_close(import.reader);
    if (!import.met_unsupported) return st;
    struct error cause = *err;
    return error_set(err, st, "%s. To go without it, set import-skip-unsupported yes",
                     cause.message);
}

static enum status write_blocks(struct intake *in, struct snapshot *snapshot,
                                struct checkpoint_writer *writer, struct error *err) {
    struct snapshot_block blocks[BLOCKS_PER_WRITE] = {0};
    enum status st = STATUS_OK;
    for (size_t count = BLOCKS_PER_WRITE; st == STATUS_OK && count == BLOCKS_PER_WRITE;) {
        count = 0;
        while (count < BLOCKS_PER_WRITE && snapshot_next(snapshot, &blocks[count])) count++;
        if (count) st = checkpoint_writer_add(writer, blocks, count, err);
        if (in->is_futile) st = error_set(err, STATUS_BUSY, "the sync was called off");
    }
    for (size_t i = 0; i < BLOCKS_PER_WRITE; i++) buffer_free(&blocks[i].bytes);
    return st;
}

static enum status save(struct intake *in, struct engine *engine, struct error *err) {
    struct folder_id folder;
    platform_random(in->platform, &folder, sizeof folder);
    effects_set_lsn(&engine->effects, in->lsn);
    redis_position_note(engine, &in->position);
    struct snapshot *snapshot = snapshot_begin(engine);
    struct checkpoint_writer *writer =
        checkpoint_writer_new(in->fs, folder, engine, clock_wall_ms(in->platform->clock));
    checkpoint_writer_write_to(writer, INCOMING_NAME);
    uint64_t size_bytes;
    enum status st = write_blocks(in, snapshot, writer, err);
    if (st == STATUS_OK) st = checkpoint_writer_seal(writer, &size_bytes, err);
    checkpoint_writer_close(writer);
    snapshot_end(snapshot);
    return st;
}

static void convert(void *context) {
    struct intake *in = context;
    int64_t *account = data_charge_to(NULL); /* A simulated worker shares the server's thread. */
    struct engine *engine = recovery_empty_engine(in->platform, &in->settings);
    in->status = load(in, engine, &in->error);
    fs_discard(in->fs, INCOMING_RDB_NAME);
    if (in->status == STATUS_OK) in->status = save(in, engine, &in->error);
    engine_free(engine);
    data_charge_to(account);
}

static void wake(void *store) {
    store_wake(store);
}

/* ---- On the server's thread ---- */

void intake_convert(struct intake *in) {
    file_close(in->rdb);
    in->rdb = NULL;
    in->worker = worker_start(in->platform->scheduler, "cairn-intake",
                              (struct job){.run = wake, .context = in->store});
    worker_submit(in->worker, convert, in);
}

bool intake_is_converted(struct intake *in) {
    return in->worker && worker_finished(in->worker) > 0;
}

enum status intake_conclude(struct intake *in, const struct observer *observer, struct error *err) {
    const char *warnings = (const char *)in->warnings.data;
    for (size_t at = 0; at < in->warnings.size; at += strlen(warnings + at) + 1)
        observer_log(observer, SEVERITY_WARNING, "%s", warnings + at);
    in->is_concluded = in->status == STATUS_OK;
    *err = in->error;
    return in->status;
}

void intake_free(struct intake *in) {
    if (!in) return;
    in->is_futile = true;
    worker_stop(in->worker);
    file_close(in->rdb);
    fs_discard(in->fs, INCOMING_RDB_NAME);
    if (!in->is_concluded) fs_discard(in->fs, INCOMING_NAME);
    buffer_free(&in->warnings);
    mem_free(in);
}
