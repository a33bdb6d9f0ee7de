#include "recovery/checkpoint/reader.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "recovery/checkpoint/environment.h"
#include "recovery/checkpoint/trailer.h"

static size_t entry_count(const struct buffer *entries) {
    return ARRAY_COUNT(entries, struct checkpoint_entry);
}

static const struct checkpoint_entry *entry_at(const struct buffer *entries, size_t index) {
    return &ARRAY_ITEMS(entries, struct checkpoint_entry)[index];
}

/* Touches LMDB's leaf pages only, not the pages of big values. */
static int list_table(MDB_txn *txn, const char *name, struct buffer *entries) {
    MDB_dbi table;
    MDB_cursor *cursor;
    int code = mdb_dbi_open(txn, name, 0, &table);
    if (!code) code = mdb_cursor_open(txn, table, &cursor);
    if (code) return code;
    MDB_val key, value;
    while (!(code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) &&
           key.mv_size == PIECE_KEY_SIZE)
        *ARRAY_PUSH(entries, struct checkpoint_entry) =
            (struct checkpoint_entry){.key = key.mv_data, .piece = environment_slice(value)};
    mdb_cursor_close(cursor);
    return code == MDB_NOTFOUND ? 0 : code ? code : MDB_BAD_VALSIZE;
}

static enum status read_sections(struct checkpoint *c, MDB_dbi table, struct error *err) {
    MDB_val key = environment_value(SLICE(SECTIONS_KEY)), value;
    uint64_t salt = checkpoint_salt(&c->manifest.label);
    struct piece piece;
    struct slice bytes;
    if (mdb_get(c->txn, table, &key, &value) != 0 ||
        !piece_decode(environment_slice(value), salt, &piece) || !piece_is_intact(&piece, salt) ||
        !piece_expand(&piece, &c->sections, &bytes))
        return error_set(err, STATUS_DAMAGED, "its sections are missing or damaged");
    if (piece.expanded_size == 0) buffer_append(&c->sections, bytes);
    return STATUS_OK;
}

static enum status open_environment(struct checkpoint *c, struct error *err) {
    enum status st = file_size(c->file, &c->size_bytes, err);
    if (st != STATUS_OK) return st;
    MDB_dbi table;
    MDB_val key = environment_value(SLICE(MANIFEST_TABLE)), manifest = {0};
    int code = environment_open(c->file, MDB_RDONLY, &c->env);
    if (!code) code = mdb_txn_begin(c->env, NULL, MDB_RDONLY, &c->txn);
    if (!code) code = list_table(c->txn, BLOCK_TABLE, &c->blocks);
    if (!code) code = list_table(c->txn, CHUNK_TABLE, &c->chunks);
    if (!code) code = mdb_dbi_open(c->txn, MANIFEST_TABLE, 0, &table);
    if (!code) code = mdb_get(c->txn, table, &key, &manifest);
    if (code) return environment_status(code, c->file, err);
    st = manifest_decode(environment_slice(manifest), c->size_bytes, &c->manifest, err);
    if (st == STATUS_OK && checkpoint_has_sections(&c->manifest.label))
        st = read_sections(c, table, err);
    return error_wrap(err, st, "%s", file_name(c->file));
}

static void close_environment(struct checkpoint *c) {
    if (c->txn) mdb_txn_abort(c->txn);
    if (c->env) mdb_env_close(c->env);
    buffer_free(&c->manifest.databases);
    buffer_free(&c->blocks);
    buffer_free(&c->chunks);
    buffer_free(&c->sections);
}

enum status checkpoint_open(struct fs *fs, const char *name, const struct parallel *parallel,
                            struct checkpoint **out, struct error *err) {
    struct checkpoint *c = mem_zalloc(sizeof *c);
    struct checkpoint_label label;
    uint64_t named_lsn;
    enum status st = fs_open(fs, name, FILE_READ, &c->file, err);
    if (st == STATUS_OK) st = trailer_verify(c->file, parallel, &label, err);
    if (st == STATUS_OK) st = open_environment(c, err);
    if (st == STATUS_OK && checkpoint_parse_name(name, &named_lsn) &&
        named_lsn != c->manifest.label.lsn)
        st = error_set(err, STATUS_DAMAGED, "%s: it was renamed, and holds LSN %" PRIu64, name,
                       c->manifest.label.lsn);
    if (st != STATUS_OK) checkpoint_close(c);
    *out = st == STATUS_OK ? c : NULL;
    return st;
}

void checkpoint_close(struct checkpoint *c) {
    if (!c) return;
    close_environment(c);
    file_close(c->file);
    mem_free(c);
}

/* Unmaps the pages from `from` to `to`, which would otherwise count as this process's memory. */
static void release_pages(const uint8_t *from, const uint8_t *to) {
    from -= (uintptr_t)from % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((void *)from, (size_t)(to - from), MADV_DONTNEED);
}

void checkpoint_release_pages(const struct checkpoint *c) {
    const struct buffer *tables[] = {&c->blocks, &c->chunks};
    const uint8_t *low = NULL, *high = NULL;
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (size_t i = 0; i < entry_count(tables[t]); i++) {
            struct slice bytes = entry_at(tables[t], i)->piece;
            low = low ? MIN(low, bytes.data) : bytes.data;
            high = high ? MAX(high, bytes.data + bytes.size) : bytes.data + bytes.size;
        }
    }
    if (low) release_pages(low, high);
}

