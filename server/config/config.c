#include "server/config/config.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/words.h"
#include "server/config/config_text.h"
#include "server/config/directives.h"

enum { MAX_INCLUDES = 256, MAX_NAME_SHOWN = 64, MAX_CHAIN_SHOWN = 256 };

struct config_item config_item_at(struct config_view view, size_t index) {
    const struct config_item tables[] = {{server_setting_table, view.server},
                                         {replication_setting_table, &view.server->replication},
                                         {store_setting_table, view.store},
                                         {engine_setting_table, view.engine}};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (struct config_item item = tables[i]; item.row->name; item.row++)
            if (index-- == 0) return item;
    return (struct config_item){0};
}

struct config_item config_find(struct config_view view, struct slice name) {
    struct config_item item = {settings_find(server_setting_table, name), view.server};
    if (!item.row)
        item = (struct config_item){settings_find(replication_setting_table, name),
                                    &view.server->replication};
    if (!item.row)
        item = (struct config_item){settings_find(store_setting_table, name), view.store};
    if (!item.row)
        item = (struct config_item){settings_find(engine_setting_table, name), view.engine};
    return item;
}

struct slice config_format(struct config_item item, struct buffer *room) {
    room->size = 0;
    setting_format(item.row, item.values, room);
    return buffer_slice(room);
}

void config_init(struct config *c) {
    *c = (struct config){.includes_left = MAX_INCLUDES};
    settings_init(server_setting_table, &c->server);
    settings_init(replication_setting_table, &c->server.replication);
    store_settings_init(&c->store);
    settings_init(engine_setting_table, &c->engine);
    c->store.writes_dumps = true;
}

void config_free(struct config *c) {
    settings_free(server_setting_table, &c->server);
    settings_free(replication_setting_table, &c->server.replication);
    settings_free(store_setting_table, &c->store);
    settings_free(engine_setting_table, &c->engine);
    mem_free(c->path);
    for (size_t i = 0; i < ARRAY_COUNT(&c->ignored, struct ignored_line); i++)
        buffer_free(&ARRAY_ITEMS(&c->ignored, struct ignored_line)[i].value);
    buffer_free(&c->ignored);
    declarations_free(&c->users);
    declarations_free(&c->renames);
}

struct config_view config_view(struct config *c) {
    return (struct config_view){&c->server, &c->store, &c->engine};
}

struct ignored_line *config_find_ignored(const struct config *c, const char *name) {
    struct ignored_line *lines = ARRAY_ITEMS(&c->ignored, struct ignored_line);
    for (size_t i = 0; i < ARRAY_COUNT(&c->ignored, struct ignored_line); i++)
        if (strcmp(lines[i].name, name) == 0) return &lines[i];
    return NULL;
}

bool config_note_ignored(struct config *c, const char *name, struct slice value) {
    struct ignored_line *line = config_find_ignored(c, name);
    bool is_first = !line;
    if (is_first)
        line = ARRAY_PUSH(&c->ignored, struct ignored_line);
    else
        buffer_free(&line->value);
    *line = (struct ignored_line){.name = name};
    buffer_append(&line->value, value);
    return is_first;
}

char *config_resolve_path(const struct config *c, const char *path) {
    struct buffer whole = {0};
    if (c->dir_given && path[0] && path[0] != '/') buffer_printf(&whole, "%s/", c->store.dir);
    buffer_append(&whole, slice_of(path));
    buffer_append_u8(&whole, 0);
    return (char *)whole.data;
}

static enum status read_path(struct config *c, const char *path, struct error *err) {
    struct buffer text = {0};
    enum status st = config_text_load(path, &text, err);
    if (st == STATUS_OK) st = config_read_text(c, buffer_slice(&text), path, err);
    buffer_free(&text);
    return st;
}

/* A pattern may match nothing, but a plain name must exist. */
static enum status include(struct config *c, const char *pattern, struct error *err) {
    static const char too_many[] = "too many files are included; does one include itself?";
    if (c->includes_left == 0) return error_set(err, STATUS_INVALID, too_many);
    glob_t found = {0};
    glob(pattern, strpbrk(pattern, "*?[") ? 0 : GLOB_NOCHECK | GLOB_NOESCAPE, NULL, &found);
    enum status st = STATUS_OK;
    for (size_t i = 0; i < found.gl_pathc && st == STATUS_OK; i++) {
        if (c->includes_left == 0) {
            st = error_set(err, STATUS_INVALID, too_many);
        } else {
            c->includes_left--;
            st = read_path(c, found.gl_pathv[i], err);
        }
    }
    globfree(&found);
    return st;
}

