/* Strings as numbers: INCR and its kin. */
#include <float.h>
#include <math.h>

#include "base/integer.h"
#include "base/real.h"
#include "engine/commands/expire.h"
#include "engine/commands/string.h"

/* The text of a counter. No number is as long as a paged string, so that reads as none. */
static struct slice text_of(struct call *call, struct key *key) {
    if (!key->entry) return SLICE("0");
    if (LIKELY(string_is_inline(&key->value))) return string_unpaged(&key->value);
    if (!string_is_one_chunk(&key->value)) return SLICE("");
    if (string_is_packed(&key->value)) key_begin_edit(call, key);
    return string_unpaged(&key->value);
}

static enum status add_integer(struct call *call, int64_t increment) {
    struct key key;
    int64_t value;
    if (!key_find(call, call->argv[1], TYPE_STRING, &key) ||
        !arg_int64(call, text_of(call, &key), &value))
        return STATUS_INVALID;
    if (__builtin_add_overflow(value, increment, &value))
        return call_fail(call, "ERR increment or decrement would overflow");
    struct integer_text text;
    key_update_string(call, &key, integer_text(&text, value));
    key_changed(call, &key, EVENT_STRING, "incrby");
    return reply_integer(call->reply, value);
}

static enum status cmd_incr(struct call *call) {
    return add_integer(call, 1);
}

static enum status cmd_decr(struct call *call) {
    return add_integer(call, -1);
}

static enum status cmd_incrby(struct call *call) {
    int64_t increment;
    if (!arg_int64(call, call->argv[2], &increment)) return STATUS_INVALID;
    return add_integer(call, increment);
}

static enum status cmd_decrby(struct call *call) {
    int64_t decrement;
    if (!arg_int64(call, call->argv[2], &decrement)) return STATUS_INVALID;
    if (decrement == INT64_MIN) return call_fail(call, "ERR decrement would overflow");
    return add_integer(call, -decrement);
}

/* Logged as its result, which another machine's floating point might not repeat. */
static void store_number(struct call *call, struct key *key, struct slice text, const char *event) {
    key_update_string(call, key, text);
    log_string(call, key, text);
    key_changed(call, key, EVENT_STRING, event);
}

static enum status cmd_incrbyfloat(struct call *call) {
    struct key key;
    long double value, increment;
    if (!key_find(call, call->argv[1], TYPE_STRING, &key) ||
        !arg_long_double(call, text_of(call, &key), &value) ||
        !arg_long_double(call, call->argv[2], &increment))
        return STATUS_INVALID;
    if (!isfinite(value + increment))
        return call_fail(call, "ERR increment would produce NaN or Infinity");
    struct buffer text = {0};
    buffer_append_long_double(&text, value + increment);
    store_number(call, &key, buffer_slice(&text), "incrbyfloat");
    reply_bulk(call->reply, buffer_slice(&text));
    buffer_free(&text);
    return STATUS_OK;
}

/* INCREX. A long double holds every int64_t, and every sum of two that is in range, exactly; so one
 * calculation serves both kinds of number. */
_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds any int64_t");

struct bounded_step {
    bool is_float, saturate, persist, only_first_deadline;
    const struct slice *lower_arg, *upper_arg;
    bool has_increment;
    long double increment, lower, upper;
    int64_t deadline_ms;
};

static bool parse_number(struct call *call, struct slice arg, bool is_float, const char *name,
                         long double *number) {
    int64_t integer = 0;
    if (is_float ? parse_long_double(arg, number) : parse_int64(arg, &integer)) {
        if (!is_float) *number = integer;
        return true;
    }
    call_fail(call, "ERR %s is not %s", name,
              is_float ? "a valid float" : "an integer or out of range");
    return false;
}

static enum status parse_bounds(struct call *call, struct bounded_step *s) {
    s->lower = s->is_float ? -LDBL_MAX : INT64_MIN;
    s->upper = s->is_float ? LDBL_MAX : INT64_MAX;
    if ((s->lower_arg && !parse_number(call, *s->lower_arg, s->is_float, "LBOUND", &s->lower)) ||
        (s->upper_arg && !parse_number(call, *s->upper_arg, s->is_float, "UBOUND", &s->upper)))
        return STATUS_INVALID;
    if (s->lower > s->upper) return call_fail(call, "ERR LBOUND can't be greater than UBOUND");
    return STATUS_OK;
}

