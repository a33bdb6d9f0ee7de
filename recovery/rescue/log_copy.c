#include "recovery/rescue/log_copy.h"

#include <inttypes.h>

#include "aof/scanner.h"

#define DRAFT_NAME "log.tmp"
#define WRITE_BYTES MIB

static struct fs_name segment_name(const struct log_copy *c) {
    return aof_segment_name(c->header.first_lsn);
}

/* Follows sound frames from `offset`, and leaves the last of them in `last`. */
static enum status scan(struct aof_scanner *scanner, uint64_t offset, struct aof_frame *last,
                        struct error *err) {
    for (;; offset = aof_frame_end(last)) {
        struct aof_frame frame;
        const char *cause;
        enum status st = aof_scanner_read(scanner, offset, &frame, &cause, err);
        if (st != STATUS_OK || cause) return st;
        *last = frame;
        last->payload = (struct slice){0};
    }
}

enum status log_copy_find_end(struct log_copy *c, struct error *err) {
    struct buffer segments = {0};
    struct aof_scanner scanner = {0};
    enum status st = aof_segment_list(c->to, &segments, err);
    for (size_t i = ARRAY_COUNT(&segments, uint64_t); st == STATUS_OK && i-- > 0;) {
        struct fs_name name = aof_segment_name(ARRAY_ITEMS(&segments, uint64_t)[i]);
        st = aof_scanner_open(&scanner, c->to, name.text, err);
        if (st == STATUS_OK) st = scan(&scanner, AOF_SEGMENT_HEADER_SIZE, &c->last, err);
        if (!c->last.lsn_count) continue;
        c->header = scanner.header;
        c->written_size = c->synced_size = aof_frame_end(&c->last);
        break;
    }
    aof_scanner_close(&scanner);
    buffer_free(&segments);
    return st;
}

static enum status write_head(struct log_copy *c, struct error *err) {
    struct aof_head head = {c->folder, c->header.first_lsn, c->header.salt, c->synced_lsn};
    return aof_head_write(&c->head, &head, err);
}

/* The slot that vouches for more counts, so going back takes both. */
static enum status lower_head(struct log_copy *c, struct error *err) {
    enum status st = write_head(c, err);
    return st == STATUS_OK ? write_head(c, err) : st;
}

/* A server that was tried on the copy leaves an empty segment, and a killed run a torn tail. */
enum status log_copy_resume(struct log_copy *c, struct error *err) {
    struct buffer segments = {0};
    fs_discard(c->to, DRAFT_NAME);
    enum status st = aof_head_open(&c->head, c->to, c->folder, err);
    if (st == STATUS_OK && c->last.lsn_count) {
        st = fs_open(c->to, segment_name(c).text, FILE_UPDATE, &c->file, err);
        if (st == STATUS_OK) st = file_truncate(c->file, c->written_size, err);
        if (st == STATUS_OK) st = file_sync(c->file, err);
        c->synced_lsn = aof_frame_last_lsn(&c->last);
    }
    if (st == STATUS_OK) st = fs_sync(c->to, err);
    if (st == STATUS_OK) st = lower_head(c, err);
    if (st == STATUS_OK) st = aof_segment_list(c->to, &segments, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&segments, uint64_t); i++) {
        uint64_t first_lsn = ARRAY_ITEMS(&segments, uint64_t)[i];
        if (first_lsn > c->header.first_lsn)
            st = fs_remove(c->to, aof_segment_name(first_lsn).text, err);
    }
    buffer_free(&segments);
    return st == STATUS_OK ? fs_sync(c->to, err) : st;
}

/* The source is synced first. Otherwise a power cut there could take writes back that the copy has,
 * and the two would part. A source that cannot be synced is read-only, or about to stop. */
static enum status write_pending(struct log_copy *c, struct error *err) {
    if (c->pending.size == 0) return STATUS_OK;
    if (c->written_size == c->synced_size && file_sync(c->source, err) == STATUS_OK && c->is_draft)
        (void)(fs_sync(c->from, err) == STATUS_OK);
    enum status st = file_write(c->file, c->written_size, buffer_slice(&c->pending), err);
    if (st == STATUS_OK) st = file_pace(c->file, c->pending.size, err);
    c->written_size += c->pending.size;
    c->copied_bytes += c->pending.size;
    buffer_reset(&c->pending, 2 * WRITE_BYTES);
    return st;
}

