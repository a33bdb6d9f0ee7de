#include "server/config/config_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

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
