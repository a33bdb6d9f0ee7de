#include "base/cli/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/integer.h"
#include "base/text.h"

static struct short_text short_printf(const char *format, ...) PRINTF_LIKE(1);
static struct short_text short_printf(const char *format, ...) {
    struct short_text out;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out.text, sizeof out.text, format, arguments);
    va_end(arguments);
    return out;
}

struct short_text format_size(uint64_t bytes) {
    if (bytes < 1000) return short_printf("%" PRIu64 " B", bytes);
    const char *prefix = "kMGTPE";
    double amount = (double)bytes / 1000;
    for (; amount >= 999.95; prefix++) amount /= 1000;
    return short_printf("%.1f %cB", amount, *prefix);
}

struct short_text format_count(uint64_t count) {
    uint8_t digits[INTEGER_TEXT_SIZE];
    size_t size = (size_t)(store_uint64(digits, count) - digits);
    struct short_text out = {0};
    char *to = out.text;
    for (size_t i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0) *to++ = ',';
        *to++ = (char)digits[i];
    }
    return out;
}

struct short_text format_duration(int64_t duration_us) {
    int64_t ms = duration_us / 1000, seconds = ms / 1000, minutes = seconds / 60;
    int64_t hours = minutes / 60;
    if (seconds < 1) return short_printf("%" PRId64 " ms", ms);
    if (minutes < 1) return short_printf("%" PRId64 ".%" PRId64 " s", seconds, ms % 1000 / 100);
    if (hours < 1) return short_printf("%" PRId64 " min %" PRId64 " s", minutes, seconds % 60);
    if (hours < 24) return short_printf("%" PRId64 " h %" PRId64 " min", hours, minutes % 60);
    return short_printf("%" PRId64 " d %" PRId64 " h", hours / 24, hours % 24);
}

struct short_text format_time(int64_t unix_ms) {
    time_t seconds = unix_ms / 1000;
    struct tm local;
    char stamp[32];
    tzset();
    if (unix_ms < 0 || !localtime_r(&seconds, &local) ||
        !strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", &local))
        return short_printf("%" PRId64 " ms since 1970", unix_ms);
    long minutes = labs(local.tm_gmtoff) / 60;
    return short_printf("%s.%03d%c%02ld:%02ld", stamp, (int)(unix_ms % 1000),
                        local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

struct short_text counted(uint64_t count, const char *noun) {
    return short_printf("%s %s%s", format_count(count).text, noun, text_plural(count));
}

struct short_text lsn_span(uint64_t first, uint64_t last) {
    if (first == last) return short_printf("LSN %" PRIu64, first);
    return short_printf("LSNs %" PRIu64 " to %" PRIu64, first, last);
}
