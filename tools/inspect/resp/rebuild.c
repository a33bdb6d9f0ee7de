#include "tools/inspect/resp/rebuild.h"

#include <inttypes.h>

#include "aof/seek.h"
#include "base/alloc.h"
#include "engine/script/libraries.h"
#include "recovery/past/excerpt.h"

struct rebuild {
    struct inspection *in;
    const struct selection *selection;
    struct model model;
    struct mirror mirror;
    struct footprint footprint;
    bool takes_excerpt; /* for the values, so that only the model's LSN moves */

    uint64_t lsn;      /* of the model */
    bool in_unit;      /* more commands may have that LSN */
    bool is_sending;   /* changes, as they come */
    bool is_past_end;  /* of the selection, so the model changes no more */
    bool is_incorrect; /* something that the selected keys depend on was lost or cannot be run */

    /* Until the values are sent: every key with a selected name that has been met. The
     * target may have these, and must lose those that the model lacks. */
    bool gathers_names;
    uint64_t recent_lsn; /* of a later checkpoint whose names are among them, or 0 */
    struct key_set names;
};

bool rebuild_is_possible(const struct source *source) {
    return source->starts_empty || source_checkpoint_count(source) > 0;
}

struct rebuild *rebuild_new(struct inspection *in, struct printer *printer,
                            const struct selection *selection) {
    struct rebuild *r = mem_alloc(sizeof *r);
    *r = (struct rebuild){
        .in = in,
        .selection = selection,
        .mirror = {.in = in, .printer = printer, .selection = selection, .model = &r->model},
        .gathers_names = true};
    model_init(&r->model, &in->source);
    key_set_init(&r->names, &in->source.engine->secret);
    return r;
}

void rebuild_free(struct rebuild *r) {
    if (!r) return;
    key_set_clear(&r->names);
    footprint_free(&r->footprint);
    mirror_free(&r->mirror);
    model_destroy(&r->model);
    mem_free(r);
}

/* ---- Names ---- */

static void note_name(struct rebuild *r, struct db_key key) {
    if (r->gathers_names && selection_has_name(r->selection, key.name)) key_set_add(&r->names, key);
}

static void note_swap(struct rebuild *r, const uint32_t dbs[2]) {
    struct buffer list = {0};
    key_set_list(&r->names, &list);
    for (size_t i = 0; i < ARRAY_COUNT(&list, struct db_key); i++) {
        struct db_key key = ARRAY_ITEMS(&list, struct db_key)[i];
        if (key.db == dbs[0] || key.db == dbs[1])
            note_name(r, (struct db_key){dbs[key.db == dbs[0]], key.name});
    }
    buffer_free(&list);
}

static void note_names(struct rebuild *r, const struct footprint *f) {
    if (f->scope == SCOPE_SWAP_DBS) note_swap(r, f->dbs);
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++)
        if (t->effect != EFFECT_READ) note_name(r, (struct db_key){t->db, t->key});
}

/* ---- Checkpoints ---- */

static enum status load_key(void *context, const struct stored_key *stored, struct error *err) {
    struct rebuild *r = context;
    note_name(r, (struct db_key){stored->db, stored->name});
    if (r->takes_excerpt || r->selection->has_no_keys) return STATUS_OK;
    enum status st = model_add_stored(&r->model, stored, err);
    if (st == STATUS_INVALID && !selection_has_name(r->selection, stored->name)) return STATUS_OK;
    return error_wrap(err, st, "cannot rebuild a key, which --verbatim would pass on");
}

static void load_checkpoint(struct rebuild *r, size_t index) {
    model_clear(&r->model);
    r->is_incorrect |=
        !inspection_read_checkpoint(r->in, index, (struct key_visitor){NULL, load_key, r});
    r->lsn = source_checkpoint(&r->in->source, index)->lsn;
}

static enum status note_stored_name(void *context, const struct stored_key *stored,
                                    struct error *err) {
    (void)err;
    note_name(context, (struct db_key){stored->db, stored->name});
    return STATUS_OK;
}

/* An LSN at or shortly before the point; 0 if there is none to be found. */
static uint64_t lsn_near(const struct source *source, const struct point *point) {
    uint64_t lsn = point->lsn;
    struct error ignored; /* The log is then read from its start, which reports the cause. */
    if (!point->is_time) return lsn;
    return aof_seek_time(source_folder(source)->fs, point->time_ms, &lsn, &ignored) == STATUS_OK
               ? lsn
               : 0;
}

/* How many checkpoints lie at or before the one to start from; 0 to start with the history. The
 * last two stretches are the recent ones. What is bad here is passed over, as if it were gone. */
