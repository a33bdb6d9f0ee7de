#include "recovery/checkpoint/writer.h"

#include <errno.h>

#include "base/alloc.h"
#include "engine/sections.h"
#include "recovery/checkpoint/environment.h"
#include "recovery/checkpoint/reader.h"
#include "recovery/checkpoint/trailer.h"

#define PAGE_ALLOWANCE (128 * KIB) /* what LMDB may add to a piece, with the largest pages */

struct checkpoint_writer {
    struct fs *fs;
    struct file *file; /* NULL before the first transaction */
    const char *draft_name;
    bool keeps_file;
    MDB_env *env;
    struct manifest manifest;
    struct snapshot_block sections;
    struct aof_packer packer;
    uint64_t block_count;
    uint64_t value_bytes; /* of the current big value's chunks so far */
    uint64_t stored_bytes;
};

struct checkpoint_writer *checkpoint_writer_new(struct fs *fs, struct folder_id folder,
                                                const struct engine *engine, int64_t time_ms) {
    struct checkpoint_writer *w = mem_alloc(sizeof *w);
    struct checkpoint_label label = {
        .version = CHECKPOINT_FORMAT_VERSION, .folder = folder, .lsn = engine_lsn(engine)};
    *w = (struct checkpoint_writer){
        .fs = fs,
        .draft_name = CHECKPOINT_DRAFT_NAME,
        .manifest = {.label = label, .time_ms = time_ms, .secret = engine->secret},
        .sections.value_id = SECTIONS_VALUE_ID};
    sections_save(engine, &w->sections.bytes);
    return w;
}

void checkpoint_writer_write_to(struct checkpoint_writer *w, const char *name) {
    w->draft_name = name;
    w->keeps_file = true;
}

static void close_environment(struct checkpoint_writer *w) {
    if (w->env) mdb_env_close(w->env);
    w->env = NULL;
}

void checkpoint_writer_close(struct checkpoint_writer *w) {
    if (!w) return;
    close_environment(w);
    file_close(w->file);
    if (w->file && !w->keeps_file) fs_discard(w->fs, w->draft_name);
    buffer_free(&w->manifest.databases);
    buffer_free(&w->sections.bytes);
    buffer_free(&w->packer.packed);
    mem_free(w);
}

/* LMDB reports a write that a full disk cut short as EIO. */
static enum status write_status(struct checkpoint_writer *w, int code, struct error *err) {
    uint64_t free_bytes;
    if (code == EIO && fs_free_bytes(w->fs, &free_bytes, err) == STATUS_OK && free_bytes < MIB)
        code = ENOSPC;
    return environment_status(code, w->file, err);
}

/* Begins a transaction that has room for `piece_count` values of `bytes` in all. */
static enum status begin(struct checkpoint_writer *w, size_t piece_count, uint64_t bytes,
                         MDB_txn **txn, struct error *err) {
    int code = 0;
    if (!w->file) {
        enum status st = fs_open(w->fs, w->draft_name, FILE_CREATE, &w->file, err);
        if (st != STATUS_OK) return st;
        code = environment_open(w->file, MDB_NOSYNC, &w->env);
    }
    MDB_envinfo info;
    MDB_stat stat;
    if (!code) code = mdb_env_info(w->env, &info);
    if (!code) code = mdb_env_stat(w->env, &stat);
    /* Readers inherit the map's size, so it is only ever a little more than the file's. */
    if (!code) {
        uint64_t used = (info.me_last_pgno + 1) * stat.ms_psize;
        code = mdb_env_set_mapsize(w->env,
                                   roundup(used + bytes + piece_count * PAGE_ALLOWANCE + MIB, MIB));
    }
    if (!code) code = mdb_txn_begin(w->env, NULL, 0, txn);
    return write_status(w, code, err);
}

static enum status end(struct checkpoint_writer *w, MDB_txn *txn, int code, struct error *err) {
    if (code)
        mdb_txn_abort(txn);
    else
        code = mdb_txn_commit(txn);
    return write_status(w, code, err);
}

static void count_in_manifest(struct checkpoint_writer *w, const struct snapshot_block *block) {
    struct manifest *m = &w->manifest;
    if (block->value_id) {
        w->value_bytes = (block->chunk_number ? w->value_bytes : 0) + block->bytes.size;
        m->largest_value_bytes = MAX(m->largest_value_bytes, w->value_bytes);
        return;
    }
    size_t count = ARRAY_COUNT(&m->databases, struct manifest_database);
    struct manifest_database *db =
        count ? &ARRAY_ITEMS(&m->databases, struct manifest_database)[count - 1] : NULL;
    if (!db || db->index != block->db) {
        db = ARRAY_PUSH(&m->databases, struct manifest_database);
        *db = (struct manifest_database){.index = block->db};
    }
    m->label.key_count += block->record_count;
    db->key_count += block->record_count;
    db->block_bytes += block->bytes.size;
}