static enum status set(struct config *c, struct config_item item, struct slice value,
                       struct error *err) {
    struct buffer whole = {0};
    if (strcmp(item.row->name, "save") == 0) {
        /* Where no shell reads a command line, as in a container's, its quotes stay in. */
        if (slice_is(value, "\"\"") || slice_is(value, "''")) value.size = 0;
        if (c->save_given && value.size && config_format(item, &whole).size)
            buffer_append_u8(&whole, ' ');
        c->save_given = c->has_save_rules = true;
    }
    if (strcmp(item.row->name, "dir") == 0) c->dir_given = true;
    if (strcmp(item.row->name, "appendonly") == 0) c->store.appendonly_given = true;
    int64_t bytes; /* Redis takes any size here, and the server can start with a smaller one. */
    if (strcmp(item.row->name, "proto-max-bulk-len") == 0 && parse_byte_count(value, &bytes) &&
        bytes > item.row->max) {
        c->bulk_limit_lowered = true;
        buffer_printf(&whole, "%" PRId64, item.row->max);
    } else {
        buffer_append(&whole, value);
    }
    enum status st = setting_parse(item.row, item.values, buffer_slice(&whole), err);
    buffer_free(&whole);
    return st;
}

static enum status declare(struct config *c, struct declarations *list, const struct slice *words,
                           size_t count) {
    struct config_place at = c->reading;
    struct buffer place = {0};
    if (at.origin) buffer_printf(&place, "%s, line %zu: ", at.origin, at.line);
    buffer_printf(&place, "%s%.*s", at.origin ? "" : "--", SLICE_ARGS(words[0]));
    declarations_add(list, (struct declaration){words + 1, count - 1, buffer_string(&place),
                                                at.source, .is_included = at.depth > 1});
    buffer_free(&place);
    return STATUS_OK;
}

/* A line in another file, or a flag, overrides. A second in the same file is a mistake. */
static enum status declare_user(struct config *c, const struct slice *words, size_t count,
                                struct error *err) {
    if (count < 2) return error_set(err, STATUS_INVALID, "it needs a name");
    const struct declaration *earlier = declarations_find(&c->users, words[1]);
    if (earlier && earlier->source == c->reading.source)
        return error_set(err, STATUS_INVALID,
                         "Duplicate user found. A user can only be defined once in config files");
    if (slice_equal(words[1], SLICE("default"))) c->requirepass_is_last = false;
    return declare(c, &c->users, words, count);
}

/* For a directive that is no setting. `value` is its words joined. */
static enum status judge(struct config *c, const struct slice *words, size_t count,
                         struct slice value, struct error *err) {
    if (slice_is(words[0], "user")) return declare_user(c, words, count, err);
    if (slice_is(words[0], "rename-command"))
        return count == 3
                   ? declare(c, &c->renames, words, count)
                   : error_set(err, STATUS_INVALID, "it takes a name and a new one, or \"\"");
    const char *ignored = directive_find_ignored(words[0]);
    if (ignored) {
        config_note_ignored(c, ignored, value);
        return STATUS_OK;
    }
    const struct refused_directive *refused = directive_find_refused(words[0]);
    if (!refused) return error_set(err, STATUS_INVALID, "no such directive");
    if (refused->harmless && (!value.size || slice_is(value, refused->harmless))) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "%s", refused->reason);
}

static enum status apply(struct config *c, const struct slice *words, size_t count,
                         struct error *err) {
    struct buffer value = {0};
    for (size_t i = 1; i < count; i++) {
        if (i > 1) buffer_append_u8(&value, ' ');
        buffer_append(&value, words[i]);
    }
    struct config_item item = config_find(config_view(c), words[0]);
    enum status st;
    if (!item.row && !slice_is(words[0], "include"))
        st = judge(c, words, count, buffer_slice(&value), err);
    else if (count == 1)
        st = error_set(err, STATUS_INVALID, "it needs a value");
    else if (count > 2 && !(item.row && item.row->flags & SETTING_WORDS))
        st = error_set(
            err, STATUS_INVALID, "it takes one value, not %zu%s", count - 1,
            words[2].size && words[2].data[0] == '#' ? "; a comment needs a line of its own" : "");
    else if (item.row)
        st = set(c, item, buffer_slice(&value), err);
    else
        st = include(c, buffer_string(&value), err);
    buffer_free(&value);
    return st;
}

static bool is_name_byte(uint8_t byte) {
    return byte < 0x80 && !strchr("=:> \t", byte);
}

/* The start of a word that should be a directive, short of anything that might be its value. */
static struct slice shown_name(struct slice word) {
    size_t size = 0;
    while (size < word.size && is_name_byte(word.data[size])) size++;
    return slice_prefix(word, MIN(size + 1, (size_t)MAX_NAME_SHOWN));
}

