#include "tools/inspect/report/hazards.h"

#include <inttypes.h>

#include "base/text.h"

enum { RUN_MS = 1000 }; /* consecutive deletes within this time of the first count as one */

static size_t count_of(const struct buffer *list) {
    return ARRAY_COUNT(list, struct hazard);
}

static struct hazard *hazard_at(const struct buffer *list, size_t index) {
    return &ARRAY_ITEMS(list, struct hazard)[index];
}

static void remove_at(struct buffer *list, size_t index) {
    struct hazard *hazard = hazard_at(list, index);
    buffer_free(&hazard->text);
    list->size -= sizeof *hazard;
    memmove(hazard, hazard + 1, (count_of(list) - index) * sizeof *hazard);
}

static struct hazard begin(const struct hazards *h, const struct change *c) {
    struct hazard hazard = {.first_lsn = c->lsn,
                            .last_lsn = c->lsn,
                            .time_ms = c->time_ms,
                            .db = c->db,
                            .in_transaction = c->in_transaction,
                            .shares_unit = c->lsn == h->last_lsn,
                            .lacks_through = h->lacks_through};
    change_append_name(&hazard.text, c);
    change_append_arguments(&hazard.text, c, true);
    return hazard;
}

static void end_run(struct hazards *h) {
    if (h->run.key_count == 0) return;
    h->delete_count++;
    *ARRAY_PUSH(&h->deletes, struct hazard) = h->run;
    h->run = (struct hazard){0};
    if (count_of(&h->deletes) <= DELETES_KEPT) return;
    size_t least = 0;
    for (size_t i = 1; i < count_of(&h->deletes); i++)
        if (hazard_at(&h->deletes, i)->key_count < hazard_at(&h->deletes, least)->key_count)
            least = i;
    remove_at(&h->deletes, least);
}

static bool continues_run(const struct hazard *run, const struct change *c) {
    if (run->key_count == 0 || c->db != run->db) return false;
    return c->lsn == run->last_lsn ||
           (c->lsn == run->last_lsn + 1 && !run->shares_unit &&
            c->in_transaction == run->in_transaction && c->time_ms - run->time_ms <= RUN_MS);
}

static void note_gap(struct hazards *h) {
    struct buffer *lists[] = {&h->wipes, &h->deletes};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < count_of(lists[list]); i++)
            if (!hazard_at(lists[list], i)->replay_end)
                hazard_at(lists[list], i)->replay_end = h->last_lsn;
}

static void note_shared_unit(struct buffer *list, uint64_t lsn) {
    struct hazard *newest = list->size ? hazard_at(list, count_of(list) - 1) : NULL;
    if (newest && newest->last_lsn == lsn) newest->shares_unit = true;
}

void hazards_add(struct hazards *h, const struct change *c, const struct footprint *f) {
    bool deletes = f->scope == SCOPE_KEYS && f->count && f->touches[0].effect == EFFECT_DELETED;
    if (!deletes || !continues_run(&h->run, c)) end_run(h);
    if (c->lsn > h->last_lsn + 1) {
        note_gap(h);
        h->lacks_through = c->lsn - 1;
    }
    note_shared_unit(&h->wipes, c->lsn);
    note_shared_unit(&h->deletes, c->lsn);
    if (deletes) {
        if (h->run.key_count == 0) h->run = begin(h, c);
        h->run.key_count += f->count;
        h->run.last_lsn = c->lsn;
    } else if (f->scope != SCOPE_KEYS && f->scope != SCOPE_MOVE) {
        if (h->wipe_count++ >= WIPES_KEPT) remove_at(&h->wipes, 0);
        *ARRAY_PUSH(&h->wipes, struct hazard) = begin(h, c);
    }
    h->last_lsn = c->lsn;
    h->highest_db = MAX(h->highest_db, MAX(f->dbs[0], f->dbs[1]));
}

void hazards_finish(struct hazards *h, bool is_cut_short) {
    end_run(h);
    if (is_cut_short) note_gap(h);
}

void hazards_free(struct hazards *h) {
    while (h->wipes.size) remove_at(&h->wipes, count_of(&h->wipes) - 1);
    while (h->deletes.size) remove_at(&h->deletes, count_of(&h->deletes) - 1);
    buffer_free(&h->wipes);
    buffer_free(&h->deletes);
    buffer_free(&h->run.text);
}

/* Whether replay has somewhere to start from, with no gap between there and the hazard. */
static bool is_within_reach(const struct hazard *hazard, const struct source *source) {
    for (size_t i = 0; i < source_checkpoint_count(source); i++) {
        const struct source_checkpoint *c = source_checkpoint(source, i);
        if (c->time_ms != NO_TIME && c->lsn >= hazard->lacks_through && c->lsn < hazard->first_lsn)
            return true;
    }
    return hazard->lacks_through == 0;
}

static const char *obstacle(const struct hazard *hazard, const struct source *source) {
    if (source->kind == SOURCE_SEGMENT ||
        (source->kind == SOURCE_REDIS && !source->starts_empty && !source->checkpoints.size))
        return "To undo it, make the report from the whole folder.";
    return is_within_reach(hazard, source) ? NULL
                                           : "The folder has no good checkpoint from before it.";
}

bool hazard_append_undo(const struct hazards *h, const struct hazard *hazard,
                        const struct source *source, const char *path, struct buffer *out) {
    const char *reason = obstacle(hazard, source);
    if (reason) {
        buffer_printf(out, "%s", reason);
        return false;
    }
    buffer_printf(out, source->kind == SOURCE_REDIS ? "cairn-aof dump " : "cairn-recover replay ");
    text_append_shell_path(out, path);
    if (source->kind == SOURCE_REDIS) {
        buffer_printf(out, " --until lsn:%" PRIu64 " --resp > before-%" PRIu64 ".resp",
                      hazard->first_lsn - 1, hazard->first_lsn);
        return true;
    }
    buffer_printf(out, " --to without-%" PRIu64 " --skip %" PRIu64, hazard->first_lsn,
                  hazard->first_lsn);
    if (hazard->last_lsn > hazard->first_lsn) buffer_printf(out, "-%" PRIu64, hazard->last_lsn);
    if (hazard->replay_end) buffer_printf(out, " --until lsn:%" PRIu64, hazard->replay_end);
    uint32_t highest_db = MAX(h->highest_db, source->highest_stored_db);
    if (highest_db >= source->engine->settings.databases)
        buffer_printf(out, " --databases %" PRIu64, (uint64_t)highest_db + 1);
    return true;
}
