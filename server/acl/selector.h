/* Builds a selector (engine/client/user.h) from the rules for commands, keys and channels. */
#pragma once

#include "engine/call/registry.h"
#include "engine/client/user.h"

enum { ACL_LIST_MAX = 16384 }; /* of a user's passwords or selectors, or one's rules of a kind */

enum rule_fault {
    FAULT_NONE,
    FAULT_SYNTAX,
    FAULT_UNKNOWN_NAME,
    FAULT_ARGUMENT_OF_SUBCOMMAND,
    FAULT_AFTER_ALL_KEYS,
    FAULT_AFTER_ALL_CHANNELS,
    FAULT_BAD_HASH,
    FAULT_NO_SUCH_PASSWORD,
    FAULT_UNMATCHED_PARENTHESIS,
    FAULT_TOO_LONG,
    FAULT_TOO_MANY,
};

/* Whether it can stand in a line of rules: it has no white space and no NUL. */
bool acl_is_one_word(struct slice text);

/* All zeros is a selector that allows nothing. */
void selector_free(struct selector *s);
struct selector selector_copy(const struct selector *s);
/* After a fault the selector is fit only to be freed. */
MUST_USE enum rule_fault selector_apply(struct selector *s, struct slice rule,
                                        const struct registry *registry);
bool selector_allows_all(const struct selector *s);
