#include "store/verify.h"

#include "base/data.h"
#include "recovery/rescue/pinned_folder.h"
#include "store/state.h"

static enum status recover_and_compare(struct store *s, struct fs *view, struct error *err) {
    int64_t *account = data_charge_to(NULL);
    struct recovery r = {.fs = view,
                         .platform = &s->platform,
                         .settings = &s->engine->settings,
                         .ignore_redis_files = true};
    enum status st = recovery_run(&r, err);
    if (st == STATUS_OK && engine_digest(r.engine) != engine_digest(s->engine))
        st = error_set(err, STATUS_DAMAGED, "the log does not load as the data in memory");
    recovery_free(&r);
    data_charge_to(account);
    return st;
}

enum status store_verify_recovery(struct store *s, struct error *err) {
    if (!s->log || !s->settings.appendonly)
        return error_set(err, STATUS_INVALID, "appendonly is no");
    if (engine_unit_is_open(s->engine))
        return error_set(err, STATUS_BUSY, "the transaction has written already");
    struct fs *view = NULL;
    enum status st = aof_writer_logging(s->log) == AOF_ON ? STATUS_OK : store_checkpoint(s, err);
    if (st == STATUS_OK) st = store_sync(s, err);
    if (st == STATUS_OK) st = pinned_folder_open(s->settings.dir, &view, err);
    if (st != STATUS_OK) return st;
    st = recover_and_compare(s, view, err);
    fs_close(view);
    return st;
}