enum status config_read_text(struct config *c, struct slice text, const char *origin,
                             struct error *err) {
    enum status st = config_text_check(text, origin, err);
    struct config_place outer = c->reading;
    c->reading = (struct config_place){origin, 0, ++c->source_count, outer.depth + 1};
    struct config_line line = config_text_start(text);
    while (st == STATUS_OK && config_text_next(&line)) {
        if (!line.balanced)
            st = error_set(err, STATUS_INVALID, "%s, line %zu: unbalanced quotes", origin,
                           line.number);
        if (line.word_count == 0) continue;
        c->reading.line = line.number;
        st = apply(c, line.words, line.word_count, err);
        if (st == STATUS_OK) continue;
        /* A long chain of includes must not push the cause off the end of the message. */
        if (slice_is(line.words[0], "include") && strlen(err->message) > MAX_CHAIN_SHOWN) continue;
        struct slice name = shown_name(line.words[0]);
        error_wrap(err, st, "%s, line %zu: %.*s", origin, line.number, SLICE_ARGS(name));
    }
    config_text_end(&line);
    c->reading = outer;
    return st;
}

enum status config_read_file(struct config *c, const char *path, struct error *err) {
    char absolute[PATH_MAX];
    if (strcmp(path, "-") != 0 && realpath(path, absolute))
        c->path = mem_copy_string(slice_of(absolute));
    return read_path(c, path, err);
}

static bool is_flag(const char *argument) {
    return strncmp(argument, "--", 2) == 0;
}

struct flag {
    struct buffer words; /* of struct slice: the name, then the values */
    struct buffer unquoted;
};

/* For "--name VALUES" as one argument, which is read as a line of a file if it is a valid one. */
static void split_values(struct config *c, struct slice text, struct flag *flag) {
    const struct setting *row =
        config_find(config_view(c), *ARRAY_ITEMS(&flag->words, struct slice)).row;
    bool takes_several = !row || row->flags & SETTING_WORDS;
    bool balanced = words_split(text, buffer_reserve(&flag->unquoted, text.size), &flag->words);
    size_t count = ARRAY_COUNT(&flag->words, struct slice) - 1;
    if (balanced && (count == 1 || (count > 1 && takes_several))) return;
    flag->words.size = sizeof(struct slice);
    *ARRAY_PUSH(&flag->words, struct slice) = text;
}

/* Takes one flag's words off `*arguments`. The first may hold values too, after = or a space.
 * Otherwise the second is a value whatever it looks like, except that --save needs none. */
static void take_flag(struct config *c, char ***arguments, struct flag *flag) {
    struct buffer *words = &flag->words;
    char **next = *arguments;
    const char *name = *next++ + 2;
    size_t name_size = strcspn(name, "= ");
    words->size = 0;
    *ARRAY_PUSH(words, struct slice) = slice_make(name, name_size);
    if (name[name_size] == ' ')
        split_values(c, slice_of(name + name_size + 1), flag);
    else if (name[name_size] == '=')
        *ARRAY_PUSH(words, struct slice) = slice_of(name + name_size + 1);
    else if (slice_is(slice_of(name), "save") && (!*next || is_flag(*next)))
        *ARRAY_PUSH(words, struct slice) = SLICE("");
    else if (*next)
        *ARRAY_PUSH(words, struct slice) = slice_of(*next++);
    while (*next && !is_flag(*next)) *ARRAY_PUSH(words, struct slice) = slice_of(*next++);
    *arguments = next;
}

/* Overwrites all of a flag's arguments but its name. */
static void hide_values(char **first, char **end) {
    char *rest = *first + strcspn(*first, "= ");
    if (*rest) memset(rest + 1, '*', strlen(rest + 1));
    while (++first < end) memset(*first, '*', strlen(*first));
}

enum status config_read_flags(struct config *c, char **flags, struct error *err) {
    if (*flags && !is_flag(*flags)) {
        struct slice name = shown_name(slice_of(*flags));
        return error_set(err, STATUS_INVALID, "expected --name before '%.*s'", SLICE_ARGS(name));
    }
    c->save_given = false;
    enum status st = STATUS_OK;
    struct flag flag = {0};
    while (st == STATUS_OK && *flags) {
        char **first = flags;
        take_flag(c, &flags, &flag);
        const struct slice *words = ARRAY_ITEMS(&flag.words, struct slice);
        st = apply(c, words, ARRAY_COUNT(&flag.words, struct slice), err);
        struct slice name = shown_name(words[0]);
        error_wrap(err, st, "--%.*s", SLICE_ARGS(name));
        c->replicaof_is_flag |= slice_is(words[0], "replicaof") || slice_is(words[0], "slaveof");
        if (slice_is(words[0], "requirepass")) c->requirepass_is_last = c->server.requirepass.size;
        const struct setting *row = config_find(config_view(c), words[0]).row;
        if (slice_is(words[0], "user") || slice_is(words[0], "rename-command") ||
            (row && row->flags & SETTING_SECRET))
            hide_values(first, flags);
    }
    buffer_free(&flag.words);
    buffer_free(&flag.unquoted);
    return st;
}

void config_default_save_rules(struct config *c, bool appendonly) {
    if (!appendonly && !c->has_save_rules)
        c->store.save = (struct save_rules){3, {{3600, 1}, {300, 100}, {60, 10000}}, true};
}
