/* A manifest has a line for each file, of names and values in any order:
 *
 *   file appendonly.aof.2.base.rdb seq 2 type b
 *
 * The type is b for the base, i for an increment, or h for a file that no longer counts. */
#include "recovery/redis/locate.h"

#include "base/glob.h"
#include "base/integer.h"
#include "base/words.h"
#include "recovery/redis/rdb_file.h"

enum { MANIFEST_SIZE_MAX = 1024 * 1024, SNIFFED_SIZE = 32 };

struct redis_names redis_names_with_defaults(struct redis_names names) {
    return (struct redis_names){names.dbfilename ? names.dbfilename : USUAL_DBFILENAME,
                                names.appendfilename ? names.appendfilename : USUAL_APPENDFILENAME,
                                names.appenddirname ? names.appenddirname : USUAL_APPENDDIRNAME};
}

static enum status read_start(struct fs *fs, const char *name, size_t size, struct buffer *out,
                              struct error *err) {
    struct file *file;
    enum status st = fs_open(fs, name, FILE_READ, &file, err);
    if (st == STATUS_OK) st = file_read(file, 0, buffer_reserve(out, size), size, &out->size, err);
    file_close(file);
    return st;
}

static bool matches(const char *pattern, struct slice text) {
    return glob_match(slice_of(pattern), text);
}

struct manifest_line {
    struct slice name, type;
    int64_t sequence;
};

struct manifest {
    struct slice folder; /* with its slash, or empty */
    struct redis_file base;
    struct buffer increments;
    int64_t last_sequence;
    struct buffer words, room;
};

