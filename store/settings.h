/* The settings that say where and how a store keeps its data. */
#pragma once

#include "aof/writer.h"
#include "base/setting.h"

enum { SAVE_RULE_LIMIT = 16 };

/* A checkpoint is due when both figures are reached. */
struct save_rule {
    int64_t seconds, changes;
};

struct save_rules {
    size_t count;
    struct save_rule rules[SAVE_RULE_LIMIT];
    bool is_default; /* Nobody asked for these, so with the log on they may wait. */
};

/* A figure that the store chooses unless it is given. Until then it reads as "auto". */
enum { AMOUNT_UNCHOSEN = -1 };
struct amount {
    int64_t value;
    bool is_given;
};

struct store_settings {
    char *dir;
    bool appendonly;
    enum aof_policy appendfsync;
    struct save_rules save;
    bool stop_writes_on_bgsave_error;
    int64_t auto_aof_rewrite_percentage, auto_aof_rewrite_min_size;
    int64_t checkpoint_keep;
    struct amount history_keep_ms, history_max_size;

    /* For Redis's files. */
    char *dbfilename, *appendfilename, *appenddirname;
    bool rdbcompression, rdbchecksum, import_skip_unsupported;

    /* These have no row in the table: the host sets them. */
    bool appendonly_given; /* by the operator, so that it chooses between an AOF and a dump */
    bool writes_dumps;     /* as a server does; a library's user has no scripts that expect one */
};

extern const struct setting store_setting_table[];

/* Gives a zeroed struct its defaults. */
void store_settings_init(struct store_settings *settings);
/* For writing them down: takes back the figures that the store has chosen. */
void store_settings_forget_choices(struct store_settings *settings);
/* What the table cannot say: STATUS_INVALID unless `dbfilename` is fit for a file of the folder. */
MUST_USE enum status store_settings_check(const struct store_settings *settings, struct error *err);