static int append_piece(struct checkpoint_writer *w, MDB_txn *txn, const char *table_name,
                        struct slice key_bytes, const struct snapshot_block *block,
                        uint32_t serial) {
    uint8_t header[PIECE_HEADER_SIZE];
    struct slice stored =
        piece_encode(block, serial, checkpoint_salt(&w->manifest.label), &w->packer, header);
    MDB_val key = environment_value(key_bytes), value = {.mv_size = sizeof header + stored.size};
    MDB_dbi table;
    int code = mdb_dbi_open(txn, table_name, MDB_CREATE, &table);
    if (!code) code = mdb_put(txn, table, &key, &value, MDB_APPEND | MDB_RESERVE);
    if (code) return code;
    slice_copy(slice_copy(value.mv_data, slice_make(header, sizeof header)), stored);
    w->stored_bytes += value.mv_size;
    return 0;
}

static int put_block(struct checkpoint_writer *w, MDB_txn *txn,
                     const struct snapshot_block *block) {
    uint8_t key[PIECE_KEY_SIZE];
    uint64_t *count = block->value_id ? &w->manifest.label.chunk_count : &w->block_count;
    uint32_t serial = (uint32_t)(*count)++;
    piece_key_encode(block, serial, key);
    count_in_manifest(w, block);
    return append_piece(w, txn, block->value_id ? CHUNK_TABLE : BLOCK_TABLE,
                        slice_make(key, sizeof key), block, serial);
}

enum status checkpoint_writer_add(struct checkpoint_writer *w, const struct snapshot_block *blocks,
                                  size_t count, struct error *err) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += blocks[i].bytes.size;
    MDB_txn *txn = NULL;
    enum status st = begin(w, count, bytes, &txn, err);
    if (st != STATUS_OK) return st;
    uint64_t stored_before = w->stored_bytes;
    int code = 0;
    for (size_t i = 0; i < count && !code; i++) code = put_block(w, txn, &blocks[i]);
    st = end(w, txn, code, err);
    return st == STATUS_OK ? file_pace(w->file, w->stored_bytes - stored_before, err) : st;
}

static int put_manifest(struct checkpoint_writer *w, MDB_txn *txn, struct slice manifest) {
    MDB_val key = environment_value(SLICE(MANIFEST_TABLE)), value = environment_value(manifest);
    MDB_dbi table;
    int code = mdb_dbi_open(txn, BLOCK_TABLE, MDB_CREATE, &table);
    if (!code) code = mdb_dbi_open(txn, CHUNK_TABLE, MDB_CREATE, &table);
    if (!code) code = mdb_dbi_open(txn, MANIFEST_TABLE, MDB_CREATE, &table);
    if (!code) code = mdb_put(txn, table, &key, &value, 0);
    return code ? code : append_piece(w, txn, MANIFEST_TABLE, SLICE(SECTIONS_KEY), &w->sections, 0);
}

static enum status complete_environment(struct checkpoint_writer *w, struct error *err) {
    struct buffer manifest = {0};
    manifest_encode(&w->manifest, &manifest);
    MDB_txn *txn = NULL;
    enum status st = begin(w, 2, manifest.size + w->sections.bytes.size, &txn, err);
    if (st == STATUS_OK) st = end(w, txn, put_manifest(w, txn, buffer_slice(&manifest)), err);
    buffer_free(&manifest);
    close_environment(w);
    return st;
}

enum status checkpoint_writer_seal(struct checkpoint_writer *w, uint64_t *size_bytes,
                                   struct error *err) {
    enum status st = complete_environment(w, err);
    /* The trailer sums what is read back, and the pieces' own checksums, taken from memory, then
     * show that to be what was meant. */
    if (st == STATUS_OK) st = trailer_append(w->file, &w->manifest.label, err);
    if (st == STATUS_OK) st = checkpoint_verify_pieces(w->file, w->block_count, err);
    if (st == STATUS_OK) st = file_sync(w->file, err);
    if (st == STATUS_OK) st = file_size(w->file, size_bytes, err);
    return st == STATUS_DAMAGED ? STATUS_IO : st; /* No data that anyone relies on is damaged. */
}

enum status checkpoint_writer_publish(struct checkpoint_writer *w, struct error *err) {
    enum status st = file_rename(w->fs, w->file, checkpoint_name(w->manifest.label.lsn).text, err);
    w->keeps_file = st == STATUS_OK;
    return st;
}
