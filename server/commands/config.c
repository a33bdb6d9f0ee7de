/* CONFIG: the settings of a running server. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/glob.h"
#include "server/acl/users_file.h"
#include "server/commands/families.h"
#include "server/config/config_rewrite.h"
#include "server/config/directives.h"
#include "server/core/access.h"
#include "server/core/encryption.h"
#include "server/core/listeners.h"
#include "server/core/timing.h"

/* Replies with the name and value if it is asked for, and returns how many pairs that made. */
static size_t reply_if_wanted(struct call *call, const char *name, struct slice value) {
    for (size_t i = 2; name && i < call->argc; i++) {
        struct slice pattern = call->argv[i];
        if (!glob_match_any_case(pattern, slice_of(name))) continue;
        reply_bulk(call->reply, slice_is(pattern, name) ? pattern : slice_of(name));
        reply_bulk(call->reply, value);
        return 1;
    }
    return 0;
}

/* Tools that keep a server at a wanted config read back what they set, with sizes in bytes. */
static struct slice ignored_value(const struct config *c, const struct directive_value *initial,
                                  struct buffer *room) {
    const struct ignored_line *given = config_find_ignored(c, initial->name);
    if (!given) return slice_of(initial->value);
    int64_t bytes;
    if (!parse_byte_count(slice_of(initial->value), &bytes) ||
        !parse_byte_count(buffer_slice(&given->value), &bytes))
        return buffer_slice(&given->value);
    room->size = 0;
    buffer_printf(room, "%" PRId64, bytes);
    return buffer_slice(room);
}

static enum status cmd_get(struct call *call) {
    struct config_view view = server_config(call_server(call));
    size_t mark = reply_mark(call->reply), count = 0;
    struct buffer room = {0};
    char path[PATH_MAX];
    struct config_item item;
    for (size_t i = 0; (item = config_item_at(view, i)).row; i++) {
        struct slice value = config_format(item, &room);
        if (strcmp(item.row->name, "dir") == 0 && realpath(view.store->dir, path))
            value = slice_of(path);
        count += reply_if_wanted(call, item.row->name, value);
        count += reply_if_wanted(call, item.row->alias, value);
    }
    for (const struct directive_value *d = directive_facts; d->name; d++)
        count += reply_if_wanted(call, d->name, slice_of(d->value));
    for (const struct directive_value *d = directive_defaults; d->name; d++)
        count += reply_if_wanted(call, d->name, ignored_value(call_server(call)->config, d, &room));
    buffer_free(&room);
    return reply_header_at(call->reply, mark, REPLY_MAP, count);
}

/* A setting that CONFIG SET has changed, and how to change it back. */
struct undo {
    struct config_item item;
    struct buffer old_value;
};

static enum status fail_to_set(struct call *call, struct slice name, const char *cause) {
    return call_fail(call, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %s",
                     QUOTED_ARGS(name), cause);
}

static enum status set_one(struct call *call, size_t at, struct buffer *undos) {
    struct slice name = call->argv[at], value = call->argv[at + 1];
    struct config_item item = config_find(server_config(call_server(call)), name);
    const struct refused_directive *refused = directive_find_refused(name);
    if (slice_is(name, "dir") ||
        (slice_is(name, "dbfilename") &&
         !call_is_permitted(call, call_server(call)->settings->enable_protected_configs)))
        return fail_to_set(call, name, "can't set protected config");
    if (refused) return fail_to_set(call, name, refused->reason);
    if (!item.row && directive_find_ignored(name)) return STATUS_OK;
    if (!item.row) {
        struct slice shown = command_shown_argument(call->command, call->argv, at);
        return call_fail(call, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'",
                         QUOTED_ARGS(shown));
    }
    if (item.row->flags & SETTING_FIXED)
        return fail_to_set(call, name, "can't set immutable config");
    for (size_t i = 0; i < ARRAY_COUNT(undos, struct undo); i++)
        if (ARRAY_ITEMS(undos, struct undo)[i].item.row == item.row)
            return fail_to_set(call, name, "duplicate parameter");

    struct undo *undo = ARRAY_PUSH(undos, struct undo);
    *undo = (struct undo){.item = item};
    config_format(item, &undo->old_value);
    struct error err;
    if (setting_parse(item.row, item.values, value, &err) == STATUS_OK) return STATUS_OK;
    return fail_to_set(call, name, err.message);
}

static enum status apply(struct call *call) {
    struct server *s = call_server(call);
    struct error err;
    int64_t room = process_make_room_for_clients(&s->process, s->settings->maxclients);
    if (room < s->settings->maxclients) {
        error_set(&err, STATUS_INVALID,
                  "the limit on open files leaves room for %" PRId64 " clients", room);
        return fail_to_set(call, SLICE("maxclients"), err.message);
    }
    if (store_apply_settings(s->store, &err) == STATUS_OK) return STATUS_OK;
    return fail_to_set(call, call->argv[2], err.message);
}

