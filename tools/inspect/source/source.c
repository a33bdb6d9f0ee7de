#include "tools/inspect/source/source.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cli/format.h"
#include "recovery/recover.h"
#include "tools/inspect/source/drivers.h"

enum status source_open(struct source *s, const char *path, struct error *err) {
    struct stat about;
    if (stat(path, &about) != 0) return error_from_errno(err, errno, "%s", path);
    if (!S_ISDIR(about.st_mode) && !S_ISREG(about.st_mode))
        return error_set(err, STATUS_INVALID, "%s is neither a folder nor a plain file", path);

    struct platform platform = platform_system();
    struct engine_settings settings = {0};
    settings_init(engine_setting_table, &settings);
    if (s->databases) settings.databases = (int64_t)s->databases;
    s->engine = recovery_empty_engine(&platform, &settings);
    settings_free(engine_setting_table, &settings);

    enum status st = cairn_source_open(s, path, S_ISDIR(about.st_mode), err);
    if (!s->driver && st == STATUS_NOT_FOUND) st = redis_source_open(s, path, err);
    if (s->driver || st != STATUS_NOT_FOUND) return st;
    return error_set(err, st, "%s holds no log or checkpoint of cairn's, Redis's or Valkey's",
                     path);
}

void source_close(struct source *s) {
    if (s->driver) s->driver->close(s);
    engine_free(s->engine);
    buffer_free(&s->checkpoints);
}

void log_totals_add(struct log_totals *t, const struct change *change) {
    if (t->commands++ == 0) t->first_lsn = change->lsn;
    t->last_lsn = change->lsn;
    t->command_bytes += change->size_bytes;
    if (change->time_ms == NO_TIME) return;
    if (t->earliest_ms == NO_TIME || change->time_ms < t->earliest_ms)
        t->earliest_ms = change->time_ms;
    t->latest_ms = MAX(t->latest_ms, change->time_ms);
}

enum status source_next(struct source *s, struct change *change, struct error *err) {
    enum status st = s->driver->next(s, change, err);
    if (st == STATUS_OK) log_totals_add(&s->totals, change);
    return st;
}

void source_note_torn_tail(struct source *s, const char *file, uint64_t offset, uint64_t size_bytes,
                           const char *cause) {
    s->torn_tail.message[0] = '\0';
    if (size_bytes)
        error_set(&s->torn_tail, STATUS_OK,
                  "%s: byte %" PRIu64 ": %s; the last %s are a torn tail, or still being written",
                  file, offset, cause, format_size(size_bytes).text);
}
