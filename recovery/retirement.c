#include "recovery/retirement.h"

#include "base/alloc.h"
#include "base/glob.h"
#include "base/integer.h"
#include "recovery/folder.h"

enum { LSN_DIGITS = 20 };

struct pass {
    struct retirement *retirement;
    struct buffer list;
    struct stretch *stretches;
    size_t count;
    enum fate *fates;
    struct verdict verdict;
    bool has_removed;
};

static enum status survey(struct pass *p, int64_t horizon_ms, struct error *err) {
    const struct retirement *r = p->retirement;
    enum status st = stretch_survey(r->fs, r->folder, r->newest_lsn, horizon_ms, &p->list, err);
    p->stretches = ARRAY_ITEMS(&p->list, struct stretch);
    p->count = ARRAY_COUNT(&p->list, struct stretch);
    mem_free(p->fates);
    p->fates = mem_zalloc(p->count * sizeof *p->fates);
    if (st == STATUS_OK && p->stretches[p->count - 1].base_lsn != r->newest_lsn)
        return error_set(err, STATUS_NOT_FOUND, "%s is gone", checkpoint_name(r->newest_lsn).text);
    return st;
}

static size_t first_spare(const struct pass *p) {
    return p->count - MIN(p->retirement->rules.checkpoint_count, p->count);
}

/* The stretch whose base has to be verified, or NULL. */
static const struct stretch *find_fallback(const struct pass *p) {
    size_t i = first_spare(p);
    while (p->fates[i] == FATE_DROP) i++;
    bool is_newest = i == p->count - 1;
    bool matters = p->retirement->is_fresh ? !is_newest : p->verdict.drops_spare;
    return matters && p->stretches[i].base_lsn ? &p->stretches[i] : NULL;
}

static enum status decide(struct pass *p, struct error *err) {
    struct retirement *r = p->retirement;
    for (;;) {
        enum status st = survey(p, r->rules.keep_ms ? r->rules.now_ms - r->rules.keep_ms : 0, err);
        if (st != STATUS_OK) return st;
        p->verdict = retention_decide(&r->rules, p->stretches, p->count, p->fates);
        const struct stretch *fallback = find_fallback(p);
        st = fallback ? folder_verify_checkpoint(r->fs, fallback->base_lsn, err) : STATUS_OK;
        if (st != STATUS_DAMAGED || fallback->base_lsn == r->newest_lsn) return st;
        r->warned = true;
        error_set(&r->warning, st, "Setting a bad checkpoint aside: %s", err->message);
        st = folder_set_aside(r->fs, fallback->base_lsn, err);
        if (st != STATUS_OK) return st;
    }
}

/* ---- Removal ---- */

static enum status remove_file(struct pass *p, const char *name, struct error *err) {
    p->has_removed = true;
    return fs_remove(p->retirement->fs, name, err);
}

static enum fate fate_of_lsn(const struct pass *p, uint64_t lsn) {
    size_t i = p->count - 1;
    while (i > 0 && p->stretches[i].base_lsn >= lsn) i--;
    return lsn <= p->stretches[0].base_lsn ? FATE_DROP : p->fates[i];
}

static enum status remove_bases(struct pass *p, struct error *err) {
    enum status st = STATUS_OK;
    for (size_t i = 0; i < p->count && st == STATUS_OK; i++) {
        if (p->fates[i] == FATE_KEEP) continue;
        st = remove_file(p, checkpoint_name(p->stretches[i].base_lsn).text, err);
        if (st == STATUS_NOT_FOUND) st = STATUS_OK; /* The first stretch may have none. */
    }
    return st;
}

/* The newest segment always stays, and so does one that may reach past the newest checkpoint. */
static enum status remove_segments(struct pass *p, struct error *err) {
    const struct retirement *r = p->retirement;
    struct buffer segments = {0};
    enum status st = aof_segment_list(r->fs, &segments, err);
    const uint64_t *first = ARRAY_ITEMS(&segments, uint64_t);
    for (size_t i = 0; st == STATUS_OK && i + 1 < ARRAY_COUNT(&segments, uint64_t); i++)
        if (fate_of_lsn(p, first[i]) == FATE_DROP && first[i + 1] - 1 <= r->newest_lsn)
            st = remove_file(p, aof_segment_name(first[i]).text, err);
    buffer_free(&segments);
    return st;
}

