/* A data folder of cairn's, or one of its segments or checkpoints under any name. */
#include <inttypes.h>

#include "aof/seek.h"
#include "base/alloc.h"
#include "base/cli/format.h"
#include "engine/call/registry.h"
#include "engine/rdb/rdb.h"
#include "engine/script/libraries.h"
#include "engine/sections.h"
#include "recovery/checkpoint/reader.h"
#include "recovery/checkpoint/trailer.h"
#include "recovery/folder.h"
#include "recovery/log_authors.h"
#include "recovery/rescue/history.h"
#include "recovery/rescue/pinned_folder.h"
#include "tools/inspect/source/drivers.h"

#define MAPPED_BYTES_MAX (8 * MIB) /* of a checkpoint, at a time */

struct cairn_source {
    struct platform platform;
    struct recovery folder; /* only surveyed */
    struct fs_name only_file;

    struct aof_reader *log;
    bool is_stuck;  /* at damage that nothing sound follows */
    bool is_at_end; /* of the folder as it was pinned */
    struct aof_frame frame;
    struct record_reader records;
    struct log_authors authors;
    bool in_frame, in_unit;
    const struct command *commands[OPCODE_LIMIT];
    struct slice names[OPCODE_LIMIT];

    struct checkpoint_view view;
    struct block_record record; /* of the key that is being visited */
    uint64_t mapped_bytes;
};

/* ---- The log ---- */

static uint64_t oldest_checkpoint_lsn(const struct cairn_source *c) {
    const struct buffer *lsns = &c->folder.checkpoints;
    return lsns->size ? ARRAY_ITEMS(lsns, uint64_t)[0] : 0;
}

static enum status open_log(struct source *s, struct error *err) {
    struct cairn_source *c = s->state;
    uint64_t from_lsn = 0;
    if (s->kind == SOURCE_FOLDER && s->from_ms != NO_TIME) {
        enum status st = aof_seek_time(c->folder.fs, s->from_ms, &from_lsn, err);
        if (st != STATUS_OK) return st;
    }
    from_lsn = MAX(from_lsn, MAX(s->from_lsn, s->first_lsn));
    struct aof_reader_options options = {.from_lsn = s->kind == SOURCE_FOLDER ? from_lsn : 0,
                                         .seeks = true,
                                         .folder = c->folder.folder,
                                         .segment =
                                             s->kind == SOURCE_SEGMENT ? c->only_file.text : NULL};
    c->authors.fs = c->folder.fs;
    c->authors.log = options;
    return aof_reader_open(c->folder.fs, &options, &c->log, err);
}

/* Moves past the place where the reader stopped. Returns STATUS_OK if nothing was lost there. */
static enum status cross_gap(struct source *s, struct error *err) {
    struct cairn_source *c = s->state;
    struct aof_stop stop = *aof_reader_stop(c->log);
    struct error ignored;
    enum status skip = aof_reader_skip_damage(c->log, &ignored);
    c->is_stuck = skip != STATUS_OK;
    if (s->kind != SOURCE_FOLDER || (c->is_stuck && skip != STATUS_NOT_FOUND))
        return STATUS_DAMAGED;

    uint64_t was_covered = oldest_checkpoint_lsn(c), resumes_at = aof_reader_next_lsn(c->log);
    if (folder_list_checkpoints(c->folder.fs, &c->folder.checkpoints, &ignored) != STATUS_OK)
        return STATUS_DAMAGED;
    struct log_gap gap = c->is_stuck ? history_final_gap(&c->folder, &stop)
                                     : history_gap(&c->folder, &stop, resumes_at - 1);
    struct short_text span = lsn_span(gap.first_lsn, gap.last_lsn);
    if (gap.unlogged) {
        observer_log(&s->observer, SEVERITY_NOTICE, "%s: %s", span.text, log_gap_excuse(&gap));
        if (!c->is_stuck) return STATUS_OK;
        source_skip_to(s, gap.last_lsn + 1); /* The log is on again, and has no frame yet. */
        enum status st = open_log(s, err);
        c->is_stuck = st != STATUS_OK;
        return st;
    }
    if (oldest_checkpoint_lsn(c) > was_covered && gap.last_lsn <= oldest_checkpoint_lsn(c))
        return error_set(err, STATUS_DAMAGED, "%s: removed by the server before they were read",
                         span.text);
    return STATUS_DAMAGED;
}

