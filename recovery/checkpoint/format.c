#include "recovery/checkpoint/format.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/integer.h"

#define NAME_PREFIX "checkpoint-"

struct fs_name checkpoint_name(uint64_t lsn) {
    struct fs_name name;
    snprintf(name.text, sizeof name.text, NAME_PREFIX "%020" PRIu64 ".mdb", lsn);
    return name;
}

bool checkpoint_parse_name(const char *name, uint64_t *lsn) {
    struct cursor in = cursor_over(slice_of(name));
    cursor_take(&in, strlen(NAME_PREFIX));
    return parse_uint64(cursor_take(&in, INTEGER_TEXT_SIZE), lsn) && *lsn < AOF_LSN_LIMIT &&
           strcmp(name, checkpoint_name(*lsn).text) == 0;
}

void checkpoint_label_encode(const struct checkpoint_label *label, struct buffer *out) {
    size_t start = out->size;
    buffer_append(out, CHECKPOINT_MAGIC);
    buffer_append_le(out, label->version, 4);
    buffer_append(out, slice_make(label->folder.bytes, sizeof label->folder.bytes));
    buffer_append_le(out, label->lsn, 8);
    buffer_append_le(out, label->key_count, 8);
    buffer_append_le(out, label->chunk_count, 8);
    buffer_append_le(out, hash_checksum(0, slice_after(buffer_slice(out), start)), 8);
}

enum status checkpoint_label_decode(struct cursor *in, struct checkpoint_label *label,
                                    struct error *err) {
    struct slice covered = cursor_take(in, CHECKPOINT_LABEL_SIZE - 8);
    uint64_t checksum = cursor_u64(in);
    struct cursor fields = cursor_over(covered);
    if (in->failed || !slice_equal(cursor_take(&fields, 8), CHECKPOINT_MAGIC) ||
        checksum != hash_checksum(0, covered))
        return error_set(err, STATUS_DAMAGED, "the label is missing or damaged");
    label->version = cursor_u32(&fields);
    if (label->version < CHECKPOINT_OLDEST_VERSION || label->version > CHECKPOINT_FORMAT_VERSION)
        return error_set(err, STATUS_INVALID,
                         "it has format version %" PRIu32 ", and this cairn reads only %d to %d",
                         label->version, CHECKPOINT_OLDEST_VERSION, CHECKPOINT_FORMAT_VERSION);
    slice_copy(label->folder.bytes, cursor_take(&fields, sizeof label->folder.bytes));
    label->lsn = cursor_u64(&fields);
    label->key_count = cursor_u64(&fields);
    label->chunk_count = cursor_u64(&fields);
    return STATUS_OK;
}

uint64_t checkpoint_salt(const struct checkpoint_label *label) {
    return hash_checksum(label->lsn, slice_make(label->folder.bytes, sizeof label->folder.bytes));
}

void manifest_encode(const struct manifest *m, struct buffer *out) {
    checkpoint_label_encode(&m->label, out);
    buffer_append_le(out, (uint64_t)m->time_ms, 8);
    buffer_append(out, slice_make(m->secret.bytes, sizeof m->secret.bytes));
    buffer_append_le(out, m->largest_value_bytes, 8);
    const struct manifest_database *dbs = ARRAY_ITEMS(&m->databases, struct manifest_database);
    for (size_t i = 0; i < ARRAY_COUNT(&m->databases, struct manifest_database); i++) {
        buffer_append_le(out, dbs[i].index, 4);
        buffer_append_le(out, dbs[i].key_count, 8);
        buffer_append_le(out, dbs[i].block_bytes, 8);
    }
}

enum status manifest_decode(struct slice bytes, uint64_t file_bytes, struct manifest *m,
                            struct error *err) {
    struct cursor in = cursor_over(bytes);
    enum status st = checkpoint_label_decode(&in, &m->label, err);
    if (st != STATUS_OK) return error_wrap(err, st, "manifest");
    m->time_ms = (int64_t)cursor_u64(&in);
    slice_copy(m->secret.bytes, cursor_take(&in, sizeof m->secret.bytes));
    m->largest_value_bytes = cursor_u64(&in);

    uint64_t room = file_bytes * LZ4_MOST_EXPANSION, least_index = 0;
    if (m->largest_value_bytes > room) cursor_fail(&in);
    while (in.left) {
        struct manifest_database db = {.index = cursor_u32(&in)};
        db.key_count = cursor_u64(&in);
        db.block_bytes = cursor_u64(&in);
        if (db.index < least_index || db.block_bytes > room || db.key_count > db.block_bytes / 2)
            cursor_fail(&in);
        if (in.failed) break;
        *ARRAY_PUSH(&m->databases, struct manifest_database) = db;
        least_index = (uint64_t)db.index + 1;
        room -= db.block_bytes;
    }
    return in.failed ? error_set(err, STATUS_DAMAGED, "the manifest is malformed") : STATUS_OK;
}

void piece_key_encode(const struct snapshot_block *block, uint32_t serial,
                      uint8_t key[PIECE_KEY_SIZE]) {
    if (block->value_id) {
        store_be(key, block->value_id, 8);
        store_be(key + 8, block->chunk_number, 8);
        return;
    }
    store_be(key, block->db, 4);
    store_be(key + 4, block->first_position, 4);
    store_be(key + 8, block->last_position, 4);
    store_be(key + 12, serial, 4);
}

static uint64_t header_checksum(const uint8_t *header, uint64_t salt) {
    return hash_checksum(salt, slice_make(header, PIECE_HEADER_SIZE - 8));
}

struct slice piece_encode(const struct snapshot_block *block, uint32_t serial, uint64_t salt,
                          struct aof_packer *packer, uint8_t header[PIECE_HEADER_SIZE]) {
    struct slice stored = aof_pack(packer, buffer_slice(&block->bytes));
    slice_copy(header, PIECE_MARKER);
    store_le(header + 4, block->value_id, 8);
    store_le(header + 12, block->value_id ? block->chunk_number : block->db, 4);
    store_le(header + 16, serial, 4);
    store_le(header + 20, stored.size, 8);
    store_le(header + 28, stored.size < block->bytes.size ? block->bytes.size : 0, 8);
    store_le(header + 36, hash_checksum(salt, stored), 8);
    store_le(header + 44, header_checksum(header, salt), 8);
    return stored;
}

bool piece_decode(struct slice bytes, uint64_t salt, struct piece *piece) {
    struct cursor in = cursor_over(bytes);
    struct slice marker = cursor_take(&in, PIECE_MARKER.size);
    piece->value_id = cursor_u64(&in);
    piece->number = cursor_u32(&in);
    piece->serial = cursor_u32(&in);
    uint64_t stored_size = cursor_u64(&in);
    piece->expanded_size = cursor_u64(&in);
    piece->checksum = cursor_u64(&in);
    uint64_t checksum = cursor_u64(&in);
    piece->stored = cursor_take(&in, stored_size);
    return !in.failed && slice_equal(marker, PIECE_MARKER) &&
           checksum == header_checksum(bytes.data, salt);
}

bool piece_is_intact(const struct piece *piece, uint64_t salt) {
    return piece->checksum == hash_checksum(salt, piece->stored);
}

bool piece_expand(const struct piece *piece, struct buffer *scratch, struct slice *bytes) {
    *bytes = piece->stored;
    if (piece->expanded_size == 0) return true;
    if (!aof_unpack(piece->stored, piece->expanded_size, scratch)) return false;
    *bytes = buffer_slice(scratch);
    return true;
}
