#include "engine/client/roster.h"

#include <assert.h>

#include "engine/base/alloc.h"

static struct slice name_of(const void *topic) {
    return topic_name(topic);
}

static const struct table_type topic_table_type = {.key = name_of};

struct roster *rosters_new(size_t count, const struct hash_secret *secret) {
    struct roster *rosters = mem_alloc(count * sizeof *rosters);
    for (size_t i = 0; i < count; i++) table_init(&rosters[i].topics, &topic_table_type, secret);
    return rosters;
}

void rosters_free(struct roster *rosters, size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert(rosters[i].topics.count == 0);
        table_clear(&rosters[i].topics, NULL);
    }
    mem_free(rosters);
}

/* Goes along both lists at once, so the cost is that of the shorter. */
static struct member *find_member(const struct topic *topic, const struct client *client,
                                  struct link *memberships) {
    struct link *of_topic = topic->members.next, *of_client = memberships->next;
    for (; of_topic != &topic->members && of_client != memberships;
         of_topic = of_topic->next, of_client = of_client->next) {
        if (MEMBER_OF_TOPIC(of_topic)->client == client) return MEMBER_OF_TOPIC(of_topic);
        if (MEMBER_OF_CLIENT(of_client)->topic == topic) return MEMBER_OF_CLIENT(of_client);
    }
    return NULL;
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
    if (find_member(topic, client, memberships)) return false;
    struct member *member = mem_alloc(sizeof *member);
    *member = (struct member){.topic = topic, .client = client};
    link_before(&topic->members, &member->in_topic);
    link_before(memberships, &member->in_client);
    topic->member_count++;
    return true;
}

static void remove_member(struct member *member) {
    struct topic *topic = member->topic;
    link_remove(&member->in_topic);
    link_remove(&member->in_client);
    mem_free(member);
    if (--topic->member_count) return;

    struct table *topics = &topic->roster->topics;
    table_take(topics, topic_name(topic), table_hash(topics, topic_name(topic)));
    link_remove(&topic->queued);
    mem_free(topic);
}

bool roster_leave(struct roster *r, struct slice name, const struct client *client,
                  struct link *memberships) {
    const struct topic *topic = roster_find(r, name);
    struct member *member = topic ? find_member(topic, client, memberships) : NULL;
    if (member) remove_member(member);
    return member != NULL;
}

void roster_leave_all(struct link *memberships) {
    while (!link_alone(memberships)) remove_member(MEMBER_OF_CLIENT(memberships->next));
}
