#include "store/settings.h"

#include <inttypes.h>

#include "base/glob.h"
#include "base/integer.h"
#include "base/words.h"
#include "recovery/redis/reader.h"

static enum status parse_save_rules(void *field, struct slice text, struct error *err) {
    struct save_rules parsed = {0};
    for (struct slice word = words_take_plain(&text); word.size; word = words_take_plain(&text)) {
        struct save_rule rule;
        if (!parse_int64(word, &rule.seconds) ||
            !parse_int64(words_take_plain(&text), &rule.changes) || rule.seconds < 1 ||
            rule.changes < 0)
            return error_set(err, STATUS_INVALID, "Invalid save parameters");
        if (parsed.count == SAVE_RULE_LIMIT)
            return error_set(err, STATUS_INVALID, "at most %d save rules are allowed",
                             SAVE_RULE_LIMIT);
        parsed.rules[parsed.count++] = rule;
    }
    *(struct save_rules *)field = parsed;
    return STATUS_OK;
}

static void format_save_rules(const void *field, struct buffer *out) {
    const struct save_rules *save = field;
    for (size_t i = 0; i < save->count; i++)
        buffer_printf(out, "%s%" PRId64 " %" PRId64, i ? " " : "", save->rules[i].seconds,
                      save->rules[i].changes);
}

static const struct {
    const char *name;
    int64_t ms;
} time_units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000},
                  {"s", 1000},     {"ms", 1},      {"", 1000}};

static bool parse_duration(struct slice text, int64_t *ms) {
    const int64_t most_ms = time_units[0].ms * 365 * 1000;
    size_t digits = 0;
    while (digits < text.size && text.data[digits] >= '0' && text.data[digits] <= '9') digits++;
    uint64_t count;
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        if (!slice_is(slice_after(text, digits), time_units[i].name) ||
            !parse_uint64(slice_prefix(text, digits), &count) ||
            count > (uint64_t)(most_ms / time_units[i].ms))
            continue;
        *ms = (int64_t)count * time_units[i].ms;
        return true;
    }
    return false;
}

static bool parse_amount(struct amount *amount, struct slice text,
                         bool (*parse)(struct slice, int64_t *)) {
    struct amount parsed = {.value = AMOUNT_UNCHOSEN, .is_given = !slice_is(text, "auto")};
    if (parsed.is_given && (!parse(text, &parsed.value) || parsed.value < 0)) return false;
    *amount = parsed;
    return true;
}

static enum status parse_history_keep(void *field, struct slice text, struct error *err) {
    if (parse_amount(field, text, parse_duration)) return STATUS_OK;
    return error_set(
        err, STATUS_INVALID,
        "argument must be auto, or a whole number and a unit, as in 90s, 30m, 24h or 7d");
}

static enum status parse_history_max_size(void *field, struct slice text, struct error *err) {
    if (parse_amount(field, text, parse_byte_count)) return STATUS_OK;
    return error_set(err, STATUS_INVALID, "argument must be auto or a memory value");
}

static void format_amount(const void *field, struct buffer *out) {
    const struct amount *amount = field;
    if (amount->value == AMOUNT_UNCHOSEN)
        buffer_append(out, SLICE("auto"));
    else
        buffer_printf(out, "%" PRId64, amount->value);
}

static void format_history_keep(const void *field, struct buffer *out) {
    int64_t ms = ((const struct amount *)field)->value;
    size_t unit = ms == time_units[0].ms; /* One day reads better as 24h. */
    while (ms % time_units[unit].ms) unit++;
    if (ms > 0)
        buffer_printf(out, "%" PRId64 "%s", ms / time_units[unit].ms, time_units[unit].name);
    else
        format_amount(field, out);
}

static const char *const policy_names[] = {
    [AOF_ALWAYS] = "always", [AOF_EVERYSEC] = "everysec", [AOF_NO] = "no", NULL};

#define FIELD(name) offsetof(struct store_settings, name)

