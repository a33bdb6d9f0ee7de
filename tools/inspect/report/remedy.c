#include "tools/inspect/report/remedy.h"

#include <inttypes.h>

#include "base/text.h"
#include "recovery/author_filter.h"
#include "recovery/past/changes.h"

/* Whether replay has somewhere to start from, with no gap between there and the hazard. */
static bool is_within_reach(const struct hazard *hazard, const struct source *source) {
    for (size_t i = 0; i < source_checkpoint_count(source); i++) {
        const struct source_checkpoint *c = source_checkpoint(source, i);
        if (c->time_ms != NO_TIME && c->lsn >= hazard->lacks_through && c->lsn < hazard->first_lsn)
            return true;
    }
    return hazard->lacks_through == 0;
}

const char *remedy_obstacle(const struct hazard *hazard, const struct source *source) {
    if (source->kind == SOURCE_SEGMENT ||
        (source->kind == SOURCE_REDIS && !source->starts_empty && !source->checkpoints.size))
        return "To undo it, make the report from the whole folder.";
    return is_within_reach(hazard, source) ? NULL
                                           : "The folder has no good checkpoint from before it.";
}

static void append_option(struct buffer *out, const char *option, struct slice value,
                          const char *suffix) {
    struct buffer word = {0};
    buffer_printf(&word, "%.*s%s", SLICE_ARGS(value), suffix);
    buffer_printf(out, " %s ", option);
    text_append_shell_word(out, buffer_string(&word));
    buffer_free(&word);
}

/* Keeps the undo off the other writes that lie among an incident's LSNs. */
static void append_filters(struct buffer *out, const struct hazard *incident) {
    struct author author = hazard_author(incident);
    if (author.kind != AUTHOR_CLIENT) {
        if (author.kind != AUTHOR_UNKNOWN)
            append_option(out, "--client", slice_of(author_kind_name(author.kind)), "");
        return;
    }
    /* All the connections of a Unix socket have one address. */
    bool has_own_address = incident->connections == 1 && author_has_port(&author);
    if (has_own_address && !incident->owns_name) {
        append_option(out, "--client", author.address, "");
        return;
    }
    append_option(out, "--client", author.name.size ? author.name : author_host(&author), "");
    if (incident->owns_name) return;
    if (!slice_equal(author.user, SLICE("default"))) append_option(out, "--user", author.user, "");
    if (incident->prefix_size)
        append_option(out, "--key", slice_make(incident->prefix, incident->prefix_size), "*");
}

void remedy_append_undo(struct buffer *out, const struct hazard *hazard,
                        const struct source *source, const char *path) {
    if (hazard->is_of_libraries) {
        append_way_back_for_libraries(out, path, hazard->first_lsn);
        return;
    }
    buffer_printf(out, source->kind == SOURCE_REDIS ? "cairn-aof dump " : "cairn-recover undo ");
    text_append_shell_path(out, path);
    if (source->kind == SOURCE_REDIS) {
        buffer_printf(out, " --until lsn:%" PRIu64 " --resp > before-%" PRIu64 ".resp",
                      hazard->first_lsn - 1, hazard->first_lsn);
        return;
    }
    buffer_printf(out, " --lsn %" PRIu64, hazard->first_lsn);
    if (hazard->last_lsn > hazard->first_lsn) {
        buffer_printf(out, "-%" PRIu64, hazard->last_lsn);
        append_filters(out, hazard);
    }
    buffer_printf(out, " --port PORT");
}

void remedy_append_replay(struct buffer *out, const struct hazards *h, const struct hazard *wipe,
                          const struct source *source, const char *path) {
    buffer_printf(out, "cairn-recover replay ");
    text_append_shell_path(out, path);
    buffer_printf(out, " --to without-%" PRIu64 " --skip %" PRIu64, wipe->first_lsn,
                  wipe->first_lsn);
    if (wipe->replay_end) buffer_printf(out, " --until lsn:%" PRIu64, wipe->replay_end);
    uint32_t highest_db = MAX(h->highest_db, source->highest_stored_db);
    if (highest_db >= source->engine->settings.databases)
        buffer_printf(out, " --databases %" PRIu64, (uint64_t)highest_db + 1);
}
