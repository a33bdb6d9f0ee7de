#include "engine/commands/field_request.h"

#include "engine/types/hash_value.h"

static bool refuse_unknown(struct call *call, struct slice argument) {
    call_fail(call, "ERR unknown argument: %.*s", SLICE_ARGS(argument));
    return false;
}

static bool parse_deadline(struct call *call, struct slice argument, enum time_form form,
                           int64_t *deadline_ms) {
    int64_t time;
    if (!arg_int64(call, argument, &time)) return false;
    if (time < 0) return call_refuse(call, "ERR invalid expire time, must be >= 0");
    if (time_to_deadline(form, time, call->engine->now_ms, deadline_ms) &&
        *deadline_ms <= FIELD_DEADLINE_MAX_MS)
        return true;
    call_fail_expire_time(call);
    return false;
}

/* Reads the clause whose count is argv[*at + 1], and leaves `*at` at its last argument. */
static bool parse_clause(struct call *call, size_t *at, size_t width, const char *bad_count,
                         struct field_request *request) {
    int64_t count;
    if (!arg_in_range(call, call->argv[*at + 1], 1, INT32_MAX, bad_count, &count)) return false;
    if ((size_t)count * width > call->argc - *at - 2)
        return call_refuse(call, "ERR wrong number of arguments");
    request->fields = call->argv + *at + 2;
    request->count = (size_t)count;
    *at += 1 + request->count * width;
    return true;
}

static bool is_first_clause(struct call *call, const struct field_request *request) {
    return !request->fields || call_refuse(call, "ERR FIELDS keyword specified multiple times");
}

static bool has_clause(struct call *call, const struct field_request *request) {
    return request->fields || call_refuse(call, "ERR missing FIELDS argument");
}

bool parse_bare_fields(struct call *call, struct field_request *request) {
    if (!slice_is(call->argv[2], "fields"))
        return call_refuse(call,
                           "ERR Mandatory argument FIELDS is missing or not at the right position");
    int64_t count;
    if (!arg_in_range(call, call->argv[3], 1, INT64_MAX,
                      "ERR Number of fields must be a positive integer", &count))
        return false;
    if ((size_t)count != call->argc - 4)
        return call_refuse(call,
                           "ERR The `numfields` parameter must match the number of arguments");
    request->fields = call->argv + 4;
    request->count = (size_t)count;
    return true;
}

static unsigned condition_named(struct slice word) {
    if (slice_is(word, "nx")) return FIELD_NX;
    if (slice_is(word, "xx")) return FIELD_XX;
    if (slice_is(word, "gt")) return FIELD_GT;
    return slice_is(word, "lt") ? FIELD_LT : 0;
}

bool parse_hexpire(struct call *call, enum time_form form, struct field_request *request) {
    if (!parse_deadline(call, call->argv[2], form, &request->deadline_ms)) return false;
    for (size_t at = 3; at < call->argc; at++) {
        unsigned condition = condition_named(call->argv[at]);
        request->condition |= condition;
        if (condition) continue;
        if (!slice_is(call->argv[at], "fields")) return refuse_unknown(call, call->argv[at]);
        if (!is_first_clause(call, request)) return false;
        if (at + 2 >= call->argc)
            return call_refuse(call,
                               "ERR FIELDS requires at least numfields and one field argument");
        if (!parse_clause(call, &at, 1, "ERR Parameter `numFields` should be greater than 0",
                          request))
            return false;
    }
    if (!has_clause(call, request)) return false;
    return __builtin_popcount(request->condition) <= 1 ||
           call_refuse(call, "ERR Multiple condition flags specified");
}

/* How HGETEX and HSETEX differ. */
struct dialect {
    size_t width;       /* arguments for each field */
    int64_t default_ms; /* the deadline when no option gives one */
    const char *word;   /* the option that is not a time, */
    int64_t word_ms;    /* and its meaning */
    const char *two_deadlines;
    bool has_conditions;
};

/* Reads the option at argv[*at], which names a deadline, and leaves `*at` at its last argument. */
static bool parse_deadline_option(struct call *call, size_t *at, const struct dialect *dialect,
                                  struct field_request *request) {
    if (request->deadline_ms != dialect->default_ms)
        return call_refuse(call, dialect->two_deadlines);
    enum time_form form = time_form_named(call->argv[*at]);
    if (form == TIME_NONE) {
        request->deadline_ms = dialect->word_ms;
        return true;
    }
    if (++*at == call->argc) return call_refuse(call, "ERR missing expire time");
    return parse_deadline(call, call->argv[*at], form, &request->deadline_ms);
}

static bool parse_option(struct call *call, size_t *at, const struct dialect *dialect,
                         struct field_request *request) {
    struct slice word = call->argv[*at];
    if (slice_is(word, "fields")) {
        if (!is_first_clause(call, request)) return false;
        if (*at + 1 < call->argc)
            return parse_clause(call, at, dialect->width, "ERR invalid number of fields", request);
        call_fail_arity(call);
        return false;
    }
    if (slice_is(word, dialect->word) || time_form_named(word) != TIME_NONE)
        return parse_deadline_option(call, at, dialect, request);
    if (!dialect->has_conditions || (!slice_is(word, "fnx") && !slice_is(word, "fxx")))
        return refuse_unknown(call, word);
    if (request->condition)
        return call_refuse(call, "ERR Only one of FXX or FNX arguments can be specified");
    request->condition = slice_is(word, "fnx") ? FIELD_NONE_EXIST : FIELD_ALL_EXIST;
    return true;
}

static bool parse_options(struct call *call, const struct dialect *dialect,
                          struct field_request *request) {
    request->deadline_ms = dialect->default_ms;
    for (size_t at = 2; at < call->argc; at++)
        if (!parse_option(call, &at, dialect, request)) return false;
    return has_clause(call, request);
}

bool parse_hgetex(struct call *call, struct field_request *request) {
    static const struct dialect dialect = {
        .width = 1,
        .default_ms = KEEP_DEADLINE,
        .word = "persist",
        .word_ms = NO_DEADLINE,
        .two_deadlines = "ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified",
    };
    return parse_options(call, &dialect, request);
}

bool parse_hsetex(struct call *call, struct field_request *request) {
    static const struct dialect dialect = {
        .width = 2,
        .default_ms = NO_DEADLINE,
        .word = "keepttl",
        .word_ms = KEEP_DEADLINE,
        .two_deadlines = "ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified",
        .has_conditions = true,
    };
    return parse_options(call, &dialect, request);
}
