#include "server/config/config_text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "aof/fs.h"
#include "base/platform.h"
#include "base/words.h"

enum { MAX_FILE_MB = 16 };

enum status config_text_load(const char *path, struct buffer *text, struct error *err) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file) return error_from_errno(err, errno, "cannot open %s", path);
    while (!feof(file) && !ferror(file) && text->size <= MAX_FILE_MB * MIB) {
        uint8_t *room = buffer_reserve(text, BUFSIZ);
        text->size += fread(room, 1, BUFSIZ, file);
    }
    enum status st = STATUS_OK;
    if (ferror(file))
        st = error_from_errno(err, errno, "cannot read %s", path);
    else if (!feof(file))
        st = error_set(err, STATUS_INVALID, "%s is over %d MB, too big for a config file", path,
                       MAX_FILE_MB);
    if (file != stdin) fclose(file);
    return st;
}

/* The draft's name is random, since others may be able to plant links in the folder. */
enum status config_text_save(const char *path, struct slice text, struct error *err) {
    char target[PATH_MAX];
    if (realpath(path, target)) path = target;
    struct stat old = {.st_mode = 0600};
    if (stat(path, &old) != 0 && errno != ENOENT) return error_from_errno(err, errno, "%s", path);
    struct platform platform = platform_system();
    char draft[32];
    snprintf(draft, sizeof draft, "config-%016" PRIx64 ".tmp", platform_seed(&platform));

    struct fs *folder;
    struct file *file = NULL;
    const char *name;
    enum status st = fs_open_parent(path, &folder, &name, err);
    if (st == STATUS_OK) st = fs_open(folder, draft, FILE_CREATE, &file, err);
    if (st == STATUS_OK && chmod(file_real_path(file), old.st_mode & 0777) != 0)
        st = error_from_errno(err, errno, "set the mode of %s", draft);
    if (st == STATUS_OK) st = file_write(file, 0, text, err);
    if (st == STATUS_OK) st = fs_publish(folder, file, name, err);
    if (st != STATUS_OK && file) fs_discard(folder, draft);
    file_close(file);
    fs_close(folder);
    return error_wrap(err, st, "%s", path);
}

enum status config_text_check(struct slice text, const char *origin, struct error *err) {
    if (text.size == 0 || !memchr(text.data, 0, text.size)) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "%s holds NUL bytes; if it is UTF-16, save it as UTF-8",
                     origin);
}

struct config_line config_text_start(struct slice text) {
    const struct slice mark = SLICE("\xef\xbb\xbf");
    bool marked = slice_equal(slice_prefix(text, mark.size), mark);
    return (struct config_line){.rest = slice_after(text, marked ? mark.size : 0)};
}

static bool is_comment(struct slice text) {
    size_t at = 0;
    while (at < text.size && isspace(text.data[at])) at++;
    return at < text.size && text.data[at] == '#';
}

bool config_text_next(struct config_line *line) {
    struct slice rest = line->rest;
    if (rest.size == 0) return false;
    size_t size = 0;
    while (size < rest.size && rest.data[size] != '\n' && rest.data[size] != '\r') size++;
    line->number++;
    line->text = slice_prefix(rest, size);
    rest = slice_after(rest, size);
    line->ending = slice_prefix(rest, slice_equal(slice_prefix(rest, 2), SLICE("\r\n")) ? 2 : 1);
    line->rest = slice_after(rest, line->ending.size);

    line->word_slices.size = 0;
    line->balanced =
        is_comment(line->text) ||
        words_split(line->text, buffer_reserve(&line->word_bytes, size), &line->word_slices);
    line->words = ARRAY_ITEMS(&line->word_slices, struct slice);
    line->word_count = line->balanced ? ARRAY_COUNT(&line->word_slices, struct slice) : 0;
    return true;
}

void config_text_end(struct config_line *line) {
    buffer_free(&line->word_slices);
    buffer_free(&line->word_bytes);
}
