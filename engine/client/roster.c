#include "engine/client/roster.h"

#include <assert.h>

#include "engine/base/alloc.h"
#include "engine/client/client.h"

/* Most clients have only a few names, which are quicker to go through than to index. */
enum { UNINDEXED_MAX = 8 };

static struct slice name_of(const void *topic) {
    return topic_name(topic);
}

static const struct table_type topic_table_type = {.key = name_of};

static struct slice member_key(const void *member) {
    return slice_make(&((const struct member *)member)->topic, 2 * sizeof(void *));
}
_Static_assert(offsetof(struct member, client) == offsetof(struct member, topic) + sizeof(void *),
               "the key is one run of bytes");

static const struct table_type member_table_type = {.key = member_key};

static uint64_t member_hash(const struct member *member) {
    return table_hash(&member->topic->roster->index, member_key(member));
}

struct roster *rosters_new(size_t count, const struct hash_secret *secret) {
    struct roster *rosters = mem_alloc(count * sizeof *rosters);
    for (size_t i = 0; i < count; i++) {
        table_init(&rosters[i].topics, &topic_table_type, secret);
        table_init(&rosters[i].index, &member_table_type, secret);
    }
    return rosters;
}

void rosters_free(struct roster *rosters, size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert(rosters[i].topics.count == 0);
        table_clear(&rosters[i].topics, NULL);
        table_clear(&rosters[i].index, NULL);
    }
    mem_free(rosters);
}

/* A member only ever moves up its client's list, so one that is not indexed is among the first. */
static struct member *find_member(struct topic *topic, const struct client *client,
                                  struct link *memberships, bool *has_many) {
    *has_many = false;
    struct link *link = memberships->next;
    for (size_t i = 0; i < UNINDEXED_MAX; i++, link = link->next) {
        if (link == memberships) return NULL;
        if (MEMBER_OF_CLIENT(link)->topic == topic) return MEMBER_OF_CLIENT(link);
    }
    *has_many = true;
    const struct member wanted = {.topic = topic, .client = (struct client *)client};
    return table_get(&topic->roster->index, member_key(&wanted));
}

static struct topic *add_topic(struct roster *r, struct slice name) {
    struct topic *topic = mem_alloc(sizeof *topic + name.size);
    *topic = (struct topic){.roster = r, .name_size = name.size};
    link_init(&topic->members);
    link_init(&topic->queued);
    slice_copy(topic->name, name);
    table_insert(&r->topics, topic, table_hash(&r->topics, name));
    return topic;
}

bool roster_join(struct roster *r, struct slice name, struct client *client,
                 struct link *memberships) {
    struct topic *topic = roster_find(r, name);
    if (!topic) topic = add_topic(r, name);
    bool has_many;
    if (find_member(topic, client, memberships, &has_many)) return false;
    struct member *member = mem_alloc(sizeof *member);
    *member = (struct member){.topic = topic, .client = client, .is_indexed = has_many};
    if (has_many) table_insert(&r->index, member, member_hash(member));
    topic->is_told = false;
    link_before(&topic->members, &member->in_topic);
    link_before(memberships, &member->in_client);
    topic->member_count++;
    client->membership_bytes += sizeof *member + name.size;
    return true;
}

static void remove_member(struct member *member) {
    struct topic *topic = member->topic;
    if (member->is_indexed)
        table_take(&topic->roster->index, member_key(member), member_hash(member));
    link_remove(&member->in_topic);
    link_remove(&member->in_client);
    member->client->membership_bytes -= sizeof *member + topic->name_size;
    mem_free(member);
    if (--topic->member_count) return;

    struct table *topics = &topic->roster->topics;
    table_take(topics, topic_name(topic), table_hash(topics, topic_name(topic)));
    link_remove(&topic->queued);
    mem_free(topic);
}

bool roster_leave(struct roster *r, struct slice name, const struct client *client,
                  struct link *memberships) {
    struct topic *topic = roster_find(r, name);
    bool has_many;
    struct member *member = topic ? find_member(topic, client, memberships, &has_many) : NULL;
    if (member) remove_member(member);
    return member != NULL;
}

void roster_leave_all(struct link *memberships) {
    while (!link_alone(memberships)) remove_member(MEMBER_OF_CLIENT(memberships->next));
}
