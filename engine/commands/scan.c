#include "engine/commands/scan.h"

#include "base/glob.h"
#include "base/integer.h"
#include "engine/commands/argument.h"

enum { DEFAULT_COUNT = 10 };

static bool parse_cursor(struct call *call, struct slice arg, struct scan *scan) {
    *scan = (struct scan){.call = call, .count = DEFAULT_COUNT, .with_values = true};
    while (arg.size && arg.data[0] == ' ') arg = slice_after(arg, 1);
    if ((arg.size && arg.data[0] == '+') || slice_equal(arg, SLICE("-0")))
        arg = slice_after(arg, 1);
    if (parse_uint64(arg, &scan->cursor)) {
        scan->cursor %= TABLE_END;
        return true;
    }
    return call_refuse(call, "ERR invalid cursor");
}

static enum status parse_options(struct scan *scan, size_t at, enum type type) {
    struct call *call = scan->call;
    for (; at < call->argc; at++) {
        struct slice option = call->argv[at];
        bool has_value = at + 1 < call->argc;
        if (slice_is(option, "count") && has_value) {
            int64_t count;
            if (!arg_int64(call, call->argv[++at], &count)) return STATUS_INVALID;
            if (count < 1) return call_fail_syntax(call);
            scan->count = (size_t)count;
        } else if (slice_is(option, "match") && has_value) {
            scan->pattern = call->argv[++at];
            scan->has_pattern = true;
            if (!arg_pattern(call, scan->pattern)) return STATUS_INVALID;
        } else if (slice_is(option, "type") && has_value && type == TYPE_ANY) {
            scan->type_name = call->argv[++at];
            scan->has_type = true;
        } else if (!slice_is(option, "novalues")) {
            return call_fail_syntax(call);
        } else if (type != TYPE_HASH) {
            return call_fail(call, "ERR NOVALUES option can only be used in HSCAN");
        } else {
            scan->with_values = false;
        }
    }
    return STATUS_OK;
}

bool scan_offer(struct scan *scan, struct slice name) {
    if (scan->has_pattern && !glob_match(scan->pattern, name)) return false;
    reply_bulk(scan->call->reply, name);
    scan->replies++;
    return true;
}

/* With no `step`, the scan is empty. */
static enum status run(struct scan *scan, const struct value *value, scan_step *step) {
    struct reply *r = scan->call->reply;
    size_t start = reply_mark(r);
    uint64_t next = step ? step(scan, value) : TABLE_END;
    size_t end = reply_mark(r);
    reply_array(r, 2);
    reply_bulk_integer(r, (int64_t)(next % TABLE_END));
    reply_array(r, scan->replies);
    reply_move_back(r, start, end);
    return STATUS_OK;
}

enum status scan_collection(struct call *call, enum type type, scan_step *step) {
    struct scan scan;
    struct key key;
    if (!parse_cursor(call, call->argv[2], &scan) || !key_read(call, call->argv[1], type, &key))
        return STATUS_INVALID;
    if (!key.entry) return run(&scan, NULL, NULL);
    enum status st = parse_options(&scan, 3, type);
    return st == STATUS_OK ? run(&scan, &key.value, step) : st;
}

enum status scan_keyspace(struct call *call, scan_step *step) {
    struct scan scan;
    if (!parse_cursor(call, call->argv[1], &scan)) return STATUS_INVALID;
    enum status st = parse_options(&scan, 2, TYPE_ANY);
    return st == STATUS_OK ? run(&scan, NULL, step) : st;
}
