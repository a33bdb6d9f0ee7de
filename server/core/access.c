#include "server/core/access.h"

#include "base/alloc.h"
#include "server/acl/absent.h"
#include "server/acl/users_file.h"
#include "server/config/config_text.h"
#include "server/core/connection_text.h"

struct rule_context access_rule_context(const struct server *s) {
    return (struct rule_context){s->engine->registry,
                                 s->settings->acl_pubsub_default == CHANNELS_ALL};
}

bool access_is_open(const struct server *s) {
    const struct user *user = users_default(&s->users);
    return user->enabled && user->takes_any_password;
}

void access_greet(const struct server *s, struct connection *c) {
    access_log_in(c, users_default(&s->users));
    c->logged_in = access_is_open(s);
    c->client.needs_auth = !c->logged_in;
}

void access_log_in(struct connection *c, const struct user *user) {
    c->client.user = user;
    c->client.needs_auth = false;
    c->logged_in = true;
    signature_renew(&c->client.signature);
}

/* ---- Refusals ---- */

static void note(struct server *s, const struct connection *c, struct denial_report report) {
    s->denials.totals[report.reason]++;
    struct buffer info = {0};
    connection_describe(s, c, &info);
    report.client_info = slice_prefix(buffer_slice(&info), info.size - 1);
    report.unix_ms = s->engine->clock_us / 1000;
    if (!report.context) report.context = c->client.transaction.open ? "multi" : "toplevel";
    denials_add(&s->denials, &report);
    denials_trim(&s->denials, (size_t)s->settings->acllog_max_len);
    buffer_free(&info);
}

void access_note_failure(struct server *s, const struct connection *c, enum denial_reason reason,
                         struct slice object, struct slice username) {
    note(s, c, (struct denial_report){.reason = reason, .object = object, .username = username});
}

void access_note_denied(void *context, const struct denied_request *denied) {
    struct server *s = context;
    const struct request *request = denied->request;
    bool in_script = denied->origin == ORIGIN_SCRIPT;
    size_t index = denied->denial.index;
    note(s, connection_of(in_script ? s->engine->running : request->client),
         (struct denial_report){
             .reason = denied->denial.reason,
             .context = in_script ? "lua" : NULL,
             .object = index ? request->argv[index]
                             : slice_of(command_for_acl(request->command)->full_name),
             .username = slice_of(request->client->user->name),
         });
}

/* ---- Changes ---- */

/* The rest of its own transaction, if it is the one running, gets NOAUTH. */
static void expel(struct server *s, struct connection *c) {
    access_greet(s, c);
    c->logged_in = false;
    c->client.needs_auth = true;
    if (c == s->current)
        connection_finish(s, c);
    else
        connection_close(s, c, "its user has lost access");
}

/* Moves connections on to the user that now has the name of theirs, which must not yet be freed.
 * With `replaced`, only that user's are concerned. */
static void follow_change(struct server *s, const struct user *replaced) {
    bool is_open = access_is_open(s);
    FOR_EACH_CONNECTION(c, &s->connections, all) {
        if (replaced && c->client.user != replaced) continue;
        c->client.user = users_find(&s->users, slice_of(c->client.user->name));
        if (c->phase < PHASE_DRAINING) c->client.needs_auth = !c->logged_in && !is_open;
        if (!c->client.user || !permission_covers_subscriptions(&c->client)) expel(s, c);
    }
}

void access_put_user(struct server *s, struct user *user) {
    /* Otherwise the next start, or ACL LOAD, would ask for the password again. */
    if (user->takes_any_password && strcmp(user->name, "default") == 0)
        s->settings->requirepass.size = 0;
    struct user *replaced = users_put(&s->users, user);
    if (replaced) follow_change(s, replaced);
    user_free(replaced);
}

bool access_delete_user(struct server *s, struct slice name) {
    struct user *deleted = users_take(&s->users, name);
    if (!deleted) return false;
    follow_change(s, deleted);
    user_free(deleted);
    return true;
}

