#include "server/acl/user.h"

#include <ctype.h>
#include <sha2.h>

#include "base/alloc.h"
#include "base/words.h"

struct password_hash {
    uint8_t bytes[PASSWORD_HASH_BYTES];
};

/* ---- Passwords ---- */

static struct password_hash hash_of(struct slice password) {
    struct password_hash hash;
    SHA2_CTX state;
    SHA256Init(&state);
    SHA256Update(&state, password.data, password.size);
    SHA256Final(hash.bytes, &state);
    return hash;
}

static bool parse_hash(struct slice text, struct password_hash *hash) {
    static const char digits[] = "0123456789abcdef";
    if (text.size != 2 * sizeof hash->bytes) return false;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(digits, text.data[i], sizeof digits - 1);
        if (!digit) return false;
        hash->bytes[i / 2] = (uint8_t)(hash->bytes[i / 2] << 4 | (digit - digits));
    }
    return true;
}

/* The time that this takes tells of the hashes at most, and so nothing of the passwords. */
static uint8_t *find_hash(const struct user *user, struct password_hash hash) {
    for (size_t at = 0; at < user->passwords.size; at += sizeof hash)
        if (memcmp(user->passwords.data + at, &hash, sizeof hash) == 0)
            return user->passwords.data + at;
    return NULL;
}

bool user_has_password(const struct user *user, struct slice guess) {
    return user->takes_any_password || find_hash(user, hash_of(guess));
}

void user_set_password(struct user *user, struct slice password) {
    user->passwords.size = 0;
    user->takes_any_password = password.size == 0;
    if (password.size) *ARRAY_PUSH(&user->passwords, struct password_hash) = hash_of(password);
}

static bool is_password_sign(uint8_t sign) {
    return sign == '>' || sign == '<' || sign == '#' || sign == '!';
}

/* > and < add and remove a password; # and ! do the same by its hash. */
static enum rule_fault apply_password(struct user *user, uint8_t sign, struct slice text) {
    struct password_hash hash = {0};
    if (sign == '>' || sign == '<')
        hash = hash_of(text);
    else if (!parse_hash(text, &hash))
        return FAULT_BAD_HASH;
    struct buffer *passwords = &user->passwords;
    uint8_t *found = find_hash(user, hash);
    if (sign == '<' || sign == '!') {
        if (!found) return FAULT_NO_SUCH_PASSWORD;
        passwords->size -= sizeof hash;
        memmove(found, found + sizeof hash, (size_t)(passwords->data + passwords->size - found));
        return FAULT_NONE;
    }
    user->takes_any_password = false;
    if (found) return FAULT_NONE;
    *ARRAY_PUSH(passwords, struct password_hash) = hash;
    return passwords->size / sizeof hash > ACL_LIST_MAX ? FAULT_TOO_MANY : FAULT_NONE;
}

/* ---- A user's life ---- */

static struct selector *add_selector(struct user *user, const struct rule_context *context) {
    struct selector *s = ARRAY_PUSH(&user->selectors, struct selector);
    *s = (struct selector){.all_channels = context->grants_channels};
    return s;
}

static void keep_selectors(struct user *user, size_t count) {
    for (size_t i = count; i < user_selector_count(user); i++)
        selector_free(&ARRAY_ITEMS(&user->selectors, struct selector)[i]);
    user->selectors.size = count * sizeof(struct selector);
}

static void reset(struct user *user, const struct rule_context *context) {
    user->enabled = user->takes_any_password = user->skips_sanitizing = false;
    user->passwords.size = 0;
    keep_selectors(user, 0);
    add_selector(user, context);
}

struct user *user_new(struct slice name, const struct rule_context *context) {
    struct user *user = mem_alloc(sizeof *user);
    *user = (struct user){.name = mem_copy_string(name), .is_restricted = true};
    reset(user, context);
    return user;
}

struct user *user_new_default(void) {
    struct user *user = user_new(SLICE("default"), &(struct rule_context){.grants_channels = true});
    struct selector *root = ARRAY_ITEMS(&user->selectors, struct selector);
    root->all_keys = root->starts_from_all = true;
    memset(root->commands, 0xff, sizeof root->commands);
    user->enabled = user->takes_any_password = true;
    user->is_restricted = false;
    return user;
}

struct user *user_copy(const struct user *user) {
    struct user *copy = mem_alloc(sizeof *copy);
    *copy = *user;
    copy->name = mem_copy_string(slice_of(user->name));
    copy->passwords = copy->selectors = (struct buffer){0};
    buffer_append(&copy->passwords, buffer_slice(&user->passwords));
    for (size_t i = 0; i < user_selector_count(user); i++)
        *ARRAY_PUSH(&copy->selectors, struct selector) = selector_copy(user_selector(user, i));
    return copy;
}

void user_free(struct user *user) {
    if (!user) return;
    keep_selectors(user, 0);
    buffer_free(&user->selectors);
    buffer_free(&user->passwords);
    mem_free((void *)user->name);
    mem_free(user);
}

/* ---- Rules ---- */

