#include "tools/crashtest/power/evidence.h"

#include <stdio.h>

static const char *path_of(struct buffer *path, const struct buffer *folder, const char *name) {
    path->size = 0;
    buffer_printf(path, "%.*s/%s", SLICE_ARGS(buffer_slice(folder)), name);
    return buffer_string(path);
}

static void read_file(const char *path, struct buffer *out) {
    FILE *file = fopen(path, "re");
    if (!file) return;
    for (size_t size; (size = fread(buffer_reserve(out, 64 * KIB), 1, 64 * KIB, file)) > 0;)
        out->size += size;
    fclose(file);
}

enum status evidence_keep(const struct subject *subject, const char *parent, struct buffer *path,
                          struct error *err) {
    struct buffer name = {0}, output = {0};
    read_file(buffer_string(&subject->victim->output_path), &output);
    const struct {
        const char *name;
        const struct buffer *bytes;
    } files[] = {{"trace", &subject->drive->trace},
                 {"output", &output},
                 {"acknowledged", &subject->checked_against}};

    enum status st = scratch_create(path, parent, "cairn-power-cut", err);
    if (st == STATUS_OK)
        st = image_export(&subject->drive->after_cut, path_of(&name, path, "folder"), err);
    for (size_t i = 0; st == STATUS_OK && i < COUNT_OF(files); i++)
        if (files[i].bytes->size)
            st = write_new_file(path_of(&name, path, files[i].name), buffer_slice(files[i].bytes),
                                0600, err);
    buffer_free(&name);
    buffer_free(&output);
    return error_wrap(err, st, "keep the evidence");
}