static enum status parse_step(struct call *call, struct bounded_step *s) {
    *s = (struct bounded_step){.increment = 1, .deadline_ms = NO_DEADLINE};
    enum time_form form = TIME_NONE;
    struct slice time = {0};
    for (size_t i = 2; i < call->argc; i++) {
        struct slice option = call->argv[i];
        bool has_value = i + 1 < call->argc, by_float = slice_is(option, "byfloat");
        if ((by_float || slice_is(option, "byint")) && !s->has_increment && has_value) {
            s->has_increment = true;
            s->is_float = by_float;
            if (!parse_number(call, call->argv[++i], by_float, "Increment", &s->increment))
                return STATUS_INVALID;
            if (isinf(s->increment))
                return call_fail(call, "ERR BYFLOAT increment cannot be Infinity");
        } else if (slice_is(option, "lbound") && !s->lower_arg && has_value) {
            s->lower_arg = &call->argv[++i];
        } else if (slice_is(option, "ubound") && !s->upper_arg && has_value) {
            s->upper_arg = &call->argv[++i];
        } else if (slice_is(option, "saturate") && !s->saturate) {
            s->saturate = true;
        } else if (slice_is(option, "enx") && !s->only_first_deadline && !s->persist) {
            s->only_first_deadline = true;
        } else if (slice_is(option, "persist") && !s->persist && !form && !s->only_first_deadline) {
            s->persist = true;
        } else if (time_form_named(option) && !form && !s->persist && has_value) {
            form = time_form_named(option);
            time = call->argv[++i];
        } else {
            return call_fail_syntax(call);
        }
    }
    if (parse_bounds(call, s) != STATUS_OK) return STATUS_INVALID;
    if (s->only_first_deadline && !form)
        return call_fail(call, "ERR ENX flag requires an expiration");
    return !form || arg_deadline(call, form, time, &s->deadline_ms) ? STATUS_OK : STATUS_INVALID;
}

static bool read_counter(struct call *call, struct key *key, bool is_float, long double *value) {
    if (is_float) return arg_long_double(call, text_of(call, key), value);
    int64_t integer;
    if (!arg_int64(call, text_of(call, key), &integer)) return false;
    *value = integer;
    return true;
}

/* Leaves the number's text in `text`. */
static void reply_number(struct reply *r, long double number, bool is_float, struct buffer *text) {
    text->size = 0;
    if (is_float) {
        buffer_append_long_double(text, number);
        reply_real(r, buffer_slice(text));
    } else {
        buffer_commit(text, store_int64(buffer_reserve(text, INTEGER_TEXT_SIZE), (int64_t)number));
        reply_integer(r, (int64_t)number);
    }
}

static enum status cmd_increx(struct call *call) {
    struct bounded_step s;
    struct key key;
    long double old;
    if (parse_step(call, &s) != STATUS_OK || !key_find(call, call->argv[1], TYPE_STRING, &key) ||
        !read_counter(call, &key, s.is_float, &old))
        return STATUS_INVALID;
    if (isinf(old)) return call_fail(call, "ERR value cannot be Infinity");

    long double value = old + s.increment;
    bool inside = isfinite(value) && value >= s.lower && value <= s.upper;
    if (!inside) value = !s.saturate ? old : value < s.lower ? s.lower : s.upper;
    long double applied = value - old;
    if (s.is_float && !isfinite(applied))
        return call_fail(call, "ERR applied increment would be Infinity");
    if (!s.is_float && (applied < INT64_MIN || applied > INT64_MAX))
        return call_fail(call, "ERR applied increment would overflow");

    struct buffer text = {0};
    reply_array(call->reply, 2);
    reply_number(call->reply, value, s.is_float, &text);
    if (inside || s.saturate) {
        bool retime = s.persist || s.deadline_ms != NO_DEADLINE;
        retime &= !s.only_first_deadline || key_deadline_ms(&key) == NO_DEADLINE;
        store_number(call, &key, buffer_slice(&text), s.is_float ? "incrbyfloat" : "incrby");
        if (retime) retime_and_log(call, &key, s.deadline_ms);
    }
    reply_number(call->reply, applied, s.is_float, &text);
    buffer_free(&text);
    return STATUS_OK;
}

#define COUNTS                                                                                     \
    .flags = CMD_WRITE | CMD_DENY_OOM | CMD_FAST, .keys = {KEY_AT(1, KEY_READS_AND_EDITS)}

/* clang-format off */
const struct command counter_commands[] = {
    {.name = "incr", .run = cmd_incr, .arity = 2, COUNTS, .opcode = OP_INCR, .syntax = "key",
     .summary = "Adds one to an integer; a missing key counts as 0."},
    {.name = "decr", .run = cmd_decr, .arity = 2, COUNTS, .opcode = OP_DECR, .syntax = "key",
     .summary = "Takes one from an integer."},
    {.name = "incrby", .run = cmd_incrby, .arity = 3, COUNTS, .opcode = OP_INCRBY,
     .syntax = "key increment", .summary = "Adds to an integer."},
    {.name = "decrby", .run = cmd_decrby, .arity = 3, COUNTS, .opcode = OP_DECRBY,
     .syntax = "key decrement", .summary = "Takes from an integer."},
    {.name = "incrbyfloat", .run = cmd_incrbyfloat, .arity = 3, COUNTS, .syntax = "key increment",
     .summary = "Adds to a number that may have a fraction."},
    {.name = "increx", .run = cmd_increx, .arity = -2, COUNTS,
     .syntax = "key [<BYFLOAT float|BYINT integer>] [SATURATE] [LBOUND lowerbound] "
               "[UBOUND upperbound] [<EX seconds|PX milliseconds|EXAT unix-time-seconds|"
               "PXAT unix-time-milliseconds|PERSIST>] [ENX]",
     .summary = "Adds to a number within bounds, and sets its deadline."},
    {0},
};
/* clang-format on */
