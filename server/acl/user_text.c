#include "server/acl/user_text.h"

/* Words on their way to `out`. */
struct words {
    struct buffer *out;
    bool in_parentheses;
    size_t count;
};

/* Between parentheses a quote or a final ")" would be misread, unless the word is quoted. */
static void put(struct words *w, const char *sign, const char *text) {
    struct buffer word = {0};
    buffer_printf(&word, "%s%s", sign, text);
    if (w->count++) buffer_append_u8(w->out, ' ');
    if (w->in_parentheses && (strpbrk(text, "\"'") || word.data[word.size - 1] == ')'))
        buffer_append_quoted(w->out, buffer_slice(&word));
    else
        buffer_append(w->out, buffer_slice(&word));
    buffer_free(&word);
}

static void put_keys(struct words *w, const struct selector *s) {
    static const char *const signs[] = {
        [RIGHT_READ] = "%R~", [RIGHT_WRITE] = "%W~", [RIGHT_BOTH] = "~"};
    if (s->all_keys) put(w, "~", "*");
    const struct grant *grants = ARRAY_ITEMS(&s->keys, struct grant);
    size_t count = ARRAY_COUNT(&s->keys, struct grant);
    for (size_t i = 0; i < count; i++) {
        /* ~* would replace the patterns before it, and refuse those after it. */
        bool hides_rest =
            grants[i].rights == RIGHT_BOTH && count > 1 && slice_is(grant_pattern(&grants[i]), "*");
        put(w, hides_rest ? "%RW~" : signs[grants[i].rights], grants[i].pattern);
    }
}

static void put_channels(struct words *w, const struct selector *s) {
    if (s->all_channels) put(w, "&", "*");
    for (size_t i = 0; i < ARRAY_COUNT(&s->channels, struct grant); i++)
        put(w, "&", ARRAY_ITEMS(&s->channels, struct grant)[i].pattern);
}

static void put_commands(struct words *w, const struct selector *s) {
    put(w, s->starts_from_all ? "+" : "-", "@all");
    for (size_t i = 0; i < ARRAY_COUNT(&s->command_rules, char *); i++)
        put(w, "", ARRAY_ITEMS(&s->command_rules, char *)[i]);
}

static void put_selector(struct words *w, const struct selector *s) {
    put_keys(w, s);
    if (!s->all_channels) put(w, "", "resetchannels"); /* whatever `acl-pubsub-default` will be */
    put_channels(w, s);
    put_commands(w, s);
}

enum { FLAGS_MAX = 3 };

static size_t list_flags(const struct user *user, const char *flags[FLAGS_MAX]) {
    size_t count = 0;
    flags[count++] = user->enabled ? "on" : "off";
    if (user->takes_any_password) flags[count++] = "nopass";
    flags[count++] = user->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload";
    return count;
}

struct hash_text {
    char digits[2 * PASSWORD_HASH_BYTES + 1];
};

static size_t password_count(const struct user *user) {
    return user->passwords.size / PASSWORD_HASH_BYTES;
}

static struct hash_text hash_text_at(const struct user *user, size_t index) {
    const uint8_t *hash = user->passwords.data + index * PASSWORD_HASH_BYTES;
    struct hash_text text = {0};
    for (size_t i = 0; i + 1 < sizeof text.digits; i++)
        text.digits[i] = "0123456789abcdef"[i % 2 ? hash[i / 2] & 15 : hash[i / 2] >> 4];
    return text;
}

void user_append_rules(const struct user *user, struct buffer *out) {
    struct words w = {.out = out};
    const char *flags[FLAGS_MAX];
    for (size_t i = 0, count = list_flags(user, flags); i < count; i++) put(&w, "", flags[i]);
    for (size_t i = 0; i < password_count(user); i++) put(&w, "#", hash_text_at(user, i).digits);
    put_selector(&w, user_selector(user, 0));
    for (size_t i = 1; i < user_selector_count(user); i++) {
        buffer_append(out, SLICE(" ("));
        put_selector(&(struct words){.out = out, .in_parentheses = true}, user_selector(user, i));
        buffer_append_u8(out, ')');
    }
}

void user_append_line(const struct user *user, struct buffer *out) {
    buffer_printf(out, "user %s ", user->name);
    user_append_rules(user, out);
}

/* Three pairs of a map. */
static void reply_selector(const struct selector *s, struct reply *reply) {
    static const struct {
        const char *name;
        void (*put)(struct words *w, const struct selector *s);
    } parts[] = {{"commands", put_commands}, {"keys", put_keys}, {"channels", put_channels}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct buffer text = {0};
        parts[i].put(&(struct words){.out = &text}, s);
        reply_text(reply, parts[i].name), reply_bulk(reply, buffer_slice(&text));
        buffer_free(&text);
    }
}

enum status user_reply(const struct user *user, struct reply *reply) {
    const char *flags[FLAGS_MAX];
    size_t flag_count = list_flags(user, flags);
    reply_map(reply, 6);
    reply_text(reply, "flags"), reply_set(reply, flag_count);
    for (size_t i = 0; i < flag_count; i++) reply_text(reply, flags[i]);
    reply_text(reply, "passwords"), reply_array(reply, password_count(user));
    for (size_t i = 0; i < password_count(user); i++)
        reply_text(reply, hash_text_at(user, i).digits);
    reply_selector(user_selector(user, 0), reply);
    reply_text(reply, "selectors"), reply_array(reply, user_selector_count(user) - 1);
    for (size_t i = 1; i < user_selector_count(user); i++) {
        reply_map(reply, 3);
        reply_selector(user_selector(user, i), reply);
    }
    return STATUS_OK;
}