static size_t choose_start(struct rebuild *r, bool sends_values) {
    struct source *source = &r->in->source;
    size_t count = source_checkpoint_count(source);
    if (source->kind != SOURCE_FOLDER || count < 2) return 0;
    uint64_t lsn = lsn_near(source, &r->selection->until);
    if (!sends_values) lsn = MIN(lsn, lsn_near(source, &r->selection->since));
    struct error ignored;
    size_t start = count - 1;
    while (start > 0 && (source_checkpoint(source, start - 1)->lsn >= lsn ||
                         source_read_checkpoint(source, start - 1, (struct key_visitor){0},
                                                &ignored) != STATUS_OK))
        start--;
    if (!sends_values || start == count - 1 || r->selection->has_no_keys) return start;
    struct key_visitor visitor = {NULL, note_stored_name, r};
    if (source_read_checkpoint(source, count - 2, visitor, &ignored) == STATUS_OK)
        r->recent_lsn = source_checkpoint(source, count - 2)->lsn;
    libraries_flush(source->engine->libraries);
    return start;
}

/* The log lacks the LSNs after the model's through `last_lsn`, as when appendonly was off. Moves
 * the model to the newest checkpoint among them that the selection reaches, but past no change
 * that is to be sent. */
static void cross_gap(struct rebuild *r, uint64_t last_lsn) {
    const struct source *source = &r->in->source;
    for (size_t i = source_checkpoint_count(source); !r->is_sending && i-- > 0;) {
        const struct source_checkpoint *c = source_checkpoint(source, i);
        if (c->lsn <= r->lsn || c->lsn > last_lsn) continue;
        bool needs_time = r->selection->until.is_time || r->selection->since.is_time;
        if (needs_time && !inspection_read_checkpoint(r->in, i, (struct key_visitor){0})) continue;
        if (!r->gathers_names && !selection_starts_after(r->selection, c->lsn, c->time_ms))
            continue;
        if (!selection_ends_before(r->selection, c->lsn, c->time_ms)) load_checkpoint(r, i);
    }
}

/* ---- The log ---- */

static void require_lsns_through(struct rebuild *r, uint64_t last_lsn) {
    if (r->lsn >= last_lsn) return;
    r->is_incorrect = true;
    if (r->in->met_log_damage) return; /* which has been reported */
    inspection_problem(r->in, "%s: not in the log, so the values after that are unknown",
                       lsn_span(r->lsn + 1, last_lsn).text);
}

/* Whether a checkpoint shows that nothing was written between the model's LSN and that time. */
static bool was_idle_until(struct rebuild *r, int64_t time_ms) {
    struct source *source = &r->in->source;
    struct error ignored;
    for (size_t i = 0; i < source_checkpoint_count(source); i++)
        if (source_checkpoint(source, i)->lsn == r->lsn &&
            source_read_checkpoint(source, i, (struct key_visitor){0}, &ignored) == STATUS_OK)
            return source_checkpoint(source, i)->time_ms >= time_ms;
    return false;
}

/* The writes of a gap have no times, so any of them may have come before a time. */
static void require_lsns_in_selection(struct rebuild *r, uint64_t last_lsn) {
    const struct point *until = &r->selection->until;
    if (!until->is_time)
        require_lsns_through(r, MIN(until->lsn, last_lsn));
    else if (r->lsn < last_lsn && !was_idle_until(r, until->time_ms))
        require_lsns_through(r, last_lsn);
}

/* The selection has ended, or the log has. `last_lsn` is the last that is known to be before that.
 */
static void reach_end(struct rebuild *r, uint64_t last_lsn) {
    cross_gap(r, last_lsn);
    require_lsns_in_selection(r, last_lsn);
}

static bool writes_selected_name(const struct rebuild *r) {
    const struct footprint *f = &r->footprint;
    for (const struct touch *t = f->touches; t < f->touches + f->count; t++)
        if (t->effect != EFFECT_READ && selection_has_name(r->selection, t->key)) return true;
    return f->scope == SCOPE_SWAP_DBS;
}

static void apply(struct rebuild *r, const struct change *c) {
    struct error err;
    enum status st = STATUS_OK;
    if (r->is_sending)
        st = mirror_apply(&r->mirror, c, &r->footprint, &err);
    else if (r->selection->has_no_keys ? c->command && c->command->opcode == OP_FUNCTION
                                       : !r->takes_excerpt)
        st = model_apply(&r->model, c, &err);
    r->lsn = c->lsn;
    r->in_unit = c->in_transaction;
    if (st == STATUS_OK || !writes_selected_name(r)) return;
    r->is_incorrect = true;
    inspection_problem(r->in, "LSN %" PRIu64 ": %s; --verbatim would pass it on", c->lsn,
                       err.message);
}

static bool may_send(const struct rebuild *r) {
    return !r->is_incorrect || r->in->keeps_going;
}

static void begin_unit(struct rebuild *r, const struct change *c) {
    r->is_past_end = selection_ends_before(r->selection, c->lsn, c->time_ms);
    if (r->is_past_end) {
        reach_end(r, c->lsn - 1);
        return;
    }
    if (!r->gathers_names && !selection_starts_after(r->selection, c->lsn - 1, NO_TIME))
        r->is_sending = true; /* A gap here would hide changes that were asked for. */
    if (c->lsn > r->lsn + 1) cross_gap(r, c->lsn - 1);
    require_lsns_through(r, c->lsn - 1);
    r->is_sending |= !r->gathers_names && !selection_starts_after(r->selection, c->lsn, c->time_ms);
}

