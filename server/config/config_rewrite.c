#include "server/config/config_rewrite.h"

#include "base/text.h"
#include "server/config/config_text.h"

struct change {
    struct config_item item;
    bool written;
};

struct rewrite {
    struct buffer changes;
    struct buffer *out;
    struct slice ending; /* of the file's first line */
    /* An included file might override a line that is changed in place. */
    bool has_includes;
};

static void list_changes(struct config_view saved, struct config_view wanted,
                         struct buffer *changes) {
    struct buffer old_room = {0}, new_room = {0};
    struct config_item item;
    for (size_t i = 0; (item = config_item_at(wanted, i)).row; i++)
        if (!slice_equal(config_format(config_item_at(saved, i), &old_room),
                         config_format(item, &new_room)))
            *ARRAY_PUSH(changes, struct change) = (struct change){.item = item};
    buffer_free(&old_room);
    buffer_free(&new_room);
}

static void survey(struct rewrite *r, struct slice text) {
    struct config_line line = config_text_start(text);
    while (config_text_next(&line)) {
        if (line.number == 1 && line.ending.size) r->ending = line.ending;
        r->has_includes |= line.word_count && slice_is(line.words[0], "include");
    }
    config_text_end(&line);
}

static void write_line(struct rewrite *r, const struct setting *row, struct slice value) {
    buffer_append(r->out, slice_of(row->name));
    for (size_t start = 0, end = 0; end <= value.size; end++) {
        if (end < value.size && !(row->flags & SETTING_WORDS && value.data[end] == ' ')) continue;
        buffer_append_u8(r->out, ' ');
        text_append_word(r->out, slice_after(slice_prefix(value, end), start));
        start = end + 1;
    }
    buffer_append(r->out, r->ending);
}

static void write_change(struct rewrite *r, struct change *change) {
    if (change->written) return;
    change->written = true;
    const struct setting *row = change->item.row;
    struct buffer room = {0};
    struct slice value = config_format(change->item, &room);
    if (r->has_includes && value.size && strcmp(row->name, "save") == 0)
        write_line(r, row, SLICE("")); /* or it would add to the included rules */
    if (value.size || r->has_includes || strcmp(row->name, "replicaof") != 0)
        write_line(r, row, value);
    buffer_free(&room);
}

static struct change *change_of(const struct rewrite *r, const struct setting *row) {
    struct change *changes = ARRAY_ITEMS(&r->changes, struct change);
    for (size_t i = 0; i < ARRAY_COUNT(&r->changes, struct change); i++)
        if (changes[i].item.row == row) return &changes[i];
    return NULL;
}

static void write_users(struct rewrite *r, struct slice users) {
    for (size_t i = 0; i < users.size; i++)
        buffer_append(r->out, users.data[i] == '\n' ? r->ending : slice_make(users.data + i, 1));
}

void config_rewrite_text(struct slice text, struct config_view saved, struct config_view wanted,
                         struct slice users, struct buffer *out) {
    struct rewrite r = {.out = out, .ending = SLICE("\n")};
    list_changes(saved, wanted, &r.changes);
    survey(&r, text);

    struct config_line line = config_text_start(text);
    buffer_append(out, slice_prefix(text, text.size - line.rest.size));
    while (config_text_next(&line)) {
        if (line.word_count && slice_is(line.words[0], "user")) continue;
        struct change *change =
            line.word_count ? change_of(&r, config_find(wanted, line.words[0]).row) : NULL;
        if (!change) {
            buffer_append(out, line.text);
            buffer_append(out, line.ending.size ? line.ending : r.ending);
        } else if (!r.has_includes) {
            write_change(&r, change);
        }
    }
    for (size_t i = 0; i < ARRAY_COUNT(&r.changes, struct change); i++)
        write_change(&r, &ARRAY_ITEMS(&r.changes, struct change)[i]);
    write_users(&r, users);
    config_text_end(&line);
    buffer_free(&r.changes);
}

enum status config_rewrite_file(const char *path, struct config_view wanted, struct slice users,
                                struct error *err) {
    struct buffer old = {0}, new = {0};
    struct config saved;
    config_init(&saved);
    enum status st = config_text_load(path, &old, err);
    if (st == STATUS_OK) st = config_read_text(&saved, buffer_slice(&old), path, err);
    if (st == STATUS_OK) {
        config_default_save_rules(&saved, wanted.store->appendonly);
        config_rewrite_text(buffer_slice(&old), config_view(&saved), wanted, users, &new);
        st = config_text_save(path, buffer_slice(&new), err);
    }
    config_free(&saved);
    buffer_free(&old);
    buffer_free(&new);
    return st;
}
