/* A set of users, in the order of their names. All zeros is an empty one. */
#pragma once

#include "server/acl/user.h"

struct users {
    struct buffer sorted; /* of struct user *, owned */
};

void users_free(struct users *users);
struct user *users_find(const struct users *users, struct slice name); /* or NULL */
/* Takes `user` over. Returns the one of that name which it replaces, for the caller to free. */
MUST_USE struct user *users_put(struct users *users, struct user *user);
/* Returns the user, for the caller to free, or NULL. */
MUST_USE struct user *users_take(struct users *users, struct slice name);

static inline size_t users_count(const struct users *users) {
    return ARRAY_COUNT(&users->sorted, struct user *);
}

static inline struct user *users_at(const struct users *users, size_t index) {
    return ARRAY_ITEMS(&users->sorted, struct user *)[index];
}

static inline struct user *users_default(const struct users *users) {
    return users_find(users, SLICE("default"));
}