bool rebuild_take(struct rebuild *r, const struct change *c) {
    if (c->lsn < r->in->source.from_lsn) return true;
    footprint_find(&r->footprint, c);
    if (r->gathers_names) note_names(r, &r->footprint);
    if (!r->is_past_end && (c->lsn != r->lsn || !r->in_unit)) begin_unit(r, c);
    if (!r->is_past_end && may_send(r)) apply(r, c);
    return may_send(r) && (r->gathers_names || !r->is_past_end);
}

/* ---- Sending the values ---- */

static bool has_reached_until(const struct rebuild *r) {
    const struct point *until = &r->selection->until;
    return r->is_past_end || (!until->is_time && r->lsn >= until->lsn);
}

void rebuild_end(struct rebuild *r) {
    const struct source *source = &r->in->source;
    size_t count = source_checkpoint_count(source);
    if (has_reached_until(r)) return;
    if (r->in->met_log_damage)
        r->is_incorrect = true;
    else if (count > 0)
        reach_end(r, source_checkpoint(source, count - 1)->lsn);
}

/* Wrong values would overwrite right ones, so after any doubt nothing is sent. */
static bool read_to_the_end(struct rebuild *r) {
    struct inspection *in = r->in;
    const struct source *source = &in->source;
    for (struct change change; inspection_next(in, &change);) {
        if (!rebuild_take(r, &change)) return false;
        if (r->is_past_end && r->selection->has_no_keys) break;
        if (r->is_past_end && change.lsn < r->recent_lsn && source->from_lsn <= r->recent_lsn)
            source_skip_to(&in->source, r->recent_lsn + 1);
    }
    rebuild_end(r);
    if (!r->selection->until.is_time) return may_send(r);
    if (!inspection_check_times(in)) return false;
    if (r->lsn > 0 || !source->starts_empty || source->totals.commands == 0) return may_send(r);
    inspection_problem(in, "--until comes before the history, which begins at LSN 1, at %s",
                       format_time(source->totals.earliest_ms).text);
    return false;
}

static void send_excerpt(struct rebuild *r) {
    const struct selection *s = r->selection;
    struct excerpt excerpt;
    excerpt_init(&excerpt, source_folder(&r->in->source), &s->globs);
    if (s->dbs.size == 0) needs_want_all_dbs(&excerpt.needs);
    for (size_t i = 0; i < ARRAY_COUNT(&s->dbs, uint64_t); i++)
        needs_want_db(&excerpt.needs, (uint32_t)ARRAY_ITEMS(&s->dbs, uint64_t)[i]);
    struct error err;
    if (excerpt_reach(&excerpt, r->lsn, r->lsn, &err) == STATUS_OK) {
        r->model.engine = excerpt.engine;
        mirror_send_all(&r->mirror, &r->names);
        r->model.engine = r->in->source.engine;
    } else {
        inspection_problem(r->in, "%s", err.message);
    }
    excerpt_free(&excerpt);
}

static bool send_values(struct rebuild *r) {
    if (!read_to_the_end(r)) return false;
    if (r->takes_excerpt)
        send_excerpt(r);
    else
        mirror_send_all(&r->mirror, &r->names);
    if (r->mirror.overdue_count)
        inspection_note(r->in, "deleting %s whose deadline has since passed",
                        counted(r->mirror.overdue_count, "key").text);
    key_set_clear(&r->names);
    r->gathers_names = false;
    r->is_sending = true;
    if (r->in->source.follows && !has_reached_until(r)) return true;
    inspection_end_log(r->in);
    return false;
}

bool rebuild_start(struct rebuild *r) {
    struct source *source = &r->in->source;
    const struct point *since = &r->selection->since;
    bool sends_values = !since->is_time && since->lsn == 0;
    source->from_lsn = 0;
    r->takes_excerpt = sends_values && source->kind == SOURCE_FOLDER && !source->follows &&
                       !r->in->keeps_going && !selection_has_all_keys(r->selection);
    size_t start = choose_start(r, sends_values);
    if (start > 0 || !source->starts_empty) {
        size_t index = MAX(start, 1) - 1;
        load_checkpoint(r, index);
        const struct source_checkpoint *base = source_checkpoint(source, index);
        if (!may_send(r) || !inspection_check_until(r->in, r->selection, base)) return false;
        source->from_lsn = base->lsn + 1;
        r->in->has_told_start =
            sends_values || start > 0; /* They owe nothing to what came before. */
        sends_values = !selection_starts_after(r->selection, base->lsn, base->time_ms);
    }
    if (sends_values) return send_values(r);
    r->gathers_names = false;
    key_set_clear(&r->names);
    return true;
}