static bool parse_line(struct manifest *m, struct slice text, struct manifest_line *line) {
    m->words.size = 0;
    if (!words_split(text, buffer_reserve(&m->room, text.size), &m->words)) return false;
    const struct slice *words = ARRAY_ITEMS(&m->words, struct slice);
    size_t count = ARRAY_COUNT(&m->words, struct slice);
    for (size_t i = 0; i + 1 < count; i += 2) {
        if (slice_is(words[i], "file")) line->name = words[i + 1];
        if (slice_is(words[i], "type")) line->type = words[i + 1];
        if (slice_is(words[i], "seq") && !parse_int64(words[i + 1], &line->sequence)) return false;
    }
    return count == 0 || (count % 2 == 0 && line->name.size && line->sequence > 0);
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(struct manifest *m, struct slice text) {
    struct manifest_line line = {0};
    if (text.size && text.data[0] == '#') return NULL;
    if (!parse_line(m, text, &line)) return "it needs a file, a seq and a type";
    if (line.name.size == 0 || slice_is(line.type, "h")) return NULL;
    if (memchr(line.name.data, '/', line.name.size) || memchr(line.name.data, 0, line.name.size) ||
        m->folder.size + line.name.size >= FS_NAME_SIZE)
        return "that is no file's name";
    struct redis_file file = {0};
    slice_copy(slice_copy((uint8_t *)file.name.text, m->folder), line.name);
    if (slice_is(line.type, "b")) {
        if (m->base.name.text[0]) return "there is a base already";
        m->base = file;
        return NULL;
    }
    if (!slice_is(line.type, "i")) return "the type is unknown";
    if (line.sequence <= m->last_sequence) return "the increments are out of order";
    m->last_sequence = line.sequence;
    *ARRAY_PUSH(&m->increments, struct redis_file) = file;
    return NULL;
}

static enum status parse_manifest(struct manifest *m, struct slice text, struct error *err) {
    if (text.size > MANIFEST_SIZE_MAX) return error_set(err, STATUS_DAMAGED, "it is over 1 MiB");
    for (size_t number = 1; text.size; number++) {
        const uint8_t *end = memchr(text.data, '\n', text.size);
        struct slice line = slice_prefix(text, end ? (size_t)(end + 1 - text.data) : text.size);
        const char *fault = add_line(m, line);
        if (fault) return error_set(err, STATUS_DAMAGED, "line %zu: %s", number, fault);
        text = slice_after(text, line.size);
    }
    bool is_empty = !m->base.name.text[0] && m->increments.size == 0;
    return is_empty ? error_set(err, STATUS_DAMAGED, "it lists no file") : STATUS_OK;
}

static enum status add_listed(struct fs *fs, const char *name, struct buffer *files,
                              struct error *err) {
    const char *slash = strrchr(name, '/');
    struct manifest m = {.folder = slice_make(name, slash ? (size_t)(slash + 1 - name) : 0)};
    struct buffer text = {0};
    enum status st = read_start(fs, name, MANIFEST_SIZE_MAX + 1, &text, err);
    if (st == STATUS_OK)
        st = error_wrap(err, parse_manifest(&m, buffer_slice(&text), err), "%s", name);
    if (m.base.name.text[0]) *ARRAY_PUSH(files, struct redis_file) = m.base;
    buffer_append(files, buffer_slice(&m.increments));
    struct buffer *owned[] = {&text, &m.increments, &m.words, &m.room};
    for (size_t i = 0; i < COUNT_OF(owned); i++) buffer_free(owned[i]);
    return st;
}

static enum status add_if_there(struct fs *fs, const char *name, struct buffer *files,
                                struct error *err) {
    struct file *file;
    enum status st = fs_open(fs, name, FILE_READ, &file, err);
    file_close(file);
    if (st == STATUS_OK)
        *ARRAY_PUSH(files, struct redis_file) = (struct redis_file){fs_name_of(name), 0};
    return st;
}

static struct fs_name manifest_name(struct redis_names names) {
    struct buffer text = {0};
    buffer_printf(&text, "%s/%s.manifest", names.appenddirname, names.appendfilename);
    struct fs_name name = fs_name_of(buffer_string(&text));
    buffer_free(&text);
    return name;
}

enum status redis_locate(struct fs *fs, struct redis_names names, struct buffer *files,
                         struct error *err) {
    names = redis_names_with_defaults(names);
    enum status st = STATUS_NOT_FOUND;
    if (names.appendfilename[0]) {
        st = add_listed(fs, manifest_name(names).text, files, err);
        if (st == STATUS_NOT_FOUND) st = add_if_there(fs, names.appendfilename, files, err);
    }
    return st == STATUS_NOT_FOUND ? add_if_there(fs, names.dbfilename, files, err) : st;
}

void redis_list_aof(struct fs *fs, struct redis_names names, struct buffer *files) {
    names = redis_names_with_defaults(names);
    struct fs_name manifest = manifest_name(names);
    struct error ignored;
    bool has_manifest = add_listed(fs, manifest.text, files, &ignored) != STATUS_NOT_FOUND;
    *ARRAY_PUSH(files, struct redis_file) =
        (struct redis_file){has_manifest ? manifest : fs_name_of(names.appendfilename), 0};
}

bool redis_file_exists(struct fs *fs, const char *name) {
    struct file *file;
    struct error ignored;
    enum status st = fs_open(fs, name, FILE_READ, &file, &ignored);
    file_close(file);
    return st != STATUS_NOT_FOUND;
}

enum status redis_locate_parts(struct fs *fs, struct buffer *files, struct error *err) {
    struct buffer names = {0};
    const char *found = NULL;
    enum status st = fs_list(fs, &names, err);
    for (size_t i = 0; st == STATUS_OK && i < ARRAY_COUNT(&names, struct fs_name); i++) {
        const char *name = ARRAY_ITEMS(&names, struct fs_name)[i].text;
        if (!matches("*.manifest", slice_of(name)) || matches("temp-*", slice_of(name))) continue;
        if (found)
            st = error_set(err, STATUS_INVALID, "%s has both %s and %s; name one of them",
                           fs_path(fs), found, name);
        found = name;
    }
    if (st == STATUS_OK)
        st = found ? add_listed(fs, found, files, err)
                   : error_set(err, STATUS_NOT_FOUND, "%s has no dump.rdb, AOF or manifest",
                               fs_path(fs));
    buffer_free(&names);
    return st;
}

static bool starts_as_data(struct slice start) {
    static const char *const starts[] = {"REDIS0*", "VALKEY[0-9]*", "\\*[1-9]*\r\n$*",
                                         "#TS:[0-9]*"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (matches(starts[i], start)) return true;
    return false;
}

enum status redis_locate_file(struct fs *fs, const char *name, struct buffer *files,
                              struct error *err) {
    struct buffer start = {0};
    enum status st = read_start(fs, name, SNIFFED_SIZE, &start, err);
    bool is_data = starts_as_data(buffer_slice(&start)) || matches("*.rdb", slice_of(name)) ||
                   (start.size == 0 && matches("*.aof", slice_of(name)));
    bool is_manifest =
        matches("file *", buffer_slice(&start)) || matches("*.manifest", slice_of(name));
    buffer_free(&start);
    if (st != STATUS_OK) return st;
    if (is_data) return add_if_there(fs, name, files, err);
    if (is_manifest) return add_listed(fs, name, files, err);
    return error_set(err, STATUS_NOT_FOUND, "%s is not an RDB file, an AOF or a manifest", name);
}

/* As SAVE writes on a server that never had a write. */
static bool is_dump_of_nothing(struct fs *fs, const char *name) {
    struct buffer start = {0};
    struct redis_reader *reader = NULL;
    const struct redis_item *item;
    struct error ignored;
    bool is_empty = read_start(fs, name, SNIFFED_SIZE, &start, &ignored) == STATUS_OK &&
                    rdb_has_magic(buffer_slice(&start)) &&
                    redis_reader_open_file(fs, name, &reader, &ignored) == STATUS_OK &&
                    redis_reader_next(reader, &item, &ignored) == STATUS_NOT_FOUND;
    redis_reader_close(reader);
    buffer_free(&start);
    return is_empty;
}

bool redis_file_is_likely(struct fs *fs, const char *name) {
    if (strcmp(name, DUMP_DRAFT_NAME) == 0 || is_dump_of_nothing(fs, name)) return false;
    static const char *const names[] = {"appendonlydir", "appendonly.aof*", "*.rdb", "*.manifest"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (matches(names[i], slice_of(name))) return true;
    struct buffer start = {0};
    struct error ignored;
    bool is_data = read_start(fs, name, SNIFFED_SIZE, &start, &ignored) == STATUS_OK &&
                   starts_as_data(buffer_slice(&start));
    buffer_free(&start);
    return is_data;
}