const struct setting store_setting_table[] = {
    {.name = "dir",
     .kind = SETTING_TEXT,
     .flags = SETTING_FIXED,
     .offset = FIELD(dir),
     .initial = "./cairn-data",
     .summary = "The data folder. It is created if it is missing."},
    {.name = "appendonly",
     .kind = SETTING_BOOL,
     .offset = FIELD(appendonly),
     .initial = "yes",
     .summary = "Whether writes go to the log. Without it, only checkpoints keep them."},
    {.name = "appendfsync",
     .kind = SETTING_CHOICE,
     .offset = FIELD(appendfsync),
     .initial = "always",
     .choices = policy_names,
     .summary = "When the log is synced: before each reply, every second, or by the kernel."},
    {.name = "save",
     .kind = SETTING_CUSTOM,
     .flags = SETTING_WORDS,
     .offset = FIELD(save),
     .initial = "3600 1",
     .parse = parse_save_rules,
     .format = format_save_rules,
     .summary = "Pairs of seconds and changes: a save starts when both of a pair have passed."},
    {.name = "stop-writes-on-bgsave-error",
     .kind = SETTING_BOOL,
     .offset = FIELD(stop_writes_on_bgsave_error),
     .initial = "yes",
     .summary = "Whether writes are refused while checkpoints fail, if there is a `save` rule and "
                "no log."},
    {.name = "auto-aof-rewrite-percentage",
     .kind = SETTING_INTEGER,
     .offset = FIELD(auto_aof_rewrite_percentage),
     .initial = "100",
     .max = INT32_MAX,
     .summary =
         "A checkpoint starts when the log outgrows this share of the last one; 0 is never."},
    {.name = "auto-aof-rewrite-min-size",
     .kind = SETTING_BYTES,
     .offset = FIELD(auto_aof_rewrite_min_size),
     .initial = "64mb",
     .max = INT64_MAX,
     .summary = "The log must also outgrow this, or a quarter of the disk's free space if less."},
    {.name = "checkpoint-keep",
     .kind = SETTING_INTEGER,
     .offset = FIELD(checkpoint_keep),
     .initial = "2",
     .min = 1,
     .max = 1000,
     .summary = "How many checkpoints stay, with all the log since the oldest of them."},
    {.name = "history-keep",
     .kind = SETTING_CUSTOM,
     .offset = FIELD(history_keep_ms),
     .initial = "auto",
     .parse = parse_history_keep,
     .format = format_history_keep,
     .summary = "For how long older log stays, to undo mistakes with: such as `30m` or `7d`. "
                "`auto` is `24h`, or `0` under an `allkeys-*` policy."},
    {.name = "history-max-size",
     .kind = SETTING_CUSTOM,
     .offset = FIELD(history_max_size),
     .initial = "auto",
     .parse = parse_history_max_size,
     .format = format_amount,
     .summary = "How big that may make the log. `auto` is a tenth of the file system, at most "
                "`8gb`."},
    {.name = "dbfilename",
     .kind = SETTING_TEXT,
     .offset = FIELD(dbfilename),
     .initial = USUAL_DBFILENAME,
     .summary = "The RDB file that is taken over, and that saves write. Empty for none."},
    {.name = "rdbcompression",
     .kind = SETTING_BOOL,
     .offset = FIELD(rdbcompression),
     .initial = "yes",
     .summary = "Whether long strings in that file are compressed."},
    {.name = "rdbchecksum",
     .kind = SETTING_BOOL,
     .offset = FIELD(rdbchecksum),
     .initial = "yes",
     .summary = "Whether that file ends with a checksum. One that is there is always verified."},
    {.name = "appendfilename",
     .kind = SETTING_TEXT,
     .flags = SETTING_FIXED,
     .offset = FIELD(appendfilename),
     .initial = USUAL_APPENDFILENAME,
     .summary = "The name of Redis's AOF, for taking it over. cairn never writes it."},
    {.name = "appenddirname",
     .kind = SETTING_TEXT,
     .flags = SETTING_FIXED,
     .offset = FIELD(appenddirname),
     .initial = USUAL_APPENDDIRNAME,
     .summary = "The folder of Redis's AOF, for taking it over. cairn never writes there."},
    {.name = "import-skip-unsupported",
     .kind = SETTING_BOOL,
     .offset = FIELD(import_skip_unsupported),
     .initial = "no",
     .summary =
         "Whether taking in Redis's files or stream leaves out what cairn cannot hold, or stops."},
    {0},
};

void store_settings_init(struct store_settings *settings) {
    settings_init(store_setting_table, settings);
    settings->save.is_default = true;
}

void store_settings_forget_choices(struct store_settings *settings) {
    if (!settings->history_keep_ms.is_given) settings->history_keep_ms.value = AMOUNT_UNCHOSEN;
    if (!settings->history_max_size.is_given) settings->history_max_size.value = AMOUNT_UNCHOSEN;
}

enum status store_settings_check(const struct store_settings *settings, struct error *err) {
    enum { NAME_SIZE_MAX = 200 }; /* leaves room for the suffix of a dump that is kept */
    static const char *const taken[] = {".",
                                        "..",
                                        "HEAD*",
                                        "LOCK",
                                        "UNFINISHED",
                                        "PARTIAL",
                                        "REDIS-FILES*",
                                        "checkpoint-*.mdb*",
                                        "checkpoint.tmp",
                                        "cairn-dump.tmp",
                                        "log-*.aof*",
                                        "flush-0*",
                                        "torn-*"};
    struct slice name = slice_of(settings->dbfilename);
    if (strchr(settings->dbfilename, '/'))
        return error_set(err, STATUS_INVALID, "dbfilename can't be a path, just a filename");
    if (name.size > NAME_SIZE_MAX)
        return error_set(err, STATUS_INVALID, "dbfilename is longer than %d bytes", NAME_SIZE_MAX);
    bool is_taken = name.size && (strcmp(settings->dbfilename, settings->appendfilename) == 0 ||
                                  strcmp(settings->dbfilename, settings->appenddirname) == 0);
    for (size_t i = 0; i < COUNT_OF(taken); i++) is_taken |= glob_match(slice_of(taken[i]), name);
    return is_taken ? error_set(err, STATUS_INVALID,
                                "dbfilename is the name of another file of the folder")
                    : STATUS_OK;
}
