#include "aof/head.h"

#include "aof/stamp.h"

#define MAGIC SLICE("cairnhed")
#define TEMPORARY_NAME "HEAD.tmp"
enum { SLOT_COUNT = 2, SLOT_SPACING = 4096 };

static void encode_slot(const struct aof_head *head, uint8_t bytes[AOF_STAMP_SIZE]) {
    struct aof_stamp stamp = {head->folder,
                              {head->segment_lsn, head->segment_salt, head->synced_lsn}};
    aof_stamp_encode(&stamp, MAGIC, bytes);
}

static enum status read_slot(struct file *file, unsigned slot, struct aof_head *head,
                             struct error *err) {
    uint8_t bytes[AOF_STAMP_SIZE];
    size_t got;
    enum status st = file_read(file, slot * SLOT_SPACING, bytes, sizeof bytes, &got, err);
    if (st != STATUS_OK) return st;
    struct aof_stamp stamp;
    st = aof_stamp_decode(slice_make(bytes, got), MAGIC, &stamp, err);
    *head = (struct aof_head){.folder = stamp.folder,
                              .segment_lsn = stamp.numbers[0],
                              .segment_salt = stamp.numbers[1],
                              .synced_lsn = stamp.numbers[2]};
    if (st == STATUS_OK && MAX(head->segment_lsn, head->synced_lsn) >= AOF_LSN_LIMIT)
        st = error_set(err, STATUS_DAMAGED, "impossible LSN");
    return error_wrap(err, st, AOF_HEAD_NAME);
}

static enum status read_newest(struct file *file, struct aof_head *head, unsigned *newest_slot,
                               struct error *err) {
    enum status found = STATUS_DAMAGED;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        struct aof_head candidate;
        enum status st = read_slot(file, slot, &candidate, err);
        if (st == STATUS_DAMAGED) continue;
        if (st != STATUS_OK) return st;
        if (found != STATUS_OK || candidate.synced_lsn > head->synced_lsn ||
            candidate.segment_lsn > head->segment_lsn) {
            *head = candidate;
            *newest_slot = slot;
        }
        found = STATUS_OK;
    }
    return found;
}

enum status aof_head_read(struct fs *fs, struct aof_head *head, struct error *err) {
    struct file *file;
    unsigned slot;
    enum status st = fs_open(fs, AOF_HEAD_NAME, FILE_READ, &file, err);
    if (st == STATUS_OK) st = read_newest(file, head, &slot, err);
    file_close(file);
    return st;
}

static enum status create(struct fs *fs, struct folder_id folder, struct file **out,
                          struct error *err) {
    uint8_t bytes[SLOT_COUNT * SLOT_SPACING] = {0};
    for (size_t slot = 0; slot < SLOT_COUNT; slot++)
        encode_slot(&(struct aof_head){.folder = folder}, bytes + slot * SLOT_SPACING);
    enum status st = fs_open(fs, TEMPORARY_NAME, FILE_CREATE, out, err);
    if (st == STATUS_OK) file_prefer_in_place(*out);
    if (st == STATUS_OK) st = file_write(*out, 0, slice_make(bytes, sizeof bytes), err);
    if (st == STATUS_OK) st = file_sync(*out, err);
    if (st == STATUS_OK) st = file_rename(fs, *out, AOF_HEAD_NAME, err);
    if (st != STATUS_OK) fs_discard(fs, TEMPORARY_NAME);
    return st;
}

/* Updating a slot should take no new room. */
static enum status regrow_if_cut(struct file *file, struct error *err) {
    uint8_t zeros[SLOT_COUNT * SLOT_SPACING] = {0};
    uint64_t size;
    enum status st = file_size(file, &size, err);
    if (st != STATUS_OK || size >= sizeof zeros) return st;
    return file_write(file, size, slice_make(zeros, sizeof zeros - size), err);
}

enum status aof_head_open(struct aof_head_file *h, struct fs *fs, struct folder_id folder,
                          struct error *err) {
    struct aof_head head = {.folder = folder};
    struct file *file;
    unsigned newest_slot = 0;
    enum status st = fs_open(fs, AOF_HEAD_NAME, FILE_UPDATE, &file, err);
    if (st == STATUS_OK) st = regrow_if_cut(file, err);
    if (st == STATUS_OK) st = read_newest(file, &head, &newest_slot, err);
    if (st == STATUS_NOT_FOUND || st == STATUS_DAMAGED) {
        file_close(file);
        st = create(fs, folder, &file, err);
    }
    if (st == STATUS_OK)
        *h = (struct aof_head_file){
            .file = file, .newest = head, .next_slot = (newest_slot + 1) % SLOT_COUNT};
    else
        file_close(file);
    return st;
}

enum status aof_head_write(struct aof_head_file *h, const struct aof_head *head,
                           struct error *err) {
    uint8_t bytes[AOF_STAMP_SIZE];
    encode_slot(head, bytes);
    if (file_write(h->file, h->next_slot * SLOT_SPACING, slice_make(bytes, sizeof bytes), err) !=
        STATUS_OK)
        return STATUS_FULL; /* A retry uses this slot, now perhaps torn, and spares the other. */
    h->newest = *head;
    h->next_slot = (h->next_slot + 1) % SLOT_COUNT;
    return file_sync(h->file, err);
}
