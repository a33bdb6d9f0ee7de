#include "engine/sections.h"

#include "engine/script/libraries.h"

/* These numbers are on disk: never change or reuse one. */
enum section_kind { SECTION_LIBRARY = 1, SECTION_BOOKMARK = 2 };

void sections_save(const struct engine *engine, struct buffer *out) {
    struct table_iterator it = {0};
    for (const struct library *library; (library = libraries_next(engine->libraries, &it));) {
        buffer_append_varint(out, SECTION_LIBRARY);
        buffer_append_sized(out, library->code);
    }
    struct slice bookmark = effects_bookmark(&engine->effects);
    if (bookmark.size == 0) return;
    buffer_append_varint(out, SECTION_BOOKMARK);
    buffer_append_varint(out, sizeof(uint64_t) + bookmark.size);
    buffer_append_le(out, engine_lsn(engine), sizeof(uint64_t));
    buffer_append(out, bookmark);
}

static void load_bookmark(struct engine *engine, struct slice contents) {
    struct cursor in = cursor_over(contents);
    uint64_t lsn = cursor_u64(&in);
    effects_set_bookmark(&engine->effects, lsn, cursor_take(&in, in.left));
}

enum status sections_load(struct engine *engine, struct slice bytes, struct error *err) {
    enum status st = STATUS_OK;
    for (struct cursor in = cursor_over(bytes); in.left && st == STATUS_OK;) {
        uint64_t kind = cursor_varint(&in);
        struct slice contents = cursor_sized(&in);
        if (in.failed || (kind != SECTION_LIBRARY && kind != SECTION_BOOKMARK))
            return error_set(err, STATUS_DAMAGED, "its sections are malformed");
        if (kind == SECTION_BOOKMARK)
            load_bookmark(engine, contents);
        else
            st = libraries_store(engine->libraries, contents, err);
    }
    return error_wrap(err, st, "a function library");
}
