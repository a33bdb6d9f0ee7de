#include "recovery/redis/rdb_writer.h"

#include <assert.h>

#include "base/integer.h"
#include "engine/keyspace/db.h"
#include "engine/rdb/crc64.h"
#include "engine/rdb/libraries.h"
#include "engine/script/libraries.h"
#include "recovery/redis/rdb_file.h"
#include "recovery/redis/rdb_values.h"

enum { CHECKSUM_SIZE = 8, NO_DB = -1 };

struct db_size {
    uint64_t keys, deadlines;
};

struct rdb_writer {
    struct rdb_values values;
    int64_t time_ms;
    struct buffer db_sizes;  /* of struct db_size */
    struct buffer libraries; /* their records, until they are written */
    int64_t db;
    uint64_t key_count;
    bool has_open_value;
};

void rdb_input_set(struct rdb_input *input, const struct snapshot *s,
                   const struct snapshot_block *block) {
    input->block = block;
    input->db = block->db;
    input->record.size = 0;
    if (!block->value_id || block->chunk_number > 0) return;
    struct cursor in = cursor_over(snapshot_waiting_records(s, &input->db));
    for (struct block_record record; block_next(&in, &record);)
        if (record.value_id == block->value_id) block_append(&input->record, &record);
    assert(input->record.size);
}

static void put_libraries(const struct engine *engine, struct buffer *out) {
    struct table_iterator it = {0};
    for (const struct library *library; (library = libraries_next(engine->libraries, &it));)
        rdb_put_library(out, library->code);
}

static void append_magic(struct buffer *out, unsigned version) {
    buffer_printf(out, "%s%03u", version == RDB_VERSION_VALKEY ? "VALKEY" : "REDIS0", version);
}

void rdb_write_without_keys(const struct engine *engine, struct buffer *out) {
    size_t start = out->size;
    append_magic(out, RDB_VERSION_PORTABLE);
    if (engine) put_libraries(engine, out);
    buffer_append_u8(out, RDB_OP_END);
    buffer_append_le(out, crc64_update(0, slice_after(buffer_slice(out), start)), CHECKSUM_SIZE);
}

struct rdb_writer *rdb_writer_new(const struct engine *engine, struct rdb_format format) {
    struct rdb_writer *w = mem_alloc(sizeof *w);
    *w = (struct rdb_writer){.values.format = format, .time_ms = engine->now_ms, .db = NO_DB};
    for (int64_t i = 0; i < engine->settings.databases; i++)
        *ARRAY_PUSH(&w->db_sizes, struct db_size) =
            (struct db_size){engine->dbs[i]->entries.count, engine->dbs[i]->deadline_count};
    put_libraries(engine, &w->libraries);
    return w;
}

void rdb_writer_free(struct rdb_writer *w) {
    if (!w) return;
    rdb_values_free(&w->values);
    buffer_free(&w->db_sizes);
    buffer_free(&w->libraries);
    mem_free(w);
}

void rdb_writer_begin(struct rdb_writer *w, struct file *file) {
    struct rdb_output *out = &w->values.out;
    struct integer_text seconds;
    out->file = file;
    rdb_output_leave_gap(out, RDB_MAGIC_SIZE);
    buffer_append_u8(&out->pending, RDB_OP_NOTE);
    wire_put_string(&out->pending, SLICE("ctime"));
    wire_put_string(&out->pending, integer_text(&seconds, w->time_ms / 1000));
    buffer_append(&out->pending, buffer_slice(&w->libraries));
    buffer_free(&w->libraries);
}

static void select_db(struct rdb_writer *w, uint32_t db) {
    if (db == w->db) return;
    w->db = db;
    struct buffer *pending = &w->values.out.pending;
    struct db_size size = ARRAY_ITEMS(&w->db_sizes, struct db_size)[db];
    buffer_append_u8(pending, RDB_OP_SELECT);
    wire_put_number(pending, db);
    buffer_append_u8(pending, RDB_OP_DB_SIZES);
    wire_put_number(pending, size.keys);
    wire_put_number(pending, size.deadlines);
}

