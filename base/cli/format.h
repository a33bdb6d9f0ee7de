/* Figures as text for people. */
#pragma once

#include "base/buffer.h"

/* Returned by value, so that a call can be an argument of printf: format_size(n).text. */
struct short_text {
    char text[48];
};

struct short_text format_size(uint64_t bytes);          /* "512 B", "1.5 MB"; a kB is 1000 bytes */
struct short_text format_count(uint64_t count);         /* "1,234,567" */
struct short_text format_duration(int64_t duration_us); /* "12 ms", "3.4 s", "2 h 5 min" */
struct short_text format_time(int64_t unix_ms);         /* local: "2026-03-01T14:05:09.123+01:00" */
/* "1 key" or "1,234 keys" */
struct short_text counted(uint64_t count, const char *noun);
/* "LSN 5" or "LSNs 5 to 9" */
struct short_text lsn_span(uint64_t first, uint64_t last);