/* `text` is what stands between the parentheses, where quotes work as in a config file. */
static enum rule_fault apply_selector(struct user *user, struct slice text,
                                      const struct rule_context *context) {
    if (user_selector_count(user) > ACL_LIST_MAX) return FAULT_TOO_MANY;
    struct selector *s = add_selector(user, context);
    struct buffer room = {0}, words = {0};
    bool balanced = words_split(text, buffer_reserve(&room, text.size), &words);
    enum rule_fault fault = balanced ? FAULT_NONE : FAULT_SYNTAX;
    for (size_t i = 0; !fault && i < ARRAY_COUNT(&words, struct slice); i++)
        fault = selector_apply(s, ARRAY_ITEMS(&words, struct slice)[i], context->registry);
    buffer_free(&room);
    buffer_free(&words);
    return fault;
}

/* Returns false if the rule is none of the words that concern the user as a whole. */
static bool apply_keyword(struct user *user, struct slice rule,
                          const struct rule_context *context) {
    if (slice_is(rule, "on") || slice_is(rule, "off")) {
        user->enabled = slice_is(rule, "on");
    } else if (slice_is(rule, "nopass") || slice_is(rule, "resetpass")) {
        user->takes_any_password = slice_is(rule, "nopass");
        user->passwords.size = 0;
    } else if (slice_is(rule, "sanitize-payload") || slice_is(rule, "skip-sanitize-payload")) {
        user->skips_sanitizing = !slice_is(rule, "sanitize-payload");
    } else if (slice_is(rule, "clearselectors")) {
        keep_selectors(user, 1);
    } else if (slice_is(rule, "reset")) {
        reset(user, context);
    } else {
        return false;
    }
    return true;
}

static enum rule_fault apply_rule(struct user *user, struct slice rule,
                                  const struct rule_context *context) {
    if (rule.size == 0 || apply_keyword(user, rule, context)) return FAULT_NONE;
    uint8_t sign = rule.data[0];
    if (is_password_sign(sign)) return apply_password(user, sign, slice_after(rule, 1));
    if (sign == '(') return apply_selector(user, slice_make(rule.data + 1, rule.size - 2), context);
    return selector_apply(ARRAY_ITEMS(&user->selectors, struct selector), rule, context->registry);
}

/* The last of the words that make up the rule at `first`, or `count` if it is never closed. */
static size_t last_word_of_rule(const struct slice *words, size_t count, size_t first) {
    if (words[first].size == 0 || words[first].data[0] != '(') return first;
    size_t last = first;
    while (last < count && !(words[last].size && words[last].data[words[last].size - 1] == ')'))
        last++;
    return last;
}

/* A password may have spaces, so all that follows its sign is hidden. */
static void hide_password(struct buffer *rule) {
    for (size_t at = 0; at < rule->size; at++) {
        uint8_t before = at ? rule->data[at - 1] : ' ';
        if (!is_password_sign(rule->data[at]) || !(isspace(before) || strchr("(\"'", before)))
            continue;
        rule->size = at + 1;
        buffer_append(rule, SLICE("(redacted)"));
        return;
    }
}

static enum rule_fault find_unmatched(const struct slice *words, size_t count,
                                      struct culprit *culprit) {
    for (size_t first = 0, last; first < count; first = last + 1) {
        if ((last = last_word_of_rule(words, count, first)) < count) continue;
        culprit->index = first;
        buffer_append(&culprit->text, words[first]);
        return FAULT_UNMATCHED_PARENTHESIS;
    }
    return FAULT_NONE;
}

enum rule_fault user_apply(struct user *user, const struct slice *rules, size_t count,
                           const struct rule_context *context, struct culprit *culprit) {
    struct buffer *rule = &culprit->text;
    enum rule_fault fault = find_unmatched(rules, count, culprit);
    for (size_t at = 0; !fault && at < count; at++) {
        culprit->index = at;
        rule->size = 0;
        for (size_t last = last_word_of_rule(rules, count, at); at < last; at++) {
            buffer_append(rule, rules[at]);
            buffer_append_u8(rule, ' ');
        }
        buffer_append(rule, rules[at]);
        fault = apply_rule(user, buffer_slice(rule), context);
    }
    hide_password(rule);
    user->is_restricted = !selector_allows_all(user_selector(user, 0));
    return fault;
}

const char *rule_fault_text(enum rule_fault fault) {
    static const char *const texts[] = {
        [FAULT_SYNTAX] = "Syntax error",
        [FAULT_UNKNOWN_NAME] = "Unknown command or category name in ACL",
        [FAULT_ARGUMENT_OF_SUBCOMMAND] = "Allowing first-arg of a subcommand is not supported",
        [FAULT_AFTER_ALL_KEYS] =
            ("Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does "
             "not have any effect. Try 'resetkeys' to start with an empty list of patterns"),
        [FAULT_AFTER_ALL_CHANNELS] =
            ("Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and "
             "does not have any effect. Try 'resetchannels' to start with an empty list of "
             "channels"),
        [FAULT_BAD_HASH] = ("The password hash must be exactly 64 characters and contain only "
                            "lowercase hexadecimal characters"),
        [FAULT_NO_SUCH_PASSWORD] =
            "The password you are trying to remove from the user does not exist",
        [FAULT_UNMATCHED_PARENTHESIS] = "Unmatched parenthesis in selector definition",
        [FAULT_TOO_LONG] = "The rule is longer than 4096 bytes",
        [FAULT_TOO_MANY] = "There are more than 16384 rules of this kind",
    };
    return texts[fault];
}
