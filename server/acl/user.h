/* Builds a user (engine/client/user.h) from ACL rules, such as: on >secret ~app:* +@read (+set ~x)
 */
#pragma once

#include "server/acl/selector.h"

/* What the meaning of rules depends on. */
struct rule_context {
    const struct registry *registry;
    bool grants_channels; /* `acl-pubsub-default`: whether a new selector has them all */
};

/* Off, and allowed nothing. `name` must pass acl_is_one_word. */
struct user *user_new(struct slice name, const struct rule_context *context);
/* On, and allowed everything without a password. */
struct user *user_new_default(void);
struct user *user_copy(const struct user *user);
void user_free(struct user *user); /* Accepts NULL. */

/* The rule that has a fault. Start from all zeros, and free `text`. */
struct culprit {
    size_t index;       /* of its first word */
    struct buffer text; /* with any password hidden */
};

/* Applies the rules in order. A selector in parentheses may be spread over several. After a fault
 * the user is fit only to be freed. */
MUST_USE enum rule_fault user_apply(struct user *user, const struct slice *rules, size_t count,
                                    const struct rule_context *context, struct culprit *culprit);
const char *rule_fault_text(enum rule_fault fault);

/* Makes it the only password; with an empty one, any will do. */
void user_set_password(struct user *user, struct slice password);
bool user_has_password(const struct user *user, struct slice guess);

static inline const struct selector *user_selector(const struct user *user, size_t index) {
    return &ARRAY_ITEMS(&user->selectors, struct selector)[index];
}

static inline size_t user_selector_count(const struct user *user) {
    return ARRAY_COUNT(&user->selectors, struct selector);
}