static enum status read_frame(struct source *s, struct error *err) {
    struct cairn_source *c = s->state;
    if (c->is_stuck || s->kind == SOURCE_CHECKPOINT) return STATUS_NOT_FOUND;
    enum status st = c->log ? STATUS_OK : open_log(s, err);
    if (st == STATUS_OK && c->is_at_end && s->follows && s->kind == SOURCE_FOLDER)
        st = pinned_folder_advance(c->folder.fs, err);
    c->is_stuck = st != STATUS_OK;
    while (st == STATUS_OK && (st = aof_reader_next(c->log, &c->frame, err)) == STATUS_DAMAGED)
        st = cross_gap(s, err);
    c->is_at_end = st == STATUS_NOT_FOUND;
    if (c->is_at_end && c->log) {
        const struct aof_stop *stop = aof_reader_stop(c->log);
        source_note_torn_tail(s, stop->file.text, stop->offset, stop->torn_bytes, stop->cause);
        s->head_lost = stop->head_lost;
    }
    return st;
}

static void enter_frame(struct source *s) {
    struct cairn_source *c = s->state;
    const struct aof_frame *frame = &c->frame;
    s->totals.frames++;
    s->totals.stored_bytes += aof_frame_end(frame) - frame->offset;
    if (frame->expanded_size) {
        s->totals.packed_frames++;
        s->totals.packed_from_bytes += frame->expanded_size;
        s->totals.packed_to_bytes += frame->stored_size;
    }
    observer_progress(&s->observer, "reading the log", aof_reader_done_bytes(c->log),
                      aof_reader_total_bytes(c->log));
    record_reader_start(&c->records, frame->payload, frame->first_lsn);
    log_authors_enter(&c->authors, frame);
    c->in_frame = true;
    c->in_unit = false;
}

static enum status refuse_frame(struct cairn_source *c, const char *cause, struct error *err) {
    c->in_frame = false;
    return error_set(err, STATUS_DAMAGED, "%s: byte %" PRIu64 ": %s", aof_reader_file(c->log),
                     c->frame.offset, cause);
}

static enum status next_change(struct source *s, struct change *change, struct error *err) {
    struct cairn_source *c = s->state;
    const struct record *record;
    while (!c->in_frame || !(record = record_reader_next(&c->records))) {
        if (c->in_frame &&
            (c->records.cursor.failed || c->records.last.lsn != aof_frame_last_lsn(&c->frame)))
            return refuse_frame(c, "the frame's records are malformed", err);
        c->in_frame = false;
        enum status st = read_frame(s, err);
        if (st != STATUS_OK) return st;
        enter_frame(s);
    }
    if (!c->commands[record->opcode])
        return refuse_frame(c, "the frame has a command that this version does not know", err);
    record->argv[0] = c->names[record->opcode];
    *change = (struct change){.lsn = record->lsn,
                              .time_ms = record->time_ms,
                              .db = record->db,
                              .in_transaction = c->in_unit || !record->ends_unit,
                              .command = c->commands[record->opcode],
                              .argv = record->argv,
                              .argc = record->argc,
                              .size_bytes = record->size,
                              .author = *log_authors_next(&c->authors)};
    c->in_unit = !record->ends_unit;
    return STATUS_OK;
}

/* ---- Checkpoints ---- */

static enum status load_value(struct source *s, struct value *value, struct error *err) {
    struct cairn_source *c = s->state;
    struct chunk_source chunks = checkpoint_view_chunks(&c->view);
    return block_load_value(&c->record, &chunks, &s->engine->env, value, err);
}

static enum status dump_value(struct source *s, struct buffer *out, struct error *err) {
    struct value value;
    enum status st = load_value(s, &value, err);
    if (st == STATUS_OK) rdb_dump(&value, out);
    value_free(&value);
    return st;
}

