/* The tables of `stats` and `report`: one set for the log and one for the newest checkpoint. */
#pragma once

#include "tools/inspect/figures/survival.h"
#include "tools/inspect/figures/tally.h"
#include "tools/inspect/output/sheet.h"
#include "tools/inspect/query/inspection.h"

struct figure_options {
    uint64_t top; /* rows of a ranking */
    uint64_t depth;
    const char *separators;
};

#define FIGURE_DEFAULTS ((struct figure_options){.top = 10, .depth = 1, .separators = ":"})

enum { OPTION_TOP, OPTION_DEPTH, OPTION_SEPARATOR, FIRST_OWN_OPTION };

/* Rows for a subcommand's table of options, which figure_options_set takes. */
/* clang-format off */
#define FIGURE_OPTIONS \
    {"top", "N", "rows in each ranking; 10 by default", OPTION_TOP, 0}, \
    {"depth", "N", "a prefix reaches to a key's Nth separator; 1 by default", OPTION_DEPTH, 0}, \
    {"separator", "CHARS", "any of these ends a prefix; ':' by default", OPTION_SEPARATOR, 0}
/* clang-format on */

MUST_USE enum status figure_options_set(struct figure_options *o, int id, const char *argument,
                                        struct error *err);

/* For more figures from the same pass over the log. All zeros hears nothing. */
struct change_listener {
    void (*hear)(void *context, const struct change *c, const struct footprint *f);
    void *context;
};

/* Reads the open source, as far as any damage, and appends to an array of sheets. If the inspection
 * selects authors, the sheets are of their commands alone. */
void figures_gather(struct inspection *in, struct figure_options options,
                    struct change_listener listener, struct buffer *sheets);

/* The rest are its parts. */

/* With its last separator; empty if it has none. */
struct slice key_prefix(const struct figure_options *o, struct slice key);

/* Adds rows of prefix, count, bytes and share. */
void prefixes_to_sheet(struct sheet *s, struct tally *prefixes, uint64_t top, uint64_t total_bytes);
/* Adds a row's count and bytes, and the share that those are. */
void tally_row_to_sheet(struct sheet *s, const struct tally_row *row, uint64_t total_bytes);
/* Adds its key, database and size. */
void top_entry_to_sheet(struct sheet *s, const struct top_entry *entry);
/* Notes, if it is so, that the tally was too small for all its `nouns`. */
void tally_explain(struct sheet *s, const struct tally *t, const char *nouns);

struct log_figures {
    struct figure_options options;
    bool is_partial;          /* It is given only some of the log's commands, */
    struct log_totals totals; /* and these are theirs. */
    struct tally commands, keys, prefixes, clients, users;
    struct top_k largest;
    struct survival survival;
    struct buffer name;
};

struct log_figures log_figures_make(struct figure_options options);
void log_figures_add(struct log_figures *l, const struct change *c, const struct footprint *f);
/* Appends to an array of sheets, and frees the figures. */
void log_figures_finish(struct log_figures *l, const struct source *source, struct buffer *sheets);

/* Reads the newest checkpoint that can be read, and appends its sheets. */
void checkpoint_figures(struct inspection *in, struct figure_options options,
                        struct buffer *sheets);