static void begin_key(struct rdb_writer *w, const struct block_record *record) {
    struct buffer *pending = &w->values.out.pending;
    if (record->deadline_ms != NO_DEADLINE) {
        buffer_append_u8(pending, RDB_OP_DEADLINE_MS);
        buffer_append_le(pending, (uint64_t)deadline_as_shown_ms(record->deadline_ms), 8);
    }
    rdb_values_begin(&w->values, record);
    w->key_count++;
}

/* Only the next block tells that a chunk was its value's last. */
static void end_big_value(struct rdb_writer *w) {
    if (w->has_open_value) rdb_values_end(&w->values);
    w->has_open_value = false;
}

static void add_records(struct rdb_writer *w, const struct rdb_input *input) {
    end_big_value(w);
    select_db(w, input->db);
    struct cursor in = cursor_over(buffer_slice(&input->block->bytes));
    for (struct block_record record; block_next(&in, &record);) {
        if (record.value_id) continue; /* It went before, with its chunks. */
        begin_key(w, &record);
        rdb_values_end(&w->values);
        rdb_output_drain(&w->values.out);
    }
}

static void add_chunk(struct rdb_writer *w, const struct rdb_input *input) {
    struct cursor in = cursor_over(buffer_slice(&input->record));
    struct block_record record;
    if (block_next(&in, &record)) {
        end_big_value(w);
        select_db(w, input->db);
        begin_key(w, &record);
        w->has_open_value = true;
    }
    rdb_values_add(&w->values, buffer_slice(&input->block->bytes));
    rdb_output_drain(&w->values.out);
}

static enum status outcome(const struct rdb_output *out, struct error *err) {
    if (out->status != STATUS_OK) *err = out->error;
    return out->status;
}

enum status rdb_writer_add(struct rdb_writer *w, const struct rdb_input *input, struct error *err) {
    if (input->block->value_id)
        add_chunk(w, input);
    else
        add_records(w, input);
    return outcome(&w->values.out, err);
}

uint64_t rdb_writer_size(const struct rdb_writer *w) {
    return rdb_output_offset(&w->values.out);
}

static unsigned put_magic(struct rdb_values *v) {
    unsigned version = !v->hashes_with_deadlines         ? RDB_VERSION_PORTABLE
                       : v->format.dialect == RDB_VALKEY ? RDB_VERSION_VALKEY
                                                         : RDB_VERSION_FIELD_DEADLINES;
    version = MAX(version, MAX(v->streams_version, v->format.least_version));
    struct buffer magic = {0};
    append_magic(&magic, version);
    rdb_output_fill_gap(&v->out, 0, buffer_slice(&magic));
    buffer_free(&magic);
    return version;
}

enum status rdb_writer_finish(struct rdb_writer *w, struct rdb_summary *summary,
                              struct error *err) {
    struct rdb_output *out = &w->values.out;
    end_big_value(w);
    buffer_append_u8(&out->pending, RDB_OP_END);
    unsigned version = put_magic(&w->values);
    struct rdb_mark end = rdb_output_mark(out);
    buffer_append_le(&out->pending, w->values.format.unsummed ? 0 : end.checksum, CHECKSUM_SIZE);
    rdb_output_flush(out);
    *summary = (struct rdb_summary){.version = version,
                                    .key_count = w->key_count,
                                    .size_bytes = out->written_bytes,
                                    .hashes_with_deadlines = w->values.hashes_with_deadlines,
                                    .newer_streams = w->values.newer_streams,
                                    .checksum = end.checksum};
    enum status st = outcome(out, err);
    /* A rewind may have left bytes beyond the end. */
    return st == STATUS_OK ? file_truncate(out->file, out->written_bytes, err) : st;
}