static void count_mapped(struct cairn_source *c, size_t size_bytes) {
    c->mapped_bytes += size_bytes;
    if (c->mapped_bytes < MAPPED_BYTES_MAX) return;
    checkpoint_release_pages(c->view.checkpoint);
    c->mapped_bytes = 0;
}

static enum status visit_record(struct cairn_source *c, uint32_t db,
                                const struct key_visitor *visitor, struct error *err) {
    const struct block_record *record = &c->record;
    struct stored_key key = {.db = db,
                             .name = record->key,
                             .type = record->type,
                             .deadline_ms = record->deadline_ms,
                             .size_bytes = record->key.size + record->chunk.size};
    struct chunk_source chunks = checkpoint_view_chunks(&c->view);
    for (uint32_t number = 0; record->value_id; number++) {
        struct slice chunk;
        enum status st = chunks.fetch(chunks.context, record->value_id, number, &chunk, err);
        if (st == STATUS_NOT_FOUND) break;
        if (st != STATUS_OK) return st;
        key.size_bytes += chunk.size;
        count_mapped(c, chunk.size);
    }
    return visitor->visit(visitor->context, &key, err);
}

static enum status visit_database(struct source *s, uint32_t db, const struct key_visitor *visitor,
                                  struct error *err) {
    struct cairn_source *c = s->state;
    const struct checkpoint *file = c->view.checkpoint;
    enum status st = STATUS_OK;
    if (visitor->only) {
        st = checkpoint_find_key(&c->view, db, *visitor->only, &c->record, err);
        if (st == STATUS_OK) return visit_record(c, db, visitor, err);
        return st == STATUS_NOT_FOUND ? STATUS_OK : st;
    }
    struct block_range range = checkpoint_find_blocks(file, db, 0, TABLE_END);
    for (; st == STATUS_OK && range.next < range.end; range.next++) {
        struct slice records = {0};
        st = checkpoint_read_block(&c->view, range.next, &records, err);
        struct cursor in = cursor_over(records);
        while (st == STATUS_OK && block_next(&in, &c->record))
            st = visit_record(c, db, visitor, err);
        if (in.failed) st = error_set(err, STATUS_DAMAGED, "a block's records are malformed");
        count_mapped(c, records.size);
        observer_progress(&s->observer, "reading the checkpoint",
                          file->size_bytes * range.next /
                              ARRAY_COUNT(&file->blocks, struct checkpoint_entry),
                          file->size_bytes);
    }
    return st;
}

static enum status read_checkpoint(struct source *s, struct source_checkpoint *about,
                                   const struct key_visitor *visitor, struct error *err) {
    struct cairn_source *c = s->state;
    struct parallel parallel = parallel_all_cores(&c->platform, s->observer);
    struct checkpoint *file;
    enum status st = checkpoint_open(c->folder.fs, about->file.text, &parallel, &file, err);
    if (st != STATUS_OK) return st;
    const struct manifest *m = &file->manifest;
    *about = (struct source_checkpoint){about->file,        m->label.lsn,     m->time_ms,
                                        m->label.key_count, file->size_bytes, true};
    c->view = (struct checkpoint_view){.checkpoint = file};
    if (key_visitor_takes_all(visitor)) {
        libraries_flush(s->engine->libraries);
        st = sections_load(s->engine, buffer_slice(&file->sections), err);
    }
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&m->databases, struct manifest_database);
         i++) {
        uint32_t db = ARRAY_ITEMS(&m->databases, struct manifest_database)[i].index;
        s->highest_stored_db = MAX(s->highest_stored_db, db);
        if (visitor->visit) st = visit_database(s, db, visitor, err);
    }
    checkpoint_view_free(&c->view);
    checkpoint_close(file);
    return error_wrap(err, st, "%s", about->file.text);
}

/* ---- Opening ---- */

static void add_checkpoint(struct source *s, struct fs_name file, uint64_t lsn) {
    *ARRAY_PUSH(&s->checkpoints, struct source_checkpoint) =
        (struct source_checkpoint){.file = file, .lsn = lsn};
}

