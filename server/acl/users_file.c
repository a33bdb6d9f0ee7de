#include "server/acl/users_file.h"

#include <ctype.h>

#include "base/text.h"
#include "base/words.h"
#include "server/acl/user_text.h"
#include "server/config/config_text.h"

/* A word that is no rule may be the rest of a password, so it is named by its place. */
static enum status describe_fault(enum rule_fault fault, const struct culprit *culprit,
                                  struct error *err) {
    if (fault != FAULT_UNKNOWN_NAME)
        return error_set(err, STATUS_INVALID, "%s, at word %zu after the name",
                         rule_fault_text(fault), culprit->index + 1);
    struct buffer shown = {0};
    text_append_printable(&shown, slice_prefix(buffer_slice(&culprit->text), TEXT_BRIEF_BYTES));
    error_set(err, STATUS_INVALID, "Error in applying operation '%s': %s", buffer_string(&shown),
              rule_fault_text(fault));
    buffer_free(&shown);
    return STATUS_INVALID;
}

/* `words` are the name and the rules. */
static enum status declare(struct users *users, const struct slice *words, size_t count,
                           const struct rule_context *context, struct error *err) {
    if (!acl_is_one_word(words[0]))
        return error_set(err, STATUS_INVALID, "Usernames can't contain spaces or null characters");
    struct user *user = user_new(words[0], context);
    user_free(users_put(users, user));
    struct culprit culprit = {0};
    enum rule_fault fault = user_apply(user, words + 1, count - 1, context, &culprit);
    enum status st = fault ? describe_fault(fault, &culprit, err) : STATUS_OK;
    buffer_free(&culprit.text);
    return st;
}

/* ---- The aclfile ---- */

static void split_at_blanks(struct slice line, struct buffer *words) {
    words->size = 0;
    for (size_t start = 0, end = 0; end <= line.size; end++) {
        if (end < line.size && !isspace(line.data[end])) continue;
        if (end > start)
            *ARRAY_PUSH(words, struct slice) = slice_make(line.data + start, end - start);
        start = end + 1;
    }
}

/* The user whose name is empty is written with nothing between two spaces. */
static bool has_empty_name(struct slice line) {
    return slice_is(slice_prefix(line, 9), "user  on ") ||
           slice_is(slice_prefix(line, 10), "user  off ");
}

static enum status read_line(struct users *users, const struct config_line *line,
                             struct buffer *room, const struct rule_context *context,
                             struct error *err) {
    split_at_blanks(line->text, room);
    struct slice *words = ARRAY_ITEMS(room, struct slice);
    size_t count = ARRAY_COUNT(room, struct slice);
    if (count == 0 || words[0].data[0] == '#') return STATUS_OK;
    if (count < 2 || !slice_is(words[0], "user"))
        return error_set(err, STATUS_INVALID,
                         "should start with user keyword followed by the username");
    size_t name_at = has_empty_name(line->text) ? 0 : 1;
    words[0].size = 0;
    if (!users_find(users, words[name_at]))
        return declare(users, words + name_at, count - name_at, context, err);
    struct buffer name = {0};
    text_append_brief(&name, words[name_at]);
    error_set(err, STATUS_INVALID, "Duplicate user '%s' found on line %zu", buffer_string(&name),
              line->number);
    buffer_free(&name);
    return STATUS_INVALID;
}

enum status users_read_aclfile(struct users *users, struct slice text, const char *origin,
                               const struct rule_context *context, struct error *err) {
    enum status st = config_text_check(text, origin, err);
    struct buffer words = {0};
    struct config_line line = config_text_start(text);
    while (st == STATUS_OK && config_text_next(&line)) {
        st = read_line(users, &line, &words, context, err);
        if (st != STATUS_OK && memmem(line.text.data, line.text.size, "\xc2\xa0", 2))
            error_wrap(err, st, "the line has a no-break space");
        error_wrap(err, st, "%s:%zu", origin, line.number);
    }
    config_text_end(&line);
    buffer_free(&words);
    return st;
}

void users_write_aclfile(const struct users *users, struct buffer *out) {
    for (size_t i = 0; i < users_count(users); i++) {
        user_append_line(users_at(users, i), out);
        buffer_append_u8(out, '\n');
    }
}

/* ---- The config file ---- */

/* Redis 6.0 had no rules for channels, so its line for a default user with every right has none. */
static bool predates_channels(const struct declaration *d, const struct user *user) {
    struct selector root = *user_selector(user, 0);
    root.all_channels = true;
    for (size_t i = 1; i < d->word_count; i++)
        if (slice_is(d->words[i], "resetchannels")) return false;
    return slice_equal(d->words[0], SLICE("default")) && !root.channels.size &&
           selector_allows_all(&root);
}

enum status users_read_config(struct users *users, const struct config *config,
                              const struct rule_context *context, struct error *err) {
    struct rule_context with_channels = {context->registry, .grants_channels = true};
    enum status st = STATUS_OK;
    for (size_t i = 0; st == STATUS_OK && i < declarations_count(&config->users); i++) {
        const struct declaration *d = declarations_at(&config->users, i);
        st = declare(users, d->words, d->word_count, context, err);
        if (st == STATUS_OK && predates_channels(d, users_find(users, d->words[0])))
            st = declare(users, d->words, d->word_count, &with_channels, err);
        error_wrap(err, st, "%s", d->place);
    }
    return st;
}

static void write_config_line(struct slice name, struct slice rules, struct buffer *out) {
    buffer_append(out, SLICE("user "));
    text_append_word(out, name);
    for (struct slice word; (word = words_take_plain(&rules)).size;) {
        buffer_append_u8(out, ' ');
        text_append_word(out, word);
    }
    buffer_append_u8(out, '\n');
}

static bool follow_from_requirepass(const struct users *users, const struct buffer *requirepass) {
    struct user *implied = user_new_default();
    user_set_password(implied, buffer_slice(requirepass));
    struct buffer expected = {0}, actual = {0};
    user_append_rules(implied, &expected);
    user_append_rules(users_default(users), &actual);
    bool same = slice_equal(buffer_slice(&expected), buffer_slice(&actual));
    buffer_free(&expected);
    buffer_free(&actual);
    user_free(implied);
    return same && users_count(users) == 1;
}

void users_write_config(const struct users *users, const struct config *config,
                        struct buffer *out) {
    const struct declarations *declared = &config->users;
    if (!declarations_count(declared) &&
        follow_from_requirepass(users, &config->server.requirepass))
        return;
    struct buffer rules = {0};
    for (size_t i = 0; i < users_count(users); i++, rules.size = 0) {
        user_append_rules(users_at(users, i), &rules);
        write_config_line(slice_of(users_at(users, i)->name), buffer_slice(&rules), out);
    }
    buffer_free(&rules);
    /* An included file is not rewritten, and would bring a deleted user back. */
    for (size_t i = 0; i < declarations_count(declared); i++) {
        const struct declaration *d = declarations_at(declared, i);
        if (d->is_included && !users_find(users, d->words[0]) &&
            declarations_find(declared, d->words[0]) == d)
            write_config_line(d->words[0], SLICE("off"), out);
    }
}
