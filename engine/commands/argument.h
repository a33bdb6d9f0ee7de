/* Reads a command's arguments. On bad input each fails the call with Redis's error and returns
 * false, so that they chain with `||`. */
#pragma once

#include "engine/call/call.h"

MUST_USE bool arg_int64(struct call *call, struct slice arg, int64_t *value);
/* With `error` NULL, text that is no integer and one out of range each get their usual error. */
MUST_USE bool arg_in_range(struct call *call, struct slice arg, int64_t min, int64_t max,
                           const char *error, int64_t *value);
/* From 0 up: "value is out of range, must be positive". */
MUST_USE bool arg_count(struct call *call, struct slice arg, int64_t *value);
/* With `error` NULL: "value is not a valid float". */
MUST_USE bool arg_double(struct call *call, struct slice arg, const char *error, double *value);
MUST_USE bool arg_long_double(struct call *call, struct slice arg, long double *value);
MUST_USE bool arg_pattern(struct call *call, struct slice arg); /* Checks a glob's size. */
MUST_USE bool arg_db(struct call *call, struct slice arg, struct db **db);

/* A blocking command's timeout, in seconds with a fraction or in whole ms, as a deadline on the
 * steady clock. 0 gives NO_DEADLINE. */
MUST_USE bool arg_timeout_seconds(struct call *call, struct slice arg, int64_t *deadline_ms);
MUST_USE bool arg_timeout_ms(struct call *call, struct slice arg, int64_t *deadline_ms);

/* The ways to give a deadline, named by SET's options. */
enum time_form { TIME_NONE, TIME_EX, TIME_PX, TIME_EXAT, TIME_PXAT };
enum time_form time_form_named(struct slice option);
/* False if the result does not fit. */
MUST_USE bool time_to_deadline(enum time_form form, int64_t time, int64_t now_ms,
                               int64_t *deadline_ms);
/* A time above 0, as SET takes it. */
MUST_USE bool arg_deadline(struct call *call, enum time_form form, struct slice arg,
                           int64_t *deadline_ms);
enum status call_fail_expire_time(struct call *call); /* "invalid expire time in '...' command" */

/* Turns LRANGE's inclusive indexes, negative from the end, into a range of `size` items. Returns
 * the number of items in it, and sets `first` if that is not 0. */
size_t clamp_range(int64_t start, int64_t stop, size_t size, size_t *first);
