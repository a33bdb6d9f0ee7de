#include "engine/dispatch/permission.h"

#include "base/glob.h"
#include "engine/client/waiters.h"

enum { KEPT_KEY_LIST_BYTES = 4096 };

#define FOR_EACH_SELECTOR(s, user)                                                                 \
    for (const struct selector *(                                                                  \
             s) = ARRAY_ITEMS(&(user)->selectors, struct selector),                                \
           *end_ = (s) ? (s) + ARRAY_COUNT(&(user)->selectors, struct selector) : NULL;            \
         (s) != end_; (s)++)

static bool allows_command(const struct selector *s, const struct request *request) {
    const struct command *command = command_for_acl(request->command);
    if (LIKELY(selector_has_command(s, command->id)) || command->flags & CMD_NO_AUTH) return true;
    const struct first_argument *allowed = ARRAY_ITEMS(&s->first_arguments, struct first_argument);
    for (size_t i = 0; i < ARRAY_COUNT(&s->first_arguments, struct first_argument); i++)
        if (allowed[i].command_id == command->id && request->argc > 1 &&
            slice_is(request->argv[1], allowed[i].text))
            return true;
    return false;
}

/* As in Redis, not even a star matches the empty name. */
static inline bool grant_matches(const struct grant *grant, struct slice name) {
    if (name.size < grant->plain_size) return false;
    /* Plain starts are short and most differ at once, so this beats a call to memcmp. */
    for (size_t i = 0; i < grant->plain_size; i++)
        if (name.data[i] != (uint8_t)grant->pattern[i]) return false;
    if (UNLIKELY(name.size == 0)) return grant->size == 0;
    return grant->is_prefix || glob_match(grant_pattern(grant), name);
}

/* One pattern must give all the rights: two that each give half do not add up. */
static bool allows_key(const struct selector *s, struct slice key, unsigned access) {
    unsigned needed = (access & KEY_ACCESS ? RIGHT_READ : 0) |
                      (access & (KEY_UPDATE | KEY_INSERT | KEY_DELETE) ? RIGHT_WRITE : 0);
    const struct grant *grants = ARRAY_ITEMS(&s->keys, struct grant);
    for (size_t i = 0; i < ARRAY_COUNT(&s->keys, struct grant); i++)
        if ((grants[i].rights & needed) == needed && grant_matches(&grants[i], key)) return true;
    return false;
}

/* A subscription to a pattern needs that very pattern among the rules. */
static bool allows_channel(const struct selector *s, struct slice name, bool is_pattern) {
    const struct grant *grants = ARRAY_ITEMS(&s->channels, struct grant);
    for (size_t i = 0; i < ARRAY_COUNT(&s->channels, struct grant); i++)
        if (is_pattern ? slice_equal(grant_pattern(&grants[i]), name)
                       : grant_matches(&grants[i], name))
            return true;
    return s->all_channels;
}

/* Whether it has one key, in a fixed place, and its row says the most that it may do to it. */
static bool has_lone_key(const struct command *c) {
    const struct key_spec *spec = &c->keys[0];
    return spec->search == KEY_SEARCH_RANGE && spec->first == spec->last && !c->keys[1].access &&
           (!c->find_keys || spec->access & KEY_VARIABLE);
}

/* These two return the index of the first argument that is denied, or 0. */
static size_t denied_key(const struct selector *s, const struct request *request) {
    const struct command *command = request->command;
    if (s->all_keys || !command->keys[0].access) return 0;
    const struct key_spec *spec = &command->keys[0];
    if (has_lone_key(command) && (size_t)spec->first < request->argc &&
        allows_key(s, request->argv[spec->first], spec->access))
        return 0;
    struct buffer *kept = &request->client->engine->checked_keys;
    struct key_list keys = {.uses = *kept};
    size_t count = key_list_find(&keys, command, request->argv, request->argc), i = 0;
    while (i < count && allows_key(s, key_list_at(&keys, i), key_list_access(&keys, i))) i++;
    size_t index = i < count ? key_list_index(&keys, i) : 0;
    if (UNLIKELY(keys.uses.capacity > KEPT_KEY_LIST_BYTES)) key_list_free(&keys);
    *kept = keys.uses;
    return index;
}

static size_t denied_channel(const struct selector *s, const struct request *request) {
    struct channel_spec spec = request->command->channels;
    if (LIKELY(!(spec.use & (CHANNEL_PUBLISH | CHANNEL_SUBSCRIBE))) || s->all_channels) return 0;
    size_t last = spec.last < 0 ? request->argc - (size_t)-spec.last : (size_t)spec.last;
    for (size_t at = (size_t)spec.first; at <= last; at++)
        if (!allows_channel(s, request->argv[at], spec.use & CHANNEL_PATTERN)) return at;
    return 0;
}

