#include "tools/crashtest/likeness.h"

#include "base/hash.h"
#include "engine/client/reply_reader.h"
#include "engine/dispatch/dispatch.h"
#include "tools/crashtest/transcript.h"
#include "tools/workload/draft.h"

enum rule {
    SAME_BYTES,
    SAME_FIELDS, /* but for when consumers were last seen, which an empty poll does not log */
    SAME_ITEMS,  /* in any order */
    SAME_SIZE,   /* or both null, or the same error */
    SAME_KIND,   /* the same, whatever the size */
    REAL_SAMPLE, /* of the same size, and all of it in a full listing */
    REAL_PAGE,   /* a cursor, and items that are all in a full listing */
};

/* The first row that names the command applies. In a listing, "" stands for the request's key. */
static const struct variation {
    const char *commands;
    enum rule rule;
    const char *listing[5];
} variations[] = {
    {"keys|smembers|sinter|sunion|sdiff|hgetall|hkeys|hvals", SAME_ITEMS, {0}},
    {"randomkey", REAL_SAMPLE, {"KEYS", "*"}},
    {"srandmember", REAL_SAMPLE, {"SMEMBERS", ""}},
    {"hrandfield", REAL_SAMPLE, {"HGETALL", ""}},
    {"zrandmember", REAL_SAMPLE, {"ZRANGE", "", "0", "-1", "WITHSCORES"}},
    {"scan", REAL_PAGE, {"KEYS", "*"}},
    {"sscan", REAL_PAGE, {"SMEMBERS", ""}},
    {"hscan", REAL_PAGE, {"HGETALL", ""}},
    {"zscan", REAL_PAGE, {"ZRANGE", "", "0", "-1", "WITHSCORES"}},
    {"xinfo", SAME_FIELDS, {0}},
    {"object|memory|dump", SAME_KIND, {0}},
};

static struct variation variation_of(const struct command *command, const struct slice *argv,
                                     size_t argc) {
    if (!command) return (struct variation){0};
    const struct command *named = command->parent ? command->parent : command;
    for (size_t i = 0; i < COUNT_OF(variations); i++)
        if (name_among(slice_of(named->name), variations[i].commands)) return variations[i];
    /* A set's own order is luck, and shows where its members have no weights, or equal ones. */
    bool is_sort = name_among(argv[0], "sort|sort_ro");
    for (size_t i = 2; is_sort && i < argc; i++)
        if (slice_is(argv[i], "by")) return (struct variation){.rule = SAME_SIZE};
    return (struct variation){0};
}

static uint64_t digest_in_any_order(struct cursor items) {
    uint64_t sum = 0;
    while (items.left) sum += hash_checksum(0, transcript_take_reply(&items));
    return sum;
}

static bool have_same_fields(struct cursor in_a, struct cursor in_b) {
    bool may_differ = false;
    for (struct reply_item a, b; in_a.left && reply_read(&in_a, &a) && reply_read(&in_b, &b);) {
        if (a.kind != b.kind || (!may_differ && !slice_equal(a.text, b.text))) return false;
        may_differ = a.kind == REPLY_KIND_BULK && name_among(a.text, "idle|seen-time");
    }
    return !in_a.failed && !in_b.failed && in_b.left == 0;
}

static bool lists(struct slice listing, struct slice text) {
    struct reply_item item;
    for (struct cursor in = cursor_over(listing); in.left && reply_read(&in, &item);)
        if (item.kind < REPLY_KIND_ARRAY && slice_equal(item.text, text)) return true;
    return false;
}

static bool are_all_real(struct client *client, const struct variation *v, struct slice key,
                         struct cursor items) {
    struct slice argv[COUNT_OF(v->listing)];
    size_t argc = 0;
    for (; argc < COUNT_OF(argv) && v->listing[argc]; argc++)
        argv[argc] = v->listing[argc][0] ? slice_of(v->listing[argc]) : key;
    client->reply.bytes.size = 0;
    dispatch_one(client, argv, argc);
    struct reply_item item;
    while (items.left && reply_read(&items, &item))
        if (item.kind == REPLY_KIND_BULK && !lists(buffer_slice(&client->reply.bytes), item.text))
            return false;
    return true;
}

/* A key that takes another type wakes nobody, so the wait ends in a timeout. */
static bool may_have_timed_out(const struct command *command, struct slice now) {
    const struct slice refusal = SLICE("-WRONGTYPE ");
    return command && command->flags & CMD_BLOCKING &&
           slice_equal(slice_prefix(now, refusal.size), refusal);
}

bool likeness_holds(struct client *client, const struct slice *argv, size_t argc,
                    struct slice received, struct slice now) {
    if (slice_equal(received, now)) return true;
    struct cursor in_a = cursor_over(received), in_b = cursor_over(now);
    struct reply_item a, b;
    if (!reply_read(&in_a, &a) || !reply_read(&in_b, &b)) return false;
    struct request request = {.argv = argv, .argc = argc};
    dispatch_resolve(client->engine, &request);
    if (a.kind == REPLY_KIND_NULL && may_have_timed_out(request.command, now)) return true;
    if (a.kind != b.kind || a.kind == REPLY_KIND_ERROR) return false;
    /* A blocking command has one null for a timeout, and another where it may not block. */
    if (a.kind == REPLY_KIND_NULL) return true;

    struct variation v = variation_of(request.command, argv, argc);
    struct slice key = argv[argc > 1];
    switch (v.rule) {
    case SAME_BYTES: return false;
    case SAME_FIELDS: return have_same_fields(in_a, in_b);
    case SAME_ITEMS:
        return a.count == b.count && digest_in_any_order(in_a) == digest_in_any_order(in_b);
    case SAME_SIZE: return a.count > 0 && a.count == b.count;
    case SAME_KIND: return true;
    case REAL_SAMPLE:
        return a.count == b.count && are_all_real(client, &v, key, cursor_over(received));
    case REAL_PAGE: transcript_take_reply(&in_a); return are_all_real(client, &v, key, in_a);
    }
    return false;
}
