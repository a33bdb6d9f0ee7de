#include "recovery/role/role_file.h"

#include "base/hash.h"

#define MAGIC SLICE("cairnrol")
#define DRAFT_NAME ROLE_FILE_NAME ".tmp"
enum { FORMAT_VERSION = 1, CHECKSUM_SIZE = 8, FILE_SIZE_MAX = 16 * KIB };

void role_encode(const struct role *role, struct buffer *out) {
    buffer_append(out, MAGIC);
    buffer_append_le(out, FORMAT_VERSION, 4);
    endpoint_encode(&role->primary, out);
    endpoint_encode(&role->configured, out);
    buffer_append_varint(out, role->promise.term);
    buffer_append_u8(out, role->promise.nominee);
    buffer_append_u8(out, role->promise.has_state);
    buffer_append_u8(out, role->is_installing);
    terms_encode(&role->terms, out);
    buffer_append_le(out, hash_checksum(0, buffer_slice(out)), CHECKSUM_SIZE);
}

enum status role_decode(struct slice bytes, struct role *role, struct error *err) {
    struct slice body = slice_prefix(bytes, bytes.size - MIN(bytes.size, (size_t)CHECKSUM_SIZE));
    struct cursor in = cursor_over(body);
    if (!slice_equal(cursor_take(&in, MAGIC.size), MAGIC) ||
        load_le(body.data + body.size, CHECKSUM_SIZE) != hash_checksum(0, body))
        return error_set(err, STATUS_DAMAGED, "bad checksum");
    if (cursor_u32(&in) != FORMAT_VERSION)
        return error_set(err, STATUS_INVALID, "a newer cairn has written it");
    endpoint_decode(&in, &role->primary);
    endpoint_decode(&in, &role->configured);
    role->promise.term = cursor_varint(&in);
    role->promise.nominee = cursor_u8(&in);
    role->promise.has_state = cursor_u8(&in);
    role->is_installing = cursor_u8(&in);
    terms_decode(&in, &role->terms);
    return cursor_finished(&in) ? STATUS_OK : error_set(err, STATUS_DAMAGED, "it is malformed");
}

enum status role_load(struct fs *fs, struct role *role, struct error *err) {
    *role = (struct role){0};
    struct file *file;
    uint8_t bytes[FILE_SIZE_MAX];
    size_t size = 0;
    enum status st = fs_open(fs, ROLE_FILE_NAME, FILE_READ, &file, err);
    if (st != STATUS_OK) return st;
    st = file_read(file, 0, bytes, sizeof bytes, &size, err);
    file_close(file);
    if (st == STATUS_OK) st = role_decode(slice_make(bytes, size), role, err);
    return error_wrap(err, st, ROLE_FILE_NAME);
}

enum status role_save(struct fs *fs, const struct role *role, struct error *err) {
    struct buffer bytes = {0};
    role_encode(role, &bytes);
    enum status st = fs_replace(fs, ROLE_FILE_NAME, DRAFT_NAME, buffer_slice(&bytes), err);
    buffer_free(&bytes);
    return st;
}