/* Whether CONFIG SET has given that setting another value. */
static bool has_changed(const struct buffer *undos, const char *name) {
    struct buffer value = {0};
    bool changed = false;
    for (size_t i = 0; i < ARRAY_COUNT(undos, struct undo); i++) {
        const struct undo *undo = &ARRAY_ITEMS(undos, struct undo)[i];
        if (strcmp(undo->item.row->name, name) == 0)
            changed =
                !slice_equal(config_format(undo->item, &value), buffer_slice(&undo->old_value));
    }
    buffer_free(&value);
    return changed;
}

/* What CONFIG SET has set up anew, and would have to again if it failed. */
struct renewals {
    bool tls;
    unsigned listeners; /* a set of their kinds */
};

/* Naming a file that is set already is the way to have it read again. */
static enum status configure_tls(struct call *call, const struct buffer *undos, bool *done) {
    struct server *s = call_server(call);
    for (size_t i = 0; i < ARRAY_COUNT(undos, struct undo) && !*done; i++) {
        const char *name = ARRAY_ITEMS(undos, struct undo)[i].item.row->name;
        if (strncmp(name, "tls-", strlen("tls-")) != 0) continue;
        struct error err;
        *done = encryption_configure(s, &err) == STATUS_OK;
        if (*done) break;
        logger_write(&s->log, LEVEL_WARNING, "CONFIG SET failed: %s", err.message);
        return fail_to_set(call, slice_of(name),
                           "Unable to update TLS configuration. Check server logs.");
    }
    return STATUS_OK;
}

/* Sets `*tried` to the kinds whose old sockets are gone. */
static enum status listen_anew(struct call *call, const struct buffer *undos, unsigned *tried) {
    struct server *s = call_server(call);
    const char *port = NULL;
    unsigned kinds = has_changed(undos, "bind") ? LISTENERS_ALL : 0;
    for (size_t i = 0; i < LISTENER_KINDS; i++) {
        if (!has_changed(undos, listener_port_settings[i])) continue;
        port = listener_port_settings[i];
        kinds |= 1U << i;
    }
    if (!kinds) return STATUS_OK;
    struct slice name = slice_of(port ? port : "bind");
    if (s->loading) return fail_to_set(call, name, "it cannot change while the data loads");
    *tried = kinds;
    struct error err;
    if (listeners_reopen_tcp(s, kinds, &err) == STATUS_OK) return STATUS_OK;
    logger_write(&s->log, LEVEL_WARNING, "CONFIG SET failed: %s", err.message);
    return fail_to_set(call, name,
                       port ? "Unable to listen on this port"
                            : "Failed to bind to specified addresses.");
}

static void roll_back(struct server *s, const struct buffer *undos, struct renewals renewed) {
    struct error err;
    enum status st = STATUS_OK;
    for (size_t i = 0; i < ARRAY_COUNT(undos, struct undo) && st == STATUS_OK; i++) {
        const struct undo *undo = &ARRAY_ITEMS(undos, struct undo)[i];
        st = setting_parse(undo->item.row, undo->item.values, buffer_slice(&undo->old_value), &err);
    }
    if (st == STATUS_OK && renewed.tls) st = encryption_configure(s, &err);
    if (st == STATUS_OK && renewed.listeners) st = listeners_reopen_tcp(s, renewed.listeners, &err);
    if (st == STATUS_OK) st = store_apply_settings(s->store, &err);
    if (st != STATUS_OK)
        logger_write(&s->log, LEVEL_WARNING, "Cannot undo CONFIG SET: %s", err.message);
}

static void follow_up(struct call *call) {
    struct server *s = call_server(call);
    slowlog_trim(&s->slowlog, (size_t)s->settings->slowlog_max_len);
    timing_update(s);
    if (!s->settings->metrics_port)
        s->write_ages = (struct write_ages){0}; /* They would go stale. */
    replication_apply_settings(s->replication);
    for (size_t i = 2; i < call->argc; i += 2) {
        if (slice_is(call->argv[i], "requirepass")) access_adopt_requirepass(s);
        const char *ignored = directive_find_ignored(call->argv[i]);
        if (ignored && config_note_ignored(s->config, ignored, call->argv[i + 1]))
            logger_write(&s->log, LEVEL_NOTICE,
                         "Ignoring CONFIG SET %s, which has no meaning in cairn", ignored);
    }
}