static enum status survey_folder(struct source *s, const char *path, struct error *err) {
    struct cairn_source *c = s->state;
    struct buffer segments = {0};
    s->kind = SOURCE_FOLDER;
    enum status st = pinned_folder_open(path, &c->folder.fs, err);
    if (st == STATUS_OK) st = aof_segment_list(c->folder.fs, &segments, err);
    if (st == STATUS_OK) st = history_survey(&c->folder, err);
    /* Asking for all that the oldest checkpoint lacks shows up a missing first segment. */
    s->first_lsn = oldest_checkpoint_lsn(c) + 1;
    if (segments.size) s->first_lsn = MIN(s->first_lsn, ARRAY_ITEMS(&segments, uint64_t)[0]);
    s->starts_empty = s->first_lsn == 1;
    for (size_t i = 0; i < ARRAY_COUNT(&c->folder.checkpoints, uint64_t); i++) {
        uint64_t lsn = ARRAY_ITEMS(&c->folder.checkpoints, uint64_t)[i];
        add_checkpoint(s, checkpoint_name(lsn), lsn);
        s->starts_empty &= lsn > 0;
    }
    buffer_free(&segments);
    return st;
}

/* By its bytes, so that a copy is known; or by its name, so that a damaged one is. */
static enum status identify_file(struct source *s, struct file *file, struct error *err) {
    struct aof_segment_header header = {0};
    struct checkpoint_label label = {0};
    enum status st = aof_segment_read_header(file, &header, err);
    if (st != STATUS_DAMAGED || aof_segment_parse_name(file_name(file), &header.first_lsn)) {
        s->kind = SOURCE_SEGMENT;
        s->first_lsn = header.first_lsn;
        s->starts_empty = header.first_lsn == 1;
        return st == STATUS_DAMAGED ? STATUS_OK : st;
    }
    if (trailer_read_label(file, &label, err) == STATUS_DAMAGED &&
        !checkpoint_parse_name(file_name(file), &label.lsn))
        return STATUS_NOT_FOUND;
    s->kind = SOURCE_CHECKPOINT;
    add_checkpoint(s, fs_name_of(file_name(file)), label.lsn);
    return STATUS_OK;
}

static enum status survey_file(struct source *s, const char *path, struct error *err) {
    struct cairn_source *c = s->state;
    const char *name;
    struct file *file = NULL;
    enum status st = fs_open_parent(path, &c->folder.fs, &name, err);
    if (st == STATUS_OK) c->only_file = fs_name_of(name);
    if (st == STATUS_OK) st = fs_open(c->folder.fs, name, FILE_READ, &file, err);
    if (st == STATUS_OK) st = identify_file(s, file, err);
    file_close(file);
    return st;
}

const struct recovery *source_folder(const struct source *s) {
    return &((const struct cairn_source *)s->state)->folder;
}

void source_skip_to(struct source *s, uint64_t lsn) {
    struct cairn_source *c = s->state;
    aof_reader_close(c->log);
    c->log = NULL;
    c->in_frame = false;
    s->from_lsn = lsn;
}

static void close_source(struct source *s) {
    struct cairn_source *c = s->state;
    aof_reader_close(c->log);
    record_reader_free(&c->records);
    log_authors_free(&c->authors);
    recovery_free(&c->folder);
    fs_close(c->folder.fs);
    mem_free(c);
}

enum status cairn_source_open(struct source *s, const char *path, bool is_folder,
                              struct error *err) {
    static const struct source_driver driver = {next_change, read_checkpoint, load_value,
                                                dump_value, close_source};
    struct cairn_source *c = s->state = mem_zalloc(sizeof *c);
    c->platform = platform_system();
    c->folder = (struct recovery){
        .platform = &c->platform, .settings = &s->engine->settings, .observer = s->observer};
    enum status st = is_folder ? survey_folder(s, path, err) : survey_file(s, path, err);
    if (st != STATUS_OK) {
        close_source(s);
        return st;
    }
    for (enum opcode op = 0; op < OPCODE_LIMIT; op++) {
        c->commands[op] = registry_by_opcode(s->engine->registry, op);
        if (c->commands[op]) c->names[op] = slice_of(c->commands[op]->name);
    }
    s->driver = &driver;
    return STATUS_OK;
}
