#include "recovery/rescue/salvage.h"

#include "recovery/rescue/scavenge.h"

struct salvaging {
    struct recovery *recovery;
    struct salvage *report;
    size_t gaps_passed;
};

static enum status read_log_after_start(struct recovery *r, struct salvage *s, struct error *err) {
    history_free(&s->log);
    s->log = (struct history){.from_lsn = engine_lsn(r->engine) + 1};
    return history_read(r, &s->log, err);
}

static bool log_reaches(const struct history *log, uint64_t lsn) {
    const struct log_gap *gaps = ARRAY_ITEMS(&log->gaps, struct log_gap);
    for (size_t i = 0; i < ARRAY_COUNT(&log->gaps, struct log_gap); i++)
        if (gaps[i].first_lsn <= MIN(gaps[i].last_lsn, lsn)) return false;
    return log->last_lsn >= lsn;
}

/* Takes the damaged checkpoint for the start, unless the older start has twice as many keys. */
static enum status prefer_if_better(struct recovery *r, struct salvage *s, struct slice bytes,
                                    uint64_t lsn, struct error *err) {
    struct checkpoint_label label;
    enum status st = scavenge_label(bytes, lsn, &label, err);
    if (st != STATUS_OK) return st;
    if (folder_id_known(r->folder) && !folder_id_equal(label.folder, r->folder))
        return error_set(err, STATUS_DAMAGED, "it belongs to another data folder");
    struct engine *engine = recovery_empty_engine(r->platform, r->settings);
    struct taint taint;
    taint_init(&taint, engine);
    st = scavenge_keys(bytes, &label, engine, &taint.named, err);
    uint64_t keys = recovery_count_keys(engine);
    if (st != STATUS_OK || 2 * keys < recovery_count_keys(r->engine)) {
        taint_free(&taint);
        engine_free(engine);
        return st;
    }
    s->libraries_lost = !scavenge_sections(bytes, &label, engine);
    engine_free(r->engine);
    r->engine = engine;
    r->report = (struct recovery_report){
        .from_checkpoint = true, .checkpoint_lsn = lsn, .checkpoint_keys = keys};
    s->taint = taint;
    s->scavenged = true;
    s->keys_lost = label.key_count - MIN(keys, label.key_count);
    return STATUS_OK;
}

static enum status try_damaged_checkpoint(struct recovery *r, struct salvage *s, uint64_t lsn,
                                          struct error *err) {
    struct fs_name name = checkpoint_name(lsn);
    struct file *file;
    struct slice bytes;
    enum status st = fs_open(r->fs, name.text, FILE_READ, &file, err);
    if (st == STATUS_OK) st = file_map(file, &bytes, err);
    if (st == STATUS_OK) st = prefer_if_better(r, s, bytes, lsn, err);
    file_close(file);
    error_wrap(err, st, "%s", name.text);
    if (st != STATUS_DAMAGED) return st;
    observer_log(&r->observer, SEVERITY_WARNING, "Nothing can be taken from %s", err->message);
    return STATUS_OK;
}

/* What only a lost checkpoint held is a gap too, at the end of the log. */
static void add_final_gap(const struct recovery *r, struct salvage *s) {
    const struct bad_checkpoint *bad = ARRAY_ITEMS(&r->bad, struct bad_checkpoint);
    uint64_t known = MAX(MAX(s->log.last_lsn, s->log.end.vouched_lsn), engine_lsn(r->engine));
    for (size_t i = 0; i < ARRAY_COUNT(&r->bad, struct bad_checkpoint); i++) {
        if (bad[i].status == STATUS_NOT_FOUND || bad[i].lsn <= known) continue;
        *ARRAY_PUSH(&s->log.gaps, struct log_gap) =
            (struct log_gap){.first_lsn = known + 1,
                             .last_lsn = bad[i].lsn,
                             .file = checkpoint_name(bad[i].lsn),
                             .cause = "only this bad checkpoint held them"};
        return;
    }
}

static enum status choose_start(struct recovery *r, struct salvage *s, struct error *err) {
    enum status st = recovery_load(r, AOF_LSN_LIMIT, err);
    if (st == STATUS_OK) st = read_log_after_start(r, s, err);
    const struct bad_checkpoint *bad = ARRAY_ITEMS(&r->bad, struct bad_checkpoint);
    size_t bad_count = ARRAY_COUNT(&r->bad, struct bad_checkpoint);
    for (size_t i = 0; st == STATUS_OK && i < bad_count && !s->scavenged; i++)
        if (bad[i].status == STATUS_DAMAGED && !log_reaches(&s->log, bad[i].lsn))
            st = try_damaged_checkpoint(r, s, bad[i].lsn, err);
    if (st == STATUS_OK && s->scavenged) st = read_log_after_start(r, s, err);
    if (st != STATUS_OK) return st;
    if (!s->scavenged) taint_init(&s->taint, r->engine);
    if (s->keys_lost) taint_note_loss(&s->taint, r->fs, NULL);
    add_final_gap(r, s);
    return STATUS_OK;
}

static void pass_gaps_before(struct salvaging *w, uint64_t lsn) {
    struct salvage *s = w->report;
    const struct log_gap *gaps = ARRAY_ITEMS(&s->log.gaps, struct log_gap);
    for (; w->gaps_passed < ARRAY_COUNT(&s->log.gaps, struct log_gap); w->gaps_passed++) {
        const struct log_gap *gap = &gaps[w->gaps_passed];
        if (gap->last_lsn >= lsn) break;
        if (gap->last_lsn < gap->first_lsn) continue;
        s->lsns_lost += gap->last_lsn - gap->first_lsn + 1;
        taint_note_loss(&s->taint, w->recovery->fs, gap);
    }
}

static bool watch_record(void *context, const struct record *record) {
    struct salvaging *w = context;
    pass_gaps_before(w, record->lsn);
    taint_note_record(&w->report->taint, record);
    return true;
}

static bool list_failure(void *context, const struct record *record, struct slice reply) {
    struct salvaging *w = context;
    record_list_add(&w->report->failed, w->recovery->engine, record, reply);
    return true;
}

enum status salvage_run(struct recovery *r, struct salvage *s, struct error *err) {
    r->ignore_foreign = true;
    enum status st = history_survey(r, err);
    if (st == STATUS_OK) st = choose_start(r, s, err);
    struct salvaging state = {.recovery = r, .report = s};
    struct replay_filter filter = {&state, watch_record, list_failure};
    while (st == STATUS_OK) {
        st = recovery_replay(r, s->log.last_lsn, filter, err);
        if (st != STATUS_DAMAGED || !r->log_is_damaged) break;
        st = aof_reader_skip_damage(r->log, err);
    }
    if (st != STATUS_OK) return st;
    pass_gaps_before(&state, UINT64_MAX);
    taint_list_named(&s->taint, &s->named_keys);
    taint_list_unsure(&s->taint, &s->unsure_keys);
    return STATUS_OK;
}

void salvage_free(struct salvage *s) {
    history_free(&s->log);
    record_list_free(&s->failed);
    buffer_free(&s->named_keys);
    buffer_free(&s->unsure_keys);
    taint_free(&s->taint);
}
