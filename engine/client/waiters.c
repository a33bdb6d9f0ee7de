#include "engine/client/waiters.h"

#include <assert.h>

#include "base/alloc.h"
#include "engine/client/client.h"

/* Most clients have only a few names, which are quicker to go through than to index. */
enum { UNINDEXED_MAX = 8 };

static struct slice name_of(const void *waiters) {
    return waiters_name(waiters);
}

static const struct table_type waiters_table_type = {.key = name_of};

static struct slice member_key(const void *member) {
    return slice_make(&((const struct member *)member)->waiters, 2 * sizeof(void *));
}
_Static_assert(offsetof(struct member, client) == offsetof(struct member, waiters) + sizeof(void *),
               "the key is one run of bytes");

static const struct table_type member_table_type = {.key = member_key};

static uint64_t member_hash(const struct member *member) {
    return table_hash(&member->waiters->waiter_index->members, member_key(member));
}

struct waiter_index *waiter_indexes_new(size_t count, const struct hash_secret *secret) {
    struct waiter_index *indexes = mem_alloc(count * sizeof *indexes);
    for (size_t i = 0; i < count; i++) {
        table_init(&indexes[i].names, &waiters_table_type, secret);
        table_init(&indexes[i].members, &member_table_type, secret);
    }
    return indexes;
}

void waiter_indexes_free(struct waiter_index *indexes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert(indexes[i].names.count == 0);
        table_clear(&indexes[i].names, NULL);
        table_clear(&indexes[i].members, NULL);
    }
    mem_free(indexes);
}

/* A member only ever moves up its client's list, so one that is not indexed is among the first. */
static struct member *find_member(struct waiters *waiters, const struct client *client,
                                  struct link *memberships, bool *has_many) {
    *has_many = false;
    struct link *link = memberships->next;
    for (size_t i = 0; i < UNINDEXED_MAX; i++, link = link->next) {
        if (link == memberships) return NULL;
        if (MEMBER_OF_CLIENT(link)->waiters == waiters) return MEMBER_OF_CLIENT(link);
    }
    *has_many = true;
    const struct member wanted = {.waiters = waiters, .client = (struct client *)client};
    return table_get(&waiters->waiter_index->members, member_key(&wanted));
}

static struct waiters *add_waiters(struct waiter_index *index, struct slice name) {
    struct waiters *waiters = mem_alloc(sizeof *waiters + name.size);
    *waiters = (struct waiters){.waiter_index = index, .name_size = name.size};
    link_init(&waiters->members);
    link_init(&waiters->queued);
    slice_copy(waiters->name, name);
    table_insert(&index->names, waiters, table_hash(&index->names, name));
    return waiters;
}

bool waiters_join(struct waiter_index *index, struct slice name, struct client *client,
                  struct link *memberships) {
    struct waiters *waiters = waiters_find(index, name);
    if (!waiters) waiters = add_waiters(index, name);
    bool has_many;
    if (find_member(waiters, client, memberships, &has_many)) return false;
    struct member *member = mem_alloc(sizeof *member);
    *member = (struct member){.waiters = waiters, .client = client, .is_indexed = has_many};
    if (has_many) table_insert(&index->members, member, member_hash(member));
    waiters->is_told = false;
    link_before(&waiters->members, &member->in_waiters);
    link_before(memberships, &member->in_client);
    waiters->member_count++;
    client->membership_bytes += sizeof *member + name.size;
    return true;
}

static void remove_member(struct member *member) {
    struct waiters *waiters = member->waiters;
    if (member->is_indexed)
        table_take(&waiters->waiter_index->members, member_key(member), member_hash(member));
    link_remove(&member->in_waiters);
    link_remove(&member->in_client);
    member->client->membership_bytes -= sizeof *member + waiters->name_size;
    mem_free(member);
    if (--waiters->member_count) return;

    struct table *names = &waiters->waiter_index->names;
    table_take(names, waiters_name(waiters), table_hash(names, waiters_name(waiters)));
    link_remove(&waiters->queued);
    mem_free(waiters);
}

bool waiters_leave(struct waiter_index *index, struct slice name, const struct client *client,
                   struct link *memberships) {
    struct waiters *waiters = waiters_find(index, name);
    bool has_many;
    struct member *member = waiters ? find_member(waiters, client, memberships, &has_many) : NULL;
    if (member) remove_member(member);
    return member != NULL;
}

void waiters_leave_all(struct link *memberships) {
    while (!link_alone(memberships)) remove_member(MEMBER_OF_CLIENT(memberships->next));
}
