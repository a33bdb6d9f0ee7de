#include "recovery/rescue/taint.h"

#include <stdlib.h>

#include "engine/call/registry.h"
#include "engine/keyspace/db.h"

#define SCANNED_BYTES (64 * MIB) /* of one gap, at most */

void taint_init(struct taint *taint, const struct engine *engine) {
    *taint = (struct taint){.engine = engine};
    key_set_init(&taint->sure, &engine->secret);
    key_set_init(&taint->named, &engine->secret);
}

void taint_free(struct taint *taint) {
    if (!taint->engine) return;
    key_set_clear(&taint->sure);
    key_set_clear(&taint->named);
    footprint_free(&taint->footprint);
}

/* Returns how many keys the record has, which key_at then gives: none if it fits no command. */
static size_t find_keys(struct taint *taint, const struct record *record) {
    const struct command *command = registry_by_opcode(taint->engine->registry, record->opcode);
    footprint_of(&taint->footprint, command, record->db, record->argv, record->argc);
    return taint->footprint.keys.command ? taint->footprint.count : 0;
}

static struct db_key key_at(const struct taint *taint, size_t i) {
    return (struct db_key){taint->footprint.touches[i].db, taint->footprint.touches[i].key};
}

static void scan_payload(struct taint *taint, struct slice payload, uint64_t first_lsn,
                         uint64_t last_lsn) {
    struct record_reader reader = {0};
    record_reader_start(&reader, payload, first_lsn);
    for (const struct record *r; (r = record_reader_next(&reader)) && r->lsn <= last_lsn;)
        for (size_t i = 0, count = find_keys(taint, r); i < count; i++)
            key_set_add(&taint->named, key_at(taint, i));
    record_reader_free(&reader);
}

/* Follows frame headers while they are sound. After a bad header, the remaining bytes are scanned
 * as they are. */
static void scan_frames(struct taint *taint, struct slice rest, uint64_t salt,
                        const struct log_gap *gap) {
    struct buffer expanded = {0};
    struct aof_frame frame;
    uint64_t offset = gap->offset, lsn = gap->first_lsn;
    while (lsn <= gap->last_lsn && rest.size > AOF_FRAME_HEADER_SIZE) {
        bool has_header = !aof_frame_decode_header(slice_prefix(rest, AOF_FRAME_HEADER_SIZE), salt,
                                                   offset, &frame);
        rest = slice_after(rest, AOF_FRAME_HEADER_SIZE);
        struct slice stored = has_header ? slice_prefix(rest, frame.stored_size) : rest;
        if (!has_header || frame.expanded_size == 0)
            scan_payload(taint, stored, lsn, gap->last_lsn);
        else if (aof_unpack(stored, frame.expanded_size, &expanded))
            scan_payload(taint, buffer_slice(&expanded), lsn, gap->last_lsn);
        if (!has_header) break;
        rest = slice_after(rest, stored.size);
        offset = aof_frame_end(&frame);
        lsn += frame.lsn_count;
    }
    buffer_free(&expanded);
}

/* These are only hints, so what cannot be read is simply not named. */
static void scan(struct taint *taint, struct fs *fs, const struct log_gap *gap) {
    struct file *file;
    struct aof_segment_header header;
    struct buffer bytes = {0};
    uint64_t size = 0;
    struct error ignored;
    enum status st = fs_open(fs, gap->file.text, FILE_READ, &file, &ignored);
    if (st == STATUS_OK) st = aof_segment_read_header(file, &header, &ignored);
    if (st == STATUS_OK) st = file_size(file, &size, &ignored);
    size = MIN(size - MIN(size, gap->offset), SCANNED_BYTES);
    if (st == STATUS_OK)
        st =
            file_read(file, gap->offset, buffer_reserve(&bytes, size), size, &bytes.size, &ignored);
    if (st == STATUS_OK) scan_frames(taint, buffer_slice(&bytes), header.salt, gap);
    buffer_free(&bytes);
    file_close(file);
}

void taint_note_loss(struct taint *taint, struct fs *fs, const struct log_gap *gap) {
    taint->active = true;
    key_set_clear(&taint->sure);
    if (gap) scan(taint, fs, gap);
}

/* Whether the outcome of the record at hand is the same whatever its keys held before. */
static bool overwrites(const struct taint *taint, size_t count) {
    const struct key_list *keys = &taint->footprint.keys;
    if (taint->footprint.scope == SCOPE_MOVE) return false;
    for (size_t i = 0; i < count; i++)
        if (!(key_list_access(keys, i) & KEY_BLIND)) return false;
    return true;
}

/* A command with several keys may carry what is wrong with one of them into the others. */
static void note_edit(struct taint *taint, size_t count) {
    bool all_sure = true, any_named = false;
    for (size_t i = 0; i < count; i++) {
        all_sure &= key_set_has(&taint->sure, key_at(taint, i));
        any_named |= key_set_has(&taint->named, key_at(taint, i));
    }
    for (size_t i = 0; i < count && !all_sure; i++) {
        key_set_remove(&taint->sure, key_at(taint, i));
        if (any_named) key_set_add(&taint->named, key_at(taint, i));
    }
}

static void swap_named(struct taint *taint, const uint32_t dbs[2]) {
    struct key_set before = taint->named;
    struct buffer list = {0};
    key_set_list(&before, &list);
    key_set_init(&taint->named, &taint->engine->secret);
    for (size_t i = 0; i < ARRAY_COUNT(&list, struct db_key); i++) {
        struct db_key key = ARRAY_ITEMS(&list, struct db_key)[i];
        if (key.db == dbs[0] || key.db == dbs[1]) key.db = dbs[key.db == dbs[0]];
        key_set_add(&taint->named, key);
    }
    buffer_free(&list);
    key_set_clear(&before);
}

void taint_note_record(struct taint *taint, const struct record *record) {
    if (!taint->active) return;
    enum opcode op = record->opcode;
    if (op == OP_FLUSHALL) {
        taint->active = false;
        key_set_clear(&taint->named);
    }
    /* The sure keys may be too many to take through every swap. */
    if (op == OP_FLUSHALL || op == OP_SWAPDB) key_set_clear(&taint->sure);
    size_t count = find_keys(taint, record);
    if (op == OP_SWAPDB) swap_named(taint, taint->footprint.dbs);
    if (!overwrites(taint, count)) {
        note_edit(taint, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        key_set_add(&taint->sure, key_at(taint, i));
        key_set_remove(&taint->named, key_at(taint, i));
    }
}

static void sort_keys(struct buffer *keys) {
    if (keys->size)
        qsort(keys->data, ARRAY_COUNT(keys, struct db_key), sizeof(struct db_key), db_key_compare);
}

void taint_list_named(const struct taint *taint, struct buffer *keys) {
    key_set_list(&taint->named, keys);
    sort_keys(keys);
}

void taint_list_unsure(struct taint *taint, struct buffer *keys) {
    for (uint32_t db = 0; taint->active && db < taint->engine->settings.databases; db++) {
        struct table_iterator it = {0};
        for (const struct entry *e; (e = table_next(&taint->engine->dbs[db]->entries, &it));) {
            struct db_key key = {db, entry_key(e)};
            if (!key_set_has(&taint->sure, key)) *ARRAY_PUSH(keys, struct db_key) = key;
        }
    }
    sort_keys(keys);
}