/* Before reading `piece`: widens `mapped` to cover it, or if that would be much, releases the pages
 * of `mapped` and starts afresh. */
static void move_window(struct slice *mapped, struct slice piece) {
    if (mapped->size > 0) {
        const uint8_t *low = MIN(mapped->data, piece.data);
        const uint8_t *high = MAX(mapped->data + mapped->size, piece.data + piece.size);
        if ((size_t)(high - low) <= 2 * MIB)
            piece = slice_make(low, (size_t)(high - low));
        else
            release_pages(mapped->data, mapped->data + mapped->size);
    }
    *mapped = piece;
}

static uint64_t count_intact(const struct buffer *entries, uint64_t salt) {
    uint64_t intact = 0;
    struct slice mapped = {0};
    for (size_t i = 0; i < entry_count(entries); i++) {
        struct slice bytes = entry_at(entries, i)->piece;
        struct piece piece;
        move_window(&mapped, bytes);
        intact += piece_decode(bytes, salt, &piece) && piece_is_intact(&piece, salt);
    }
    return intact;
}

enum status checkpoint_verify_pieces(struct file *file, uint64_t block_count, struct error *err) {
    struct checkpoint c = {.file = file};
    enum status st = open_environment(&c, err);
    uint64_t salt = checkpoint_salt(&c.manifest.label);
    if (st == STATUS_OK && (count_intact(&c.blocks, salt) != block_count ||
                            count_intact(&c.chunks, salt) != c.manifest.label.chunk_count))
        st = error_set(err, STATUS_DAMAGED, "%s does not read back as it was written",
                       file_name(file));
    close_environment(&c);
    return st;
}

void checkpoint_view_free(struct checkpoint_view *v) {
    buffer_free(&v->block);
    buffer_free(&v->chunk);
}

static enum status expand(struct checkpoint_view *v, const struct checkpoint_entry *entry,
                          struct buffer *scratch, struct slice *bytes, struct error *err) {
    struct piece piece;
    move_window(&v->mapped, entry->piece);
    if (piece_decode(entry->piece, checkpoint_salt(&v->checkpoint->manifest.label), &piece) &&
        piece_expand(&piece, scratch, bytes))
        return STATUS_OK;
    return error_set(err, STATUS_DAMAGED, "a block is malformed");
}

/* Two numbers that a key holds, as one that orders the entries. */
typedef unsigned __int128 rank;

static rank make_rank(uint64_t major, uint64_t minor) {
    return (rank)major << 64 | minor;
}

static rank chunk_rank(const uint8_t *key) {
    return make_rank(load_be(key, 8), load_be(key + 8, 8));
}

static rank block_start_rank(const uint8_t *key) {
    return make_rank(load_be(key, 4), load_be(key + 4, 4));
}

static rank block_end_rank(const uint8_t *key) {
    return make_rank(load_be(key, 4), load_be(key + 8, 4));
}

static size_t first_at_least(const struct buffer *entries, rank (*rank_of)(const uint8_t *key),
                             rank wanted) {
    size_t low = 0, high = entry_count(entries);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (rank_of(entry_at(entries, middle)->key) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static enum status fetch_chunk(void *context, uint64_t value_id, uint32_t number,
                               struct slice *chunk, struct error *err) {
    struct checkpoint_view *v = context;
    const struct buffer *chunks = &v->checkpoint->chunks;
    rank wanted = make_rank(value_id, number);
    size_t index = first_at_least(chunks, chunk_rank, wanted);
    if (index == entry_count(chunks) || chunk_rank(entry_at(chunks, index)->key) != wanted)
        return STATUS_NOT_FOUND;
    return expand(v, entry_at(chunks, index), &v->chunk, chunk, err);
}

struct chunk_source checkpoint_view_chunks(struct checkpoint_view *v) {
    return (struct chunk_source){.context = v,
                                 .fetch = fetch_chunk,
                                 .size_hint = v->checkpoint->manifest.largest_value_bytes};
}

struct block_range checkpoint_find_blocks(const struct checkpoint *c, uint32_t db, uint64_t from,
                                          uint64_t to) {
    return (struct block_range){
        .next = first_at_least(&c->blocks, block_end_rank, make_rank(db, from)),
        .end = first_at_least(&c->blocks, block_start_rank, make_rank(db, to))};
}

enum status checkpoint_read_block(struct checkpoint_view *v, size_t index, struct slice *records,
                                  struct error *err) {
    return expand(v, entry_at(&v->checkpoint->blocks, index), &v->block, records, err);
}

enum status checkpoint_find_key(struct checkpoint_view *v, uint32_t db, struct slice key,
                                struct block_record *record, struct error *err) {
    uint64_t position = table_position(hash_keyed(&v->checkpoint->manifest.secret, key));
    struct block_range range = checkpoint_find_blocks(v->checkpoint, db, position, position + 1);
    for (; range.next < range.end; range.next++) {
        struct slice records;
        enum status st = checkpoint_read_block(v, range.next, &records, err);
        if (st != STATUS_OK) return st;
        struct cursor in = cursor_over(records);
        while (block_next(&in, record))
            if (slice_equal(record->key, key)) return STATUS_OK;
        if (in.failed) return error_set(err, STATUS_DAMAGED, "a block's records are malformed");
    }
    return error_set(err, STATUS_NOT_FOUND, "no such key");
}
