#include "recovery/past/walk.h"

#include <inttypes.h>

#include "engine/call/registry.h"
#include "engine/commands/families.h"

#define READ_AHEAD_AFTER_BYTES (4 * MIB)

static bool has_one_key(const struct command *c) {
    const struct key_spec *spec = &c->keys[0];
    return command_key_spec_count(c) == 1 && spec->search == KEY_SEARCH_RANGE && spec->first == 1 &&
           spec->last == 1 && !(spec->access & KEY_MOVED);
}

static void learn_commands(struct walk *w) {
    w->registry = registry_new(engine_families);
    for (enum opcode op = 0; op < OPCODE_LIMIT; op++) {
        w->commands[op] = registry_by_opcode(w->registry, op);
        w->has_one_key[op] = w->commands[op] && has_one_key(w->commands[op]);
    }
}

static enum status open_log(struct walk *w, struct error *err) {
    struct aof_reader_options options = {
        .from_lsn = w->lsn + 1, .folder = w->folder->folder, .seeks = true};
    w->authors = (struct log_authors){.fs = w->folder->fs, .log = options};
    if (!w->registry) learn_commands(w);
    return aof_reader_open(w->folder->fs, &options, &w->log, err);
}

static void close_log(struct walk *w) {
    aof_reader_close(w->log);
    w->log = NULL;
    log_authors_free(&w->authors);
}

/* Moves past the place where the reader stopped. Returns STATUS_OK if no LSN was lost there. */
static enum status cross_gap(struct walk *w, struct error *err) {
    struct aof_stop stop = *aof_reader_stop(w->log);
    struct error ignored;
    enum status skip = aof_reader_skip_damage(w->log, &ignored);
    if (skip == STATUS_OK) {
        w->gap = history_gap(w->folder, &stop, aof_reader_next_lsn(w->log) - 1);
        if (w->gap.last_lsn <= w->lsn) return STATUS_OK;
    } else {
        w->gap = history_final_gap(w->folder, &stop);
        if (skip != STATUS_NOT_FOUND || !w->gap.unlogged || w->gap.last_lsn <= w->lsn)
            return STATUS_DAMAGED;
        close_log(w); /* It is on again with no frame yet, and the next step opens it there. */
    }
    w->has_crossed_gap = true;
    w->lsn = w->gap.last_lsn;
    if (!w->gap.unlogged) return STATUS_DAMAGED;
    return error_set(err, STATUS_INVALID, "the history lacks LSNs %" PRIu64 " to %" PRIu64,
                     w->gap.first_lsn, w->gap.last_lsn);
}

static void stop_reading_ahead(struct walk *w) {
    if (w->ahead) read_ahead_stop(w->ahead);
    w->ahead = NULL;
}

static enum status read_frame(struct walk *w, struct error *err) {
    if (!w->ahead && w->activity && w->read_bytes >= READ_AHEAD_AFTER_BYTES)
        w->ahead = read_ahead_start(w->log, w->folder->platform->scheduler);
    if (w->ahead) {
        enum status st = read_ahead_next(w->ahead, &w->at, err);
        if (st != STATUS_OK) stop_reading_ahead(w);
        return st;
    }
    enum status st = aof_reader_next(w->log, &w->at.frame, err);
    if (st != STATUS_OK) return st;
    w->at = (struct logged_frame){w->at.frame, aof_reader_file(w->log),
                                  aof_reader_done_bytes(w->log), aof_reader_total_bytes(w->log)};
    w->read_bytes += w->at.frame.payload.size;
    return STATUS_OK;
}

static enum status enter_next_frame(struct walk *w, struct error *err) {
    enum status st = w->log ? STATUS_OK : open_log(w, err);
    while (st == STATUS_OK && (st = read_frame(w, err)) == STATUS_DAMAGED) st = cross_gap(w, err);
    w->in_frame = st == STATUS_OK;
    if (st != STATUS_OK) return st;
    record_reader_start(&w->records, w->at.frame.payload, w->at.frame.first_lsn);
    if (w->needs_authors) log_authors_enter(&w->authors, &w->at.frame);
    if (w->activity)
        observer_progress(&w->folder->observer, w->activity, w->at.done_bytes, w->at.total_bytes);
    return STATUS_OK;
}

static enum status refuse_frame(const struct walk *w, const char *cause, struct error *err) {
    return error_set(err, STATUS_DAMAGED, "%s: byte %" PRIu64 ": %s", w->at.file,
                     w->at.frame.offset, cause);
}

static enum status read_record(struct walk *w, struct error *err) {
    while (!w->in_frame || !(w->record = record_reader_next(&w->records))) {
        if (w->in_frame &&
            (w->records.cursor.failed || w->records.last.lsn != aof_frame_last_lsn(&w->at.frame)))
            return refuse_frame(w, "the frame's records are malformed", err);
        enum status st = enter_next_frame(w, err);
        if (st != STATUS_OK) return st;
    }
    if (UNLIKELY(!w->commands[w->record->opcode]))
        return refuse_frame(w, "the frame has a command that this version does not know", err);
    if (w->needs_authors) w->author = log_authors_next(&w->authors);
    return STATUS_OK;
}

enum status walk_next(struct walk *w, uint64_t last_lsn, struct error *err) {
    w->has_crossed_gap = false;
    if (w->lsn >= last_lsn) return STATUS_NOT_FOUND;
    do {
        enum status st = read_record(w, err);
        if (st != STATUS_OK) return st;
    } while (w->record->lsn <= w->lsn);
    if (w->record->ends_unit) w->lsn = w->record->lsn;
    return STATUS_OK;
}

void walk_refresh(struct walk *w) {
    /* The frame at hand lies in the reader's memory, which this leaves as it is. */
    if (w->log) aof_reader_refresh(w->log);
}

void walk_end(struct walk *w) {
    stop_reading_ahead(w);
    close_log(w);
    if (w->registry) registry_free(w->registry);
    record_reader_free(&w->records);
    footprint_free(&w->footprint);
    *w = (struct walk){0};
}

const struct footprint *walk_footprint(struct walk *w) {
    const struct record *r = w->record;
    footprint_of(&w->footprint, w->commands[r->opcode], r->db, r->argv, r->argc);
    return &w->footprint;
}
