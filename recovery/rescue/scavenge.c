#include "recovery/rescue/scavenge.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/keyspace/loader.h"
#include "engine/sections.h"

/* Moves `*rest` to the next `marker`. */
static bool seek(struct slice *rest, struct slice marker) {
    const uint8_t *found =
        rest->size ? memmem(rest->data, rest->size, marker.data, marker.size) : NULL;
    if (found) *rest = slice_after(*rest, (size_t)(found - rest->data));
    return found != NULL;
}

static bool is_label_of(struct slice bytes, uint64_t lsn, struct checkpoint_label *label) {
    struct cursor in = cursor_over(bytes);
    struct error ignored;
    return checkpoint_label_decode(&in, label, &ignored) == STATUS_OK && label->lsn == lsn;
}

enum status scavenge_label(struct slice bytes, uint64_t lsn, struct checkpoint_label *label,
                           struct error *err) {
    size_t trailer_at = bytes.size - MIN(bytes.size, CHECKPOINT_TRAILER_SIZE);
    if (is_label_of(slice_after(bytes, trailer_at), lsn, label)) return STATUS_OK;
    for (; seek(&bytes, CHECKPOINT_MAGIC); bytes = slice_after(bytes, 1))
        if (is_label_of(bytes, lsn, label)) return STATUS_OK;
    return error_set(err, STATUS_DAMAGED, "both copies of its label are lost");
}

struct found_piece {
    struct piece piece;
    bool intact;
};

struct scavenging {
    const struct checkpoint_label *label;
    struct buffer blocks, chunks; /* of struct found_piece, by serial, without repeats */
    struct buffer block, chunk, kept_records;
    uint64_t expanded_bytes; /* of the intact chunks */
};

static int compare_pieces(const void *a, const void *b) {
    const struct found_piece *x = a, *y = b;
    if (x->piece.serial != y->piece.serial) return x->piece.serial < y->piece.serial ? -1 : 1;
    return y->intact - x->intact;
}

/* LMDB leaves old copies of pages behind, so a small piece can be there twice. */
static void sort_without_repeats(struct buffer *list) {
    struct found_piece *pieces = ARRAY_ITEMS(list, struct found_piece);
    size_t count = ARRAY_COUNT(list, struct found_piece), kept = 0;
    if (count) qsort(pieces, count, sizeof *pieces, compare_pieces);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || pieces[kept - 1].piece.serial != pieces[i].piece.serial)
            pieces[kept++] = pieces[i];
    list->size = kept * sizeof *pieces;
}

static void find_pieces(struct scavenging *s, struct slice rest) {
    uint64_t salt = checkpoint_salt(s->label);
    while (seek(&rest, PIECE_MARKER)) {
        struct found_piece found = {0};
        if (piece_decode(rest, salt, &found.piece) && found.piece.value_id != SECTIONS_VALUE_ID) {
            found.intact = piece_is_intact(&found.piece, salt);
            *ARRAY_PUSH(found.piece.value_id ? &s->chunks : &s->blocks, struct found_piece) = found;
        }
        if (found.intact && found.piece.value_id)
            s->expanded_bytes += MAX(found.piece.stored.size, found.piece.expanded_size);
        rest = slice_after(rest, found.intact ? PIECE_HEADER_SIZE + found.piece.stored.size : 1);
    }
    sort_without_repeats(&s->blocks);
    sort_without_repeats(&s->chunks);
}