static struct denial check_selector(const struct selector *s, const struct request *request) {
    if (!allows_command(s, request)) return (struct denial){DENIED_COMMAND, 0};
    size_t index = denied_key(s, request);
    if (index) return (struct denial){DENIED_KEY, index};
    index = denied_channel(s, request);
    return (struct denial){index ? DENIED_CHANNEL : DENIED_NOTHING, index};
}

struct denial permission_check(const struct user *user, const struct request *request) {
    struct denial furthest = {DENIED_NOTHING, 0};
    FOR_EACH_SELECTOR(s, user) {
        struct denial denial = check_selector(s, request);
        if (LIKELY(!denial.reason)) return denial;
        if (denial.reason > furthest.reason ||
            (denial.reason == furthest.reason && denial.index > furthest.index))
            furthest = denial;
    }
    return furthest;
}

void permission_describe(const struct user *user, const struct request *request,
                         struct denial denial, bool in_detail, struct buffer *out) {
    const char *kind = denial.reason == DENIED_KEY ? "key" : "channel";
    if (denial.reason == DENIED_COMMAND) {
        buffer_printf(out, "User %s has no permissions to run the '%s' command", user->name,
                      command_for_acl(request->command)->full_name);
    } else if (in_detail) {
        buffer_printf(out, "User %s has no permissions to access the '", user->name);
        buffer_append(out, request->argv[denial.index]);
        buffer_printf(out, "' %s", kind);
    } else {
        buffer_printf(out, "No permissions to access a %s", kind);
    }
}

static const char *const lacked_by_queued[] = {
    [DENIED_COMMAND] = "execute the command or subcommand",
    [DENIED_KEY] = "touch the specified keys",
    [DENIED_CHANNEL] = "access one of the channels used as arguments",
};

const char *permission_enforce(const struct request *request, enum origin origin,
                               struct buffer *scratch) {
    const struct client *client = request->client;
    struct denial denial = permission_check(client->user, request);
    if (LIKELY(!denial.reason)) return NULL;
    const struct engine_listener *listener = &client->engine->listener;
    if (listener->denied)
        listener->denied(listener->context, &(struct denied_request){request, origin, denial});
    scratch->size = 0;
    if (origin == ORIGIN_TRANSACTION) {
        buffer_printf(
            scratch,
            "NOPERM ACLs rules changed between the moment the transaction was accumulated "
            "and the EXEC call. This command is no longer allowed for the following "
            "reason: no permission to %s",
            lacked_by_queued[denial.reason]);
    } else {
        buffer_printf(scratch, origin == ORIGIN_SCRIPT ? "ERR ACL failure in script: " : "NOPERM ");
        permission_describe(client->user, request, denial, false, scratch);
    }
    return buffer_string(scratch);
}

static bool reads_any_key(const struct selector *s) {
    const struct grant *grants = ARRAY_ITEMS(&s->keys, struct grant);
    for (size_t i = 0; i < ARRAY_COUNT(&s->keys, struct grant); i++)
        if (grants[i].rights & RIGHT_READ && slice_is(grant_pattern(&grants[i]), "*")) return true;
    return s->all_keys;
}

bool permission_to_read_any_key(const struct call *call) {
    const struct user *user = call->client->user;
    if (!user->is_restricted) return true;
    const struct request request = {
        .client = call->client, .argv = call->argv, .argc = call->argc, .command = call->command};
    FOR_EACH_SELECTOR(s, user) {
        if (reads_any_key(s) && !check_selector(s, &request).reason) return true;
    }
    return false;
}

static bool any_selector_allows_channel(const struct user *user, struct slice name,
                                        bool is_pattern) {
    FOR_EACH_SELECTOR(s, user) {
        if (allows_channel(s, name, is_pattern)) return true;
    }
    return false;
}

bool permission_covers_subscriptions(const struct client *client) {
    for (size_t kind = 0; kind < SUBSCRIPTION_KINDS && client->user->is_restricted; kind++) {
        const struct link *list = &client->subscriptions[kind];
        for (const struct link *at = list->next; at != list; at = at->next)
            if (!any_selector_allows_channel(client->user,
                                             waiters_name(MEMBER_OF_CLIENT(at)->waiters),
                                             kind == SUBSCRIBE_PATTERN))
                return false;
    }
    return true;
}