/* A torn tail or a bad checkpoint that was kept aside. It holds deleted data like any other. */
static bool parse_leftover(const char *name, uint64_t *lsn) {
    struct slice text = slice_of(name);
    return (glob_match(SLICE("torn-*"), text) || glob_match(SLICE("checkpoint-*.bad"), text)) &&
           parse_uint64(slice_prefix(slice_of(strchr(name, '-') + 1), LSN_DIGITS), lsn);
}

static enum status remove_marks_and_leftovers(struct pass *p, struct error *err) {
    struct fs *fs = p->retirement->fs;
    struct buffer names = {0};
    enum status st = fs_list(fs, &names, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[i].text;
        uint64_t lsn;
        bool goes_with_its_lsn = flush_mark_parse_name(name, &lsn) ||
                                 (p->retirement->rules.keep_ms > 0 && parse_leftover(name, &lsn));
        if (goes_with_its_lsn && fate_of_lsn(p, lsn) == FATE_DROP) st = remove_file(p, name, err);
    }
    buffer_free(&names);
    return st;
}

/* ---- What is left ---- */

static struct reach find_reach(const struct pass *p) {
    const struct stretch *newest = &p->stretches[p->count - 1];
    struct reach reach = {.oldest_lsn = newest->base_lsn,
                          .oldest_ms = newest->first_ms,
                          .first_unsaved_ms = newest->first_ms};
    bool is_unbroken = true;
    for (size_t i = p->count - 1; i-- > 0;) {
        const struct stretch *stretch = &p->stretches[i];
        is_unbroken &= !stretch->is_broken && p->fates[i] != FATE_DROP;
        if (p->fates[i] == FATE_DROP) continue;
        bool has_base = p->fates[i] == FATE_KEEP && stretch->base_bytes > 0;
        reach.base_count += has_base;
        reach.base_bytes += has_base ? stretch->base_bytes : 0;
        reach.log_bytes += stretch->log_bytes;
        reach.flushes_apart += stretch->has_flush && !is_unbroken;
        if (stretch[1].base_lsn <= p->retirement->rules.floor_lsn) {
            reach.has_loose_files = true;
            reach.has_plain_history |= i < first_spare(p) && !stretch->has_flush;
        }
        if (!is_unbroken) continue;
        reach.oldest_lsn = stretch->base_lsn;
        reach.oldest_ms = stretch->first_ms;
    }
    return reach;
}

static void conclude(struct pass *p, enum status st, const struct error *err) {
    struct retirement *r = p->retirement;
    r->reach = find_reach(p);
    int64_t base_ms = folder_checkpoint_written_ms(r->fs, r->reach.oldest_lsn);
    if (base_ms && (!r->reach.oldest_ms || base_ms < r->reach.oldest_ms))
        r->reach.oldest_ms = base_ms;
    r->failed = st != STATUS_OK;
    r->warned |= r->failed;
    if (r->failed) error_set(&r->warning, st, "Old files stay for now: %s", err->message);
    buffer_free(&p->list);
    mem_free(p->fates);
}

void retirement_run(struct retirement *r) {
    struct pass p = {.retirement = r};
    struct error err;
    enum status st = decide(&p, &err);
    r->dropped_spare = st == STATUS_OK && p.verdict.drops_spare;
    r->next_expiry_ms = p.verdict.next_expiry_ms;
    /* Log that a crash left without its base would pass for part of the stretch before. */
    if (st == STATUS_OK) st = remove_segments(&p, &err);
    if (st == STATUS_OK) st = remove_bases(&p, &err);
    if (st == STATUS_OK) st = remove_marks_and_leftovers(&p, &err);
    if (st == STATUS_OK && p.has_removed) { /* or a power cut could bring deleted data back */
        st = fs_sync(r->fs, &err);
        r->folder_sync_failed = st != STATUS_OK;
    }
    for (size_t i = 0; i < p.count; i++) {
        if (st != STATUS_OK) p.fates[i] = FATE_KEEP;
        if (p.fates[i] == FATE_DROP)
            r->freed_bytes += p.stretches[i].base_bytes + p.stretches[i].log_bytes;
    }
    conclude(&p, st, &err);
}

void retirement_survey(struct retirement *r) {
    struct pass p = {.retirement = r};
    struct error err;
    conclude(&p, survey(&p, 0, &err), &err);
}
