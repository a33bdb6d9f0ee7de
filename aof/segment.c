#include "aof/segment.h"

#include <inttypes.h>
#include <stdio.h>

#include "aof/stamp.h"
#include "base/integer.h"

#define MAGIC SLICE("cairnlog")
#define NAME_PREFIX "log-"
enum { NAME_DIGITS = 20 };

void aof_segment_encode(const struct aof_segment_header *header,
                        uint8_t bytes[AOF_SEGMENT_HEADER_SIZE]) {
    struct aof_stamp stamp = {header->folder,
                              {header->first_lsn, header->salt, header->previous_salt}};
    aof_stamp_encode(&stamp, MAGIC, bytes);
}

static bool is_lsn(uint64_t number) {
    return number > 0 && number < AOF_LSN_LIMIT;
}

static enum status decode(struct slice bytes, struct aof_segment_header *header,
                          struct error *err) {
    struct aof_stamp stamp;
    enum status st = aof_stamp_decode(bytes, MAGIC, &stamp, err);
    *header = (struct aof_segment_header){.folder = stamp.folder,
                                          .first_lsn = stamp.numbers[0],
                                          .salt = stamp.numbers[1],
                                          .previous_salt = stamp.numbers[2]};
    if (st == STATUS_OK && !is_lsn(header->first_lsn))
        return error_set(err, STATUS_DAMAGED, "impossible first LSN");
    return st;
}

enum status aof_segment_read_header(struct file *file, struct aof_segment_header *header,
                                    struct error *err) {
    uint8_t bytes[AOF_SEGMENT_HEADER_SIZE];
    size_t got;
    enum status st = file_read(file, 0, bytes, sizeof bytes, &got, err);
    if (st != STATUS_OK) return st;
    st = decode(slice_make(bytes, got), header, err);
    return error_wrap(err, st, "%s: byte 0", file_name(file));
}

struct fs_name aof_segment_name(uint64_t first_lsn) {
    struct fs_name name = {0};
    snprintf(name.text, sizeof name.text, NAME_PREFIX "%0*" PRIu64 ".aof", NAME_DIGITS, first_lsn);
    return name;
}

bool aof_segment_parse_name(const char *name, uint64_t *first_lsn) {
    size_t digits_at = strlen(NAME_PREFIX);
    return strlen(name) > digits_at + NAME_DIGITS &&
           parse_uint64(slice_make(name + digits_at, NAME_DIGITS), first_lsn) &&
           is_lsn(*first_lsn) && strcmp(name, aof_segment_name(*first_lsn).text) == 0;
}

enum status aof_segment_list(struct fs *fs, struct buffer *first_lsns, struct error *err) {
    return fs_list_numbered(fs, aof_segment_parse_name, first_lsns, err);
}