static enum status read_back(const struct log_copy *c, struct error *err) {
    struct aof_scanner scanner = {0};
    struct aof_frame last = {0};
    enum status st = aof_scanner_open(&scanner, c->to, file_name(c->file), err);
    if (st == STATUS_OK)
        st = scan(&scanner, MAX(c->synced_size, AOF_SEGMENT_HEADER_SIZE), &last, err);
    if (st == STATUS_OK && (!scanner.header_is_sound || aof_frame_end(&last) != c->written_size))
        st = error_set(err, STATUS_IO, "%s does not read back as it was written",
                       segment_name(c).text);
    aof_scanner_close(&scanner);
    return st;
}

enum status log_copy_sync(struct log_copy *c, struct error *err) {
    enum status st = write_pending(c, err);
    if (st != STATUS_OK || c->written_size == c->synced_size) return st;
    st = file_sync(c->file, err);
    if (st == STATUS_OK) st = read_back(c, err);
    if (st == STATUS_OK && c->is_draft) st = file_rename(c->to, c->file, segment_name(c).text, err);
    if (st == STATUS_OK && c->is_draft) st = fs_sync(c->to, err);
    if (st != STATUS_OK) return st;
    c->is_draft = false;
    c->synced_size = c->written_size;
    c->synced_lsn = aof_frame_last_lsn(&c->last);
    return write_head(c, err);
}

static void close_segment(struct log_copy *c) {
    file_close(c->source);
    file_close(c->file);
    c->source = c->file = NULL;
    c->header = (struct aof_segment_header){0};
    c->written_size = c->synced_size = 0;
}

enum status log_copy_leave_segment(struct log_copy *c, struct error *err) {
    close_segment(c);
    return lower_head(c, err);
}

static enum status append_source_bytes(struct log_copy *c, uint64_t offset, size_t size,
                                       struct error *err) {
    size_t got = 0;
    enum status st =
        file_read(c->source, offset, buffer_reserve(&c->pending, size), size, &got, err);
    c->pending.size += got;
    return st;
}

/* The header is copied as it is, since the frames are in its version of the format. */
static enum status begin_segment(struct log_copy *c, const char *name, struct error *err) {
    enum status st = log_copy_sync(c, err);
    if (st != STATUS_OK) return st;
    close_segment(c);
    c->is_draft = true;
    st = fs_open(c->from, name, FILE_READ, &c->source, err);
    if (st == STATUS_OK) st = aof_segment_read_header(c->source, &c->header, err);
    if (st == STATUS_OK) st = fs_open(c->to, DRAFT_NAME, FILE_CREATE, &c->file, err);
    return st == STATUS_OK ? append_source_bytes(c, 0, AOF_SEGMENT_HEADER_SIZE, err) : st;
}

enum status log_copy_add(struct log_copy *c, const char *segment, const struct aof_frame *frame,
                         struct error *err) {
    enum status st = STATUS_OK;
    if (frame->offset == AOF_SEGMENT_HEADER_SIZE)
        st = begin_segment(c, segment, err);
    else if (frame->offset != c->written_size + c->pending.size)
        st = error_set(err, STATUS_DAMAGED, "%s: byte %" PRIu64 " does not continue the copy",
                       segment, frame->offset);
    else if (!c->source)
        st = fs_open(c->from, segment, FILE_READ, &c->source, err);
    if (st != STATUS_OK) return st;

    c->last = *frame;
    c->last.payload = (struct slice){0};
    if (!c->is_draft) c->last.synced_lsn = MIN(frame->synced_lsn, c->synced_lsn);
    aof_frame_encode_header(&c->last, c->header.salt,
                            buffer_reserve(&c->pending, AOF_FRAME_HEADER_SIZE));
    c->pending.size += AOF_FRAME_HEADER_SIZE;
    if (frame->expanded_size)
        st = append_source_bytes(c, frame->offset + AOF_FRAME_HEADER_SIZE, frame->stored_size, err);
    else
        buffer_append(&c->pending, frame->payload);
    return st == STATUS_OK && c->pending.size >= WRITE_BYTES ? write_pending(c, err) : st;
}

void log_copy_close(struct log_copy *c) {
    close_segment(c);
    if (c->is_draft) fs_discard(c->to, DRAFT_NAME);
    file_close(c->head.file);
    buffer_free(&c->pending);
}
