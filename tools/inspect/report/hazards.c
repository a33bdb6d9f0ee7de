#include "tools/inspect/report/hazards.h"

static size_t wipes_kept(const struct hazards *h) {
    return ARRAY_COUNT(&h->wipes, struct hazard);
}

static struct hazard *wipe_at(const struct hazards *h, size_t index) {
    return &ARRAY_ITEMS(&h->wipes, struct hazard)[index];
}

static enum status note_stored(void *ages, const struct stored_key *key, struct error *err) {
    (void)err;
    key_ages_touch(ages,
                   &(struct touch){.db = key->db, .effect = EFFECT_REPLACED, .key = key->name}, 0);
    return STATUS_OK;
}

void hazards_begin(struct hazards *h, struct source *source) {
    *h = (struct hazards){.bursts = bursts_make()};
    struct key_ages *ages = &h->bursts.ages;
    if (source->starts_empty && source->kind != SOURCE_REDIS) return;
    bool was_read = source->kind == SOURCE_FOLDER && source_checkpoint_count(source) > 0 &&
                    source_checkpoint(source, 0)->lsn + 1 == source->first_lsn;
    if (was_read) {
        struct error ignored; /* It is reported when all the checkpoints are verified. */
        struct key_visitor visitor = {NULL, note_stored, ages};
        was_read = source_read_checkpoint(source, 0, visitor, &ignored) == STATUS_OK;
        source_checkpoint(source, 0)->was_tried = was_read;
    }
    ages->is_complete &= was_read;
}

static void note_gap(struct hazards *h) {
    for (size_t i = 0; i < wipes_kept(h); i++)
        if (!wipe_at(h, i)->replay_end) wipe_at(h, i)->replay_end = h->last_lsn;
    bursts_end_all(&h->bursts);
    h->bursts.ages.is_complete &= h->last_lsn == 0;
}

static bool removes_libraries(const struct change *c) {
    return c->command && c->command->opcode == OP_FUNCTION && c->argc > 1 &&
           (slice_is(c->argv[1], "flush") || slice_is(c->argv[1], "delete"));
}

static void add_wipe(struct hazards *h, const struct change *c) {
    if (h->wipe_count++ >= WIPES_KEPT) {
        hazard_free(wipe_at(h, 0));
        buffer_drop_front(&h->wipes, sizeof(struct hazard));
    }
    struct hazard *wipe = ARRAY_PUSH(&h->wipes, struct hazard);
    *wipe = hazard_begin(c, h->lacks_through);
    wipe->is_of_libraries = removes_libraries(c);
    wipe->shares_unit = c->lsn == h->last_lsn;
    change_append_arguments(&wipe->text, c, true);
}

void hazards_add(struct hazards *h, const struct change *c, const struct footprint *f) {
    if (c->lsn > h->last_lsn + 1) {
        note_gap(h);
        h->lacks_through = c->lsn - 1;
    }
    struct hazard *newest = h->wipes.size ? wipe_at(h, wipes_kept(h) - 1) : NULL;
    if (newest && newest->last_lsn == c->lsn) newest->shares_unit = true;
    if (footprint_is_wide(f) || removes_libraries(c)) add_wipe(h, c);
    bursts_add(&h->bursts, c, f, h->lacks_through);
    h->last_lsn = c->lsn;
    h->highest_db = MAX(h->highest_db, MAX(f->dbs[0], f->dbs[1]));
}

void hazards_finish(struct hazards *h, bool is_cut_short) {
    if (is_cut_short) note_gap(h);
    bursts_finish(&h->bursts);
}

void hazards_free(struct hazards *h) {
    for (size_t i = 0; i < wipes_kept(h); i++) hazard_free(wipe_at(h, i));
    buffer_free(&h->wipes);
    bursts_free(&h->bursts);
}