static size_t first_chunk_of(const struct scavenging *s, uint64_t value_id) {
    const struct found_piece *chunks = ARRAY_ITEMS(&s->chunks, struct found_piece);
    size_t low = 0;
    for (size_t high = ARRAY_COUNT(&s->chunks, struct found_piece); low < high;) {
        size_t middle = (low + high) / 2;
        if (chunks[middle].piece.value_id < value_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Nothing says how many chunks a value has, so its end shows only by what comes after it. */
static bool has_all_chunks(const struct scavenging *s, uint64_t value_id) {
    const struct found_piece *chunks = ARRAY_ITEMS(&s->chunks, struct found_piece);
    size_t count = ARRAY_COUNT(&s->chunks, struct found_piece);
    size_t first = first_chunk_of(s, value_id), end = first;
    for (; end < count && chunks[end].piece.value_id == value_id; end++)
        if (!chunks[end].intact || chunks[end].piece.number != end - first) return false;
    if (end == first) return false;
    uint64_t next_serial = end < count ? chunks[end].piece.serial : s->label->chunk_count;
    uint64_t next_number = end < count ? chunks[end].piece.number : 0;
    return next_serial - next_number == (uint64_t)chunks[end - 1].piece.serial + 1;
}

static enum status fetch_chunk(void *context, uint64_t value_id, uint32_t number,
                               struct slice *chunk, struct error *err) {
    struct scavenging *s = context;
    const struct found_piece *chunks = ARRAY_ITEMS(&s->chunks, struct found_piece);
    size_t index = first_chunk_of(s, value_id) + number;
    if (index >= ARRAY_COUNT(&s->chunks, struct found_piece) ||
        chunks[index].piece.value_id != value_id)
        return STATUS_NOT_FOUND;
    if (piece_expand(&chunks[index].piece, &s->chunk, chunk)) return STATUS_OK;
    return error_set(err, STATUS_DAMAGED, "a chunk is malformed");
}

static enum status load_block(struct scavenging *s, const struct piece *block,
                              struct loader *loader, struct key_set *lost, struct error *err) {
    struct slice records;
    if (!piece_expand(block, &s->block, &records)) return STATUS_OK;
    s->kept_records.size = 0;
    struct block_record record;
    for (struct cursor in = cursor_over(records); block_next(&in, &record);) {
        if (record.value_id == 0 || has_all_chunks(s, record.value_id))
            block_append(&s->kept_records, &record);
        else
            key_set_add(lost, (struct db_key){block->number, record.key});
    }
    return loader_add_block(loader, block->number, 0, TABLE_END, buffer_slice(&s->kept_records),
                            err);
}

/* The blocks of one database follow each other. Its size is only guessed, from its share of them.
 */
static enum status reserve_databases(const struct scavenging *s, struct engine *engine,
                                     uint64_t file_bytes, struct error *err) {
    const struct found_piece *blocks = ARRAY_ITEMS(&s->blocks, struct found_piece);
    size_t count = ARRAY_COUNT(&s->blocks, struct found_piece);
    uint64_t key_count = MIN(s->label->key_count, file_bytes * LZ4_MOST_EXPANSION / 2);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t db = blocks[first].piece.number;
        while (end < count && blocks[end].piece.number == db) end++;
        if (end < count && blocks[end].piece.number < db)
            return error_set(err, STATUS_DAMAGED, "its blocks are out of order");
        if (db >= engine->settings.databases)
            return error_set(
                err, STATUS_INVALID,
                "it has keys in database %" PRIu32 ", so 'databases' must be above that", db);
        loader_reserve(engine, db, key_count / count * (end - first) + 1, 0);
    }
    return STATUS_OK;
}

enum status scavenge_keys(struct slice bytes, const struct checkpoint_label *label,
                          struct engine *engine, struct key_set *lost, struct error *err) {
    struct scavenging s = {.label = label};
    find_pieces(&s, bytes);
    enum status st = reserve_databases(&s, engine, bytes.size, err);
    struct loader *loader =
        loader_new(engine, (struct chunk_source){&s, fetch_chunk, s.expanded_bytes});
    const struct found_piece *blocks = ARRAY_ITEMS(&s.blocks, struct found_piece);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&s.blocks, struct found_piece); i++)
        if (blocks[i].intact) st = load_block(&s, &blocks[i].piece, loader, lost, err);
    loader_finish(loader);
    effects_set_lsn(&engine->effects, label->lsn);
    buffer_free(&s.blocks);
    buffer_free(&s.chunks);
    buffer_free(&s.block);
    buffer_free(&s.chunk);
    buffer_free(&s.kept_records);
    return st;
}

static bool find_sections(struct slice rest, uint64_t salt, struct piece *piece) {
    for (; seek(&rest, PIECE_MARKER); rest = slice_after(rest, 1))
        if (piece_decode(rest, salt, piece) && piece->value_id == SECTIONS_VALUE_ID &&
            piece_is_intact(piece, salt))
            return true;
    return false;
}

bool scavenge_sections(struct slice bytes, const struct checkpoint_label *label,
                       struct engine *engine) {
    if (!checkpoint_has_sections(label)) return true;
    struct piece piece;
    struct buffer scratch = {0};
    struct slice sections;
    struct error ignored;
    bool loaded = find_sections(bytes, checkpoint_salt(label), &piece) &&
                  piece_expand(&piece, &scratch, &sections) &&
                  sections_load(engine, sections, &ignored) == STATUS_OK;
    buffer_free(&scratch);
    return loaded;
}
