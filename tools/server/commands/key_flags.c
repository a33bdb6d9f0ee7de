#include "tools/server/commands/key_flags.h"

#include "engine/base/words.h"

#define READS "RO access"
#define EDITS "RW update"
#define REPLACES "OW update"
#define READS_AND_EDITS "RW access update"
#define TAKES_FROM "RW access delete"
#define REMOVES_FROM "RW delete"
#define ADDS_TO "RW insert"
#define DELETES "RM delete"

/* A command that is not here READS, or EDITS if it is a write. No `rest` means the same as `first`.
 */
static const struct {
    struct key_flags flags;
    const char *commands;
} rows[] = {
    {{.first = "RO"},
     "exists hexists hlen hstrlen llen scard sismember strlen touch type watch xlen zcard "
     "memory|usage object|encoding object|freq object|idletime object|refcount"},
    {{.first = READS}, "xreadgroup"},
    {{.first = "RW access"}, "pfcount"},
    {{.first = "not_key"}, "spublish ssubscribe sunsubscribe"},
    {{.first = "OW insert"}, "msetnx setnx"},
    {{.first = REPLACES}, "mset msetex psetex restore setex"},
    {{.first = DELETES}, "del unlink"},
    {{.first = READS_AND_EDITS},
     "decr decrby eval evalsha getex getset hgetex hincrby hincrbyfloat incr "
     "incrby incrbyfloat increx move setbit zincrby"},
    {{.first = READS_AND_EDITS " variable_flags"}, "bitfield set"},
    {{.first = TAKES_FROM},
     "blmpop blpop brpop bzmpop bzpopmax bzpopmin getdel hgetdel lmpop lpop rpop "
     "spop zmpop zpopmax zpopmin"},
    {{.first = REMOVES_FROM},
     "hdel lrem ltrim srem xautoclaim xdel xgroup|delconsumer xgroup|destroy xtrim "
     "zrem zremrangebylex zremrangebyrank zremrangebyscore"},
    {{.first = REMOVES_FROM " variable_flags"}, "delex"},
    {{.first = ADDS_TO},
     "append hsetnx linsert lpush lpushx pfadd rpush rpushx sadd xgroup|create "
     "xgroup|createconsumer"},
    {{REPLACES, READS},
     "bitop geosearchstore sdiffstore sinterstore sunionstore zdiffstore "
     "zinterstore zrangestore zunionstore"},
    {{READS, REPLACES}, "copy georadius georadiusbymember sort"},
    {{TAKES_FROM, "OW insert"}, "renamenx"},
    {{TAKES_FROM, REPLACES}, "rename"},
    {{TAKES_FROM, ADDS_TO}, "blmove brpoplpush lmove rpoplpush smove"},
    {{"RW access insert", READS}, "pfmerge"},
};

static struct key_flags for_all_keys(const char *words) {
    return (struct key_flags){words, words};
}

struct key_flags key_flags_of(const struct command *c) {
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        for (struct slice names = slice_of(rows[i].commands); names.size;)
            if (slice_is(words_take_plain(&names), c->full_name))
                return rows[i].flags.rest ? rows[i].flags : for_all_keys(rows[i].flags.first);
    return for_all_keys(c->flags & CMD_WRITE ? EDITS : READS);
}

static const char *flags_of_set(const struct request *request) {
    const char *flags = REPLACES;
    for (size_t i = 3; i < request->argc; i++) {
        struct slice option = request->argv[i];
        if (slice_is(option, "get")) return READS_AND_EDITS;
        if (slice_is(option, "ifeq") || slice_is(option, "ifne") || slice_is(option, "ifdeq") ||
            slice_is(option, "ifdne"))
            flags = EDITS;
    }
    return flags;
}

static const char *flags_of_bitfield(const struct request *request) {
    size_t at = 2;
    while (at < request->argc) {
        struct slice operation = request->argv[at];
        if (!slice_is(operation, "get") && !slice_is(operation, "overflow")) break;
        at += slice_is(operation, "get") ? 3 : 2;
    }
    return at == request->argc ? READS : READS_AND_EDITS;
}

struct key_flags key_flags_of_request(const struct request *request) {
    const char *name = request->command->full_name;
    if (strcmp(name, "set") == 0) return for_all_keys(flags_of_set(request));
    if (strcmp(name, "bitfield") == 0) return for_all_keys(flags_of_bitfield(request));
    if (strcmp(name, "delex") == 0)
        return for_all_keys(request->argc == 2 ? DELETES : REMOVES_FROM);
    return key_flags_of(request->command);
}

void reply_key_flags(struct reply *r, const char *words) {
    size_t mark = reply_mark(r), count = 0;
    struct buffer word = {0};
    for (struct slice left = slice_of(words); left.size; count++) {
        word.size = 0;
        buffer_append(&word, words_take_plain(&left));
        reply_status(r, buffer_string(&word));
    }
    buffer_free(&word);
    reply_header_at(r, mark, REPLY_SET, count);
}
