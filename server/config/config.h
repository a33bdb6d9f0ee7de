/* The settings of all three layers, and how they are read from a redis.conf and from flags.
 *
 * A line is a directive and its words (words.h), in any letter case; one that starts with # is a
 * comment. Later lines win, and flags come last. No message repeats a value, which may be secret.
 */
#pragma once

#include "engine/core/settings.h"
#include "server/config/declarations.h"
#include "server/config/settings.h"
#include "store/settings.h"

/* Where the values are: in a struct config at start-up, and in each layer afterwards. */
struct config_view {
    struct server_settings *server;
    struct store_settings *store;
    struct engine_settings *engine;
};

/* A setting and the struct that holds its value. `row` is NULL if there is no such setting. */
struct config_item {
    const struct setting *row;
    void *values;
};

struct config_item config_item_at(struct config_view view, size_t index);
struct config_item config_find(struct config_view view, struct slice name);
/* The value as text, in `room`, which is emptied first. */
struct slice config_format(struct config_item item, struct buffer *room);

/* A directive that was given but means nothing here, and its latest value. */
struct ignored_line {
    const char *name;
    struct buffer value;
};

struct config {
    struct server_settings server;
    struct store_settings store;
    struct engine_settings engine;

    struct declarations users, renames; /* the `user` and `rename-command` lines */
    bool requirepass_is_last;           /* It is a flag, and no `--user default` follows it. */
    struct config_place {
        const char *origin; /* NULL for the flags */
        size_t line, source, depth;
    } reading;
    size_t source_count;

    char *path;            /* of the file, absolute; NULL without one */
    struct buffer ignored; /* of struct ignored_line */
    bool dir_given, bulk_limit_lowered;
    size_t includes_left; /* files that may yet be included */

    bool replicaof_is_flag; /* so that rewriting the file does not change the next start's */
    bool save_given;        /* further `save` lines add to the first */
    bool has_save_rules;    /* of its own, in the file or the flags */
};

void config_init(struct config *c);
void config_free(struct config *c);
struct config_view config_view(struct config *c);

/* Messages start with the file and line. `origin` stands for the file's name. */
MUST_USE enum status config_read_text(struct config *c, struct slice text, const char *origin,
                                      struct error *err);
/* "-" is the standard input. */
MUST_USE enum status config_read_file(struct config *c, const char *path, struct error *err);
/* `--name value ...` as redis-server takes them. `flags` ends with NULL. Passwords among them are
 * overwritten, so that they do not stay in the list of processes. */
MUST_USE enum status config_read_flags(struct config *c, char **flags, struct error *err);
/* Once all has been read, gives `save` its default. Without the log that is Redis's, as only
 * checkpoints then bound what a crash loses. */
void config_default_save_rules(struct config *c, bool appendonly);

/* Notes an ignored directive, and returns whether it is the first time. */
bool config_note_ignored(struct config *c, const char *name, struct slice value);
/* NULL if it was never given. */
struct ignored_line *config_find_ignored(const struct config *c, const char *name);
/* A path from a setting, which as in Redis is relative to `dir` if that was given. Free it. */
char *config_resolve_path(const struct config *c, const char *path);
