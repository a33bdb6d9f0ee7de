#include "server/acl/users.h"

void users_free(struct users *users) {
    for (size_t i = 0; i < users_count(users); i++) user_free(users_at(users, i));
    buffer_free(&users->sorted);
}

/* Whether there is such a user; `*index` is where it is or would go. */
static bool locate(const struct users *users, struct slice name, size_t *index) {
    size_t low = 0, high = users_count(users);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(slice_of(users_at(users, middle)->name), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < users_count(users) && slice_equal(slice_of(users_at(users, low)->name), name);
}

struct user *users_find(const struct users *users, struct slice name) {
    size_t index;
    return locate(users, name, &index) ? users_at(users, index) : NULL;
}

struct user *users_put(struct users *users, struct user *user) {
    size_t index, count = users_count(users);
    struct user *old = locate(users, slice_of(user->name), &index) ? users_at(users, index) : NULL;
    if (!old) buffer_extend(&users->sorted, sizeof(struct user *));
    struct user **place = ARRAY_ITEMS(&users->sorted, struct user *) + index;
    if (!old) memmove(place + 1, place, (count - index) * sizeof(struct user *));
    *place = user;
    return old;
}

struct user *users_take(struct users *users, struct slice name) {
    size_t index;
    if (!locate(users, name, &index)) return NULL;
    struct user **place = ARRAY_ITEMS(&users->sorted, struct user *) + index, *user = *place;
    users->sorted.size -= sizeof(struct user *);
    memmove(place, place + 1, (users_count(users) - index) * sizeof(struct user *));
    return user;
}
