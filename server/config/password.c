#include "server/config/password.h"

#include <sha2.h>

static void hash_text(struct slice text, uint8_t hash[PASSWORD_HASH_SIZE]) {
    SHA2_CTX state;
    SHA256Init(&state);
    SHA256Update(&state, text.data, text.size);
    SHA256Final(hash, &state);
}

/* The time that this takes tells of the hashes at most, and so nothing of the passwords. */
static bool has_hash(const struct passwords *p, const uint8_t hash[PASSWORD_HASH_SIZE]) {
    for (size_t i = 0; i < p->count; i++)
        if (memcmp(p->hashes[i], hash, PASSWORD_HASH_SIZE) == 0) return true;
    return false;
}

struct passwords passwords_in_force(const struct passwords *of_user, const char *requirepass) {
    if (of_user->count || !requirepass[0]) return *of_user;
    struct passwords one = {.count = 1};
    hash_text(slice_of(requirepass), one.hashes[0]);
    return one;
}

bool passwords_include(const struct passwords *p, struct slice guess) {
    uint8_t hash[PASSWORD_HASH_SIZE];
    hash_text(guess, hash);
    return has_hash(p, hash);
}

bool passwords_equal(const struct passwords *a, const struct passwords *b) {
    return a->count == b->count && memcmp(a->hashes, b->hashes, a->count * PASSWORD_HASH_SIZE) == 0;
}

static bool parse_hash(struct slice text, uint8_t hash[PASSWORD_HASH_SIZE]) {
    static const char digits[] = "0123456789abcdef";
    if (text.size != 2 * PASSWORD_HASH_SIZE) return false;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(digits, text.data[i], sizeof digits - 1);
        if (!digit) return false;
        hash[i / 2] = (uint8_t)(hash[i / 2] << 4 | (digit - digits));
    }
    return true;
}

/* `rule` is >PASSWORD or #HASH. */
static enum status add_password(struct passwords *p, struct slice rule, struct error *err) {
    uint8_t hash[PASSWORD_HASH_SIZE] = {0};
    if (rule.data[0] == '>')
        hash_text(slice_after(rule, 1), hash);
    else if (!parse_hash(slice_after(rule, 1), hash))
        return error_set(err, STATUS_INVALID, "a password's hash must be 64 lower-case hex digits");
    if (has_hash(p, hash)) return STATUS_OK;
    if (p->count == MAX_PASSWORDS)
        return error_set(err, STATUS_INVALID, "it has over %d passwords", MAX_PASSWORDS);
    memcpy(p->hashes[p->count++], hash, sizeof hash);
    return STATUS_OK;
}

enum right {
    MAY_LOG_IN = 1 << 0,
    ALL_KEYS = 1 << 1,
    ALL_COMMANDS = 1 << 2,
    ALL_CHANNELS = 1 << 3,
    ALL_DATABASES = 1 << 4,
    EVERY_RIGHT = (1 << 5) - 1,
    IMPLIED_RIGHTS = ALL_CHANNELS | ALL_DATABASES, /* Older versions have no words for these. */
};

/* Returns false for a rule that is finer than all or nothing. */
static bool apply_right(struct slice rule, unsigned *rights) {
    static const struct {
        const char *name;
        unsigned grants, revokes;
    } rules[] = {
        {"on", MAY_LOG_IN, 0},
        {"~*", ALL_KEYS, 0},
        {"%RW~*", ALL_KEYS, 0},
        {"allkeys", ALL_KEYS, 0},
        {"resetkeys", 0, ALL_KEYS},
        {"+@all", ALL_COMMANDS, 0},
        {"allcommands", ALL_COMMANDS, 0},
        {"&*", ALL_CHANNELS, 0},
        {"allchannels", ALL_CHANNELS, 0},
        {"resetchannels", 0, ALL_CHANNELS},
        {"alldbs", ALL_DATABASES, 0},
        {"resetdbs", 0, ALL_DATABASES},
        {"sanitize-payload", 0, 0}, /* RESTORE always checks what it is given. */
        {"skip-sanitize-payload", 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!slice_is(rule, rules[i].name)) continue;
        *rights = (*rights | rules[i].grants) & ~rules[i].revokes;
        return true;
    }
    return false;
}

enum status passwords_parse_user(struct passwords *out, const struct slice *words, size_t count,
                                 struct error *err) {
    if (count == 0 || !slice_equal(words[0], SLICE("default"))) return STATUS_NOT_FOUND;
    struct passwords given = {0};
    unsigned rights = IMPLIED_RIGHTS;
    bool is_open = false;
    for (size_t i = 1; i < count; i++) {
        struct slice rule = words[i];
        if (rule.size && (rule.data[0] == '>' || rule.data[0] == '#')) {
            enum status st = add_password(&given, rule, err);
            if (st != STATUS_OK) return st;
        } else if (slice_is(rule, "nopass") || slice_is(rule, "resetpass")) {
            is_open = slice_is(rule, "nopass");
            given.count = 0;
        } else if (!apply_right(rule, &rights)) {
            return STATUS_NOT_FOUND;
        }
    }
    if (rights != EVERY_RIGHT || !(is_open || given.count)) return STATUS_NOT_FOUND;
    *out = given;
    return STATUS_OK;
}

void passwords_format_user(const struct passwords *p, struct buffer *out) {
    buffer_printf(out, "user default on%s", p->count ? "" : " nopass");
    for (size_t i = 0; i < p->count; i++) {
        buffer_append(out, SLICE(" #"));
        for (size_t at = 0; at < PASSWORD_HASH_SIZE; at++)
            buffer_printf(out, "%02x", p->hashes[i][at]);
    }
    buffer_append(out, SLICE(" ~* &* +@all"));
}
