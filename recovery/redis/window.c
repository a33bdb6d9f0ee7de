#include "recovery/redis/window.h"

enum { READ_SIZE = 128 * 1024 }; /* so that the bytes are parsed while they are in the cache */

enum status window_extend(struct window *w, size_t least_size, struct error *err) {
    enum status st = file_size(w->file, &w->file_size, err);
    if (st != STATUS_OK) return st;
    if (window_offset(w) + least_size > w->file_size) return STATUS_NOT_FOUND;
    if (w->used) buffer_drop_front(&w->bytes, w->used);
    w->start += w->used;
    w->used = 0;

    /* Doubling keeps the time for parsing a long record again and again linear. */
    size_t wanted = MAX(least_size, 2 * w->bytes.size) - w->bytes.size + READ_SIZE, got;
    wanted = MIN(wanted, window_unseen_bytes(w));
    st = file_read(w->file, w->start + w->bytes.size, buffer_reserve(&w->bytes, wanted), wanted,
                   &got, err);
    if (st != STATUS_OK) return st;
    w->bytes.size += got;
    return w->bytes.size < least_size ? STATUS_NOT_FOUND : STATUS_OK;
}

void window_seek(struct window *w, uint64_t offset) {
    if (offset < w->start || offset > w->start + w->bytes.size) {
        w->start = offset;
        w->bytes.size = 0;
    }
    w->used = offset - w->start;
}

void window_forget(struct window *w) {
    w->bytes.size = w->used;
}

void window_close(struct window *w) {
    file_close(w->file);
    buffer_free(&w->bytes);
    *w = (struct window){0};
}
