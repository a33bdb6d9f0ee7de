#include "tests/unit/support/redis_fixtures.h"

#include "aof/fs.h"
#include "tests/unit/support/unit.h"

void redis_fixture_read(const char *path, struct buffer *out) {
    struct fs *fs;
    struct file *file = NULL;
    struct slice bytes = {0};
    struct error err;
    enum status st = fs_open_folder(CAIRN_SOURCE_DIR "/tests/integration/redis_files",
                                    FS_FOLDER_EXISTING, &fs, &err);
    if (st == STATUS_OK) st = fs_open(fs, path, FILE_READ, &file, &err);
    if (st == STATUS_OK) st = file_map(file, &bytes, &err);
    if (st != STATUS_OK) fail_msg("%s", err.message);
    buffer_append(out, bytes);
    file_close(file);
    fs_close(fs);
}
