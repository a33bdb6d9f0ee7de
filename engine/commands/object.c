/* OBJECT: how a key is kept and used. */
#include "engine/commands/generic.h"
#include "engine/keyspace/access.h"

#define POLICY_NOTE                                                                                \
    " Please note that when switching between policies at runtime LRU and LFU data will take "     \
    "some time to adjust."

/* Replies with null, and returns false, if the key does not exist. */
static bool find_subject(struct call *call, struct key *key) {
    key_peek(call, call->db, call->argv[2], key);
    struct engine_stats *stats = &call->engine->stats;
    ++*(key->entry ? &stats->keyspace_hits : &stats->keyspace_misses); /* with no "keymiss" event */
    if (!key->entry) reply_null(call->reply);
    return key->entry != NULL;
}

static enum status cmd_encoding(struct call *call) {
    struct key key;
    if (!find_subject(call, &key)) return STATUS_OK;
    return reply_text(call->reply, value_type(&key.value)->encoding_name(&key.value));
}

static enum status cmd_refcount(struct call *call) {
    struct key key;
    return find_subject(call, &key) ? reply_integer(call->reply, 1) : STATUS_OK;
}

static enum status cmd_idletime(struct call *call) {
    struct key key;
    if (!find_subject(call, &key)) return STATUS_OK;
    if (access_counts_uses(call->engine))
        return call_fail(
            call, "ERR An LFU maxmemory policy is selected, idle time not tracked." POLICY_NOTE);
    return reply_integer(call->reply, access_idle_ms(call->engine, key.entry) / 1000);
}

static enum status cmd_freq(struct call *call) {
    struct key key;
    if (!find_subject(call, &key)) return STATUS_OK;
    if (!access_counts_uses(call->engine))
        return call_fail(call, "ERR An LFU maxmemory policy is not selected, access frequency not "
                               "tracked." POLICY_NOTE);
    return reply_integer(call->reply, access_frequency(call->engine, key.entry));
}

#define OF_A_KEY .arity = 3, .flags = CMD_READ, .keys = {KEY_AT(2, KEY_INSPECTS)}, .syntax = "key"

/* clang-format off */
static const struct command object_subcommands[] = {
    {.name = "encoding", .run = cmd_encoding, OF_A_KEY,
     .summary = "Names the encoding of a key's value.",
     .difference = "A string of up to 44 bytes is embstr, whatever the size of its key, and a whole "
                   "result of INCRBYFLOAT is int."},
    {.name = "refcount", .run = cmd_refcount, OF_A_KEY,
     .summary = "Gives 1, since no value is shared."},
    {.name = "idletime", .run = cmd_idletime, OF_A_KEY,
     .summary = "Gives the seconds since a key was last used.",
     .difference = "The count starts again after 48 days."},
    {.name = "freq", .run = cmd_freq, OF_A_KEY,
     .summary = "Gives a key's frequency counter, under an LFU policy."},
    {0},
};

const struct command object_commands[] = {
    {.name = "object", .arity = -2, .subcommands = object_subcommands, .syntax = "",
     .summary = "Tells how a key is kept and used."},
    {0},
};
/* clang-format on */