void access_adopt_requirepass(struct server *s) {
    struct user *user = user_copy(users_default(&s->users));
    user_set_password(user, buffer_slice(&s->settings->requirepass));
    access_put_user(s, user);
}

/* ---- Files ---- */

/* A file that gives the default user no password does not switch `requirepass` off. */
static void settle_default_user(const struct server *s, struct users *users, bool flag_overrides) {
    if (!users_default(users)) user_free(users_put(users, user_new_default()));
    struct user *user = users_default(users);
    struct slice password = buffer_slice(&s->settings->requirepass);
    if (flag_overrides || (password.size && user->takes_any_password))
        user_set_password(user, password);
    else if (password.size && !user_has_password(user, password))
        logger_write(&s->log, LEVEL_WARNING,
                     "requirepass is overridden by the passwords of the `user default` line");
}

enum status access_load_file(struct server *s, struct error *err) {
    char *path = config_resolve_path(s->config, s->settings->aclfile);
    struct rule_context context = access_rule_context(s);
    struct buffer text = {0};
    struct users users = {0};
    enum status st = config_text_load(path, &text, err);
    if (st == STATUS_NOT_FOUND)
        error_set(err, st, "Error loading ACLs, opening file '%s': No such file or directory",
                  path);
    else
        error_wrap(err, st, "Error loading ACLs");
    if (st == STATUS_OK) st = users_read_aclfile(&users, buffer_slice(&text), path, &context, err);
    if (st == STATUS_OK) {
        settle_default_user(s, &users, false);
        struct users old = s->users;
        s->users = users;
        users = old;
        follow_change(s, NULL);
    }
    users_free(&users);
    buffer_free(&text);
    mem_free(path);
    return st;
}

enum status access_save_file(const struct server *s, struct error *err) {
    char *path = config_resolve_path(s->config, s->settings->aclfile);
    struct buffer text = {0};
    users_write_aclfile(&s->users, &text);
    enum status st = config_text_save(path, buffer_slice(&text), err);
    buffer_free(&text);
    mem_free(path);
    return st;
}

/* ---- Start-up ---- */

/* A new name may be meant as a secret, so no message has it. */
static enum status rename_command(struct registry *registry, const struct declaration *d,
                                  struct error *err) {
    const struct command *command = registry_find(registry, d->words[0]);
    if (!command && command_is_absent(d->words[0])) return STATUS_OK;
    if (!command) return error_set(err, STATUS_INVALID, "%s: No such command", d->place);
    if (d->words[1].size && memchr(d->words[1].data, 0, d->words[1].size))
        return error_set(err, STATUS_INVALID, "%s: a name cannot hold a NUL byte", d->place);
    if (registry_rename(registry, command, d->words[1])) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "%s: Target command name already exists", d->place);
}

enum status access_open(struct server *s, struct error *err) {
    const struct config *config = s->config;
    for (size_t i = 0; i < declarations_count(&config->renames); i++) {
        enum status st =
            rename_command(s->engine->registry, declarations_at(&config->renames, i), err);
        if (st != STATUS_OK) return st;
        s->config->engine.renamed = s->engine->registry;
    }
    if (s->settings->aclfile[0] && declarations_count(&config->users))
        return error_set(err, STATUS_INVALID,
                         "%s: there is an aclfile too; keep the users in one of the two",
                         declarations_at(&config->users, 0)->place);
    if (s->settings->aclfile[0]) return access_load_file(s, err);
    struct rule_context context = access_rule_context(s);
    enum status st = users_read_config(&s->users, config, &context, err);
    if (st == STATUS_OK) settle_default_user(s, &s->users, config->requirepass_is_last);
    return st;
}

void access_close(struct server *s) {
    users_free(&s->users);
    denials_trim(&s->denials, 0);
}
