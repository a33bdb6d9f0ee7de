#include "recovery/redis/export.h"

#include <unistd.h>

#include "engine/base/integer.h"
#include "engine/keyspace/db.h"
#include "engine/rdb/crc64.h"
#include "recovery/redis/rdb_file.h"

enum { WRITE_SIZE = 1024 * 1024 };

struct rdb_writer {
    struct file *file;
    struct buffer pending;
    uint64_t written_bytes, checksum;
};

static enum status flush(struct rdb_writer *w, struct error *err) {
    struct slice bytes = buffer_slice(&w->pending);
    enum status st = file_write(w->file, w->written_bytes, bytes, err);
    w->checksum = crc64_update(w->checksum, bytes);
    w->written_bytes += bytes.size;
    w->pending.size = 0;
    return st;
}

static struct redis_export survey(const struct engine *engine) {
    struct redis_export found = {.version = RDB_VERSION_PORTABLE};
    for (int64_t i = 0; i < engine->settings.databases; i++) {
        struct table_iterator it = {0};
        for (const struct entry *e; (e = table_next(&engine->dbs[i]->entries, &it));) {
            struct value value = entry_value(e);
            unsigned version = rdb_choose(&value).version;
            found.version = MAX(found.version, version);
            found.hashes_with_deadlines += version == RDB_VERSION_FIELD_DEADLINES;
            found.key_count++;
        }
    }
    return found;
}

static void put_key(const struct entry *e, struct buffer *out) {
    if (entry_deadline_ms(e) != NO_DEADLINE) {
        buffer_append_u8(out, RDB_OP_DEADLINE_MS);
        buffer_append_le(out, (uint64_t)entry_deadline_ms(e), 8);
    }
    struct value value = entry_value(e);
    struct rdb_choice choice = rdb_choose(&value);
    buffer_append_u8(out, choice.form);
    wire_put_string(out, entry_key(e));
    rdb_encode(&value, choice, out);
}

static enum status write_db(struct rdb_writer *w, const struct db *db, struct error *err) {
    if (db->entries.count == 0) return STATUS_OK;
    buffer_append_u8(&w->pending, RDB_OP_SELECT);
    wire_put_number(&w->pending, db->index);
    buffer_append_u8(&w->pending, RDB_OP_DB_SIZES);
    wire_put_number(&w->pending, db->entries.count);
    wire_put_number(&w->pending, db->deadline_count);
    enum status st = STATUS_OK;
    struct table_iterator it = {0};
    for (const struct entry *e; st == STATUS_OK && (e = table_next(&db->entries, &it));) {
        put_key(e, &w->pending);
        if (w->pending.size >= WRITE_SIZE) st = flush(w, err);
    }
    return st;
}

static enum status write_all(struct rdb_writer *w, const struct engine *engine, unsigned version,
                             struct error *err) {
    struct integer_text seconds;
    buffer_printf(&w->pending, "REDIS%04u", version);
    buffer_append_u8(&w->pending, RDB_OP_NOTE);
    wire_put_string(&w->pending, SLICE("ctime"));
    wire_put_string(&w->pending, integer_text(&seconds, engine->now_ms / 1000));
    enum status st = STATUS_OK;
    for (int64_t i = 0; st == STATUS_OK && i < engine->settings.databases; i++)
        st = write_db(w, engine->dbs[i], err);
    if (st != STATUS_OK) return st;
    buffer_append_u8(&w->pending, RDB_OP_END);
    buffer_append_le(&w->pending, crc64_update(w->checksum, buffer_slice(&w->pending)), 8);
    return flush(w, err);
}

enum status redis_export_run(const struct engine *engine, struct fs *fs, const char *name,
                             struct redis_export *out, struct error *err) {
    *out = survey(engine);
    struct rdb_writer w = {0};
    struct buffer draft = {0};
    buffer_printf(&draft, "export-%d.tmp", (int)getpid());
    enum status st = fs_open(fs, buffer_string(&draft), FILE_CREATE, &w.file, err);
    if (st == STATUS_OK) st = write_all(&w, engine, out->version, err);
    if (st == STATUS_OK) st = fs_publish(fs, w.file, name, err);
    if (st != STATUS_OK) fs_discard(fs, buffer_string(&draft));
    out->size_bytes = w.written_bytes;
    file_close(w.file);
    buffer_free(&w.pending);
    buffer_free(&draft);
    return st;
}