/* Sets all or none. */
static enum status cmd_set(struct call *call) {
    if (call->argc % 2) return call_fail_syntax(call);
    struct buffer undos = {0};
    enum status st = STATUS_OK;
    for (size_t i = 2; i < call->argc && st == STATUS_OK; i += 2) st = set_one(call, i, &undos);
    struct renewals renewed = {0};
    if (st == STATUS_OK) st = configure_tls(call, &undos, &renewed.tls);
    if (st == STATUS_OK) st = listen_anew(call, &undos, &renewed.listeners);
    if (st == STATUS_OK) st = apply(call);
    if (st == STATUS_OK)
        follow_up(call);
    else
        roll_back(call_server(call), &undos, renewed);
    for (size_t i = 0; i < ARRAY_COUNT(&undos, struct undo); i++)
        buffer_free(&ARRAY_ITEMS(&undos, struct undo)[i].old_value);
    buffer_free(&undos);
    return st == STATUS_OK ? reply_ok(call->reply) : st;
}

static enum status cmd_resetstat(struct call *call) {
    call_server(call)->stats = (struct server_stats){0};
    call->engine->stats = (struct engine_stats){0};
    registry_reset_stats(call->engine->registry);
    replication_reset_stats(call_server(call)->replication);
    return reply_ok(call->reply);
}

static enum status cmd_rewrite(struct call *call) {
    struct server *s = call_server(call);
    if (!s->config->path) return call_fail(call, "ERR The server is running without a config file");
    /* A relative `dir` would be another, empty folder for a start from somewhere else. */
    struct config_view wanted = server_config(s);
    struct store_settings store = *wanted.store;
    char dir[PATH_MAX];
    if (s->config->dir_given && store.dir[0] != '/' && realpath(store.dir, dir)) store.dir = dir;
    store_settings_forget_choices(&store);
    wanted.store = &store;

    struct error err;
    struct buffer users = {0};
    if (!s->settings->aclfile[0]) users_write_config(&s->users, s->config, &users);
    enum status st = config_rewrite_file(s->config->path, wanted, buffer_slice(&users), &err);
    buffer_free(&users);
    if (st != STATUS_OK) {
        logger_write(&s->log, LEVEL_WARNING, "CONFIG REWRITE failed: %s", err.message);
        return call_fail(call, "ERR Rewriting config file: %s", err.message);
    }
    if (!s->config->replicaof_is_flag) replication_note_rewrite(s->replication);
    logger_write(&s->log, LEVEL_NOTICE, "CONFIG REWRITE has updated %s", s->config->path);
    return reply_ok(call->reply);
}

/* Going by its name takes in Redis's own, such as masterauth and tls-key-file-pass, and most
 * misspellings. */
static bool names_password(struct slice word) {
    for (size_t at = 0; at < word.size; at++) {
        struct slice part = slice_prefix(slice_after(word, at), 4);
        if (slice_is(part, "pass") || slice_is(part, "auth") || slice_is(part, "user")) return true;
    }
    return false;
}

/* A password may be joined to its setting's name, or have spaces and so run on over many words. */
static bool may_hold_password(const struct slice *argv, size_t index) {
    for (size_t i = 2; i < index; i++)
        if (names_password(argv[i])) return true;
    struct slice word = argv[index];
    return names_password(word) &&
           (memchr(word.data, '=', word.size) || memchr(word.data, ' ', word.size));
}

/* clang-format off */
static const struct command subcommands[] = {
    {.name = "get", .run = cmd_get, .arity = -3, .flags = CMD_OPERATOR, .syntax = "parameter...",
     .summary = "Gives the settings whose names match any of the patterns.",
     .difference = "A directive that has no meaning in cairn gives what it was set to, or Redis's "
                   "default. A few, such as `hz` and `lazyfree-lazy-expire`, always give the "
                   "value that describes cairn."},
    {.name = "resetstat", .run = cmd_resetstat, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Sets INFO's counters back to zero."},
    {.name = "rewrite", .run = cmd_rewrite, .arity = 2, .flags = CMD_OPERATOR, .syntax = "",
     .summary = "Writes the settings in use to the config file, keeping its other lines."},
    {.name = "set", .run = cmd_set, .arity = -4, .flags = CMD_OPERATOR,
     .is_secret = may_hold_password, .syntax = "<parameter value>...",
     .summary = "Changes settings: all of them or none.",
     .difference = "A directive that has no meaning in cairn is accepted with any value and named "
                   "in the log. CONFIG REWRITE does not write it."},
    {0},
};

const struct command config_commands[] = {
    {.name = "config", .arity = -2, .subcommands = subcommands,
     .summary = "Reads and changes settings.",
     .flags = CMD_SHOWS_NO_DATA},
    {0},
};
/* clang-format on */
