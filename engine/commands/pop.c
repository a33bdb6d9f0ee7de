#include "engine/commands/pop.h"

#include "engine/commands/argument.h"

struct pop_request {
    struct wait wait;
    bool waits;
    unsigned end;
    int64_t count;
};

static enum status pop_first_existing(struct call *call, const struct popper *popper,
                                      struct pop_request *r) {
    for (size_t i = 0; i < r->wait.key_count; i++) {
        struct key key;
        if (!key_edit(call, r->wait.keys[i], popper->type, &key)) return STATUS_INVALID;
        if (key.entry) return popper->pop(call, &key, r->end, r->count);
    }
    r->wait.type = popper->type;
    return r->waits ? call_block(call, &r->wait) : reply_null_array(call->reply);
}

enum status pop_one_or_wait(struct call *call, const struct popper *popper, unsigned end) {
    struct pop_request r = {
        .wait = {.keys = &call->argv[1], .key_count = call->argc - 2}, .waits = true, .end = end};
    if (!arg_timeout_seconds(call, call->argv[call->argc - 1], &r.wait.deadline_ms))
        return STATUS_INVALID;
    return pop_first_existing(call, popper, &r);
}

enum status pop_counted(struct call *call, const struct popper *popper, bool waits) {
    const struct slice *arg = &call->argv[1 + waits], *end = &call->argv[call->argc];
    int64_t numkeys;
    if (!arg_in_range(call, *arg++, 1, INT64_MAX, "ERR numkeys should be greater than 0", &numkeys))
        return STATUS_INVALID;
    if (numkeys >= end - arg) return call_fail_syntax(call);
    struct pop_request r = {
        .wait = {.keys = arg, .key_count = (size_t)numkeys}, .waits = waits, .count = 1};
    arg += numkeys;
    r.end = slice_is(*arg, popper->end_names[1]);
    if (!slice_is(*arg++, popper->end_names[r.end])) return call_fail_syntax(call);
    if (end - arg >= 2 && slice_is(arg[0], "count")) {
        if (!arg_in_range(call, arg[1], 1, INT64_MAX, "ERR count should be greater than 0",
                          &r.count))
            return STATUS_INVALID;
        arg += 2;
    }
    if (arg != end) return call_fail_syntax(call);
    if (waits && !arg_timeout_seconds(call, call->argv[1], &r.wait.deadline_ms))
        return STATUS_INVALID;
    return pop_first_existing(call, popper, &r);
}
