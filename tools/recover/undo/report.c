#include "tools/recover/undo/report.h"

#include <inttypes.h>

#include "base/text.h"

enum { PREVIEWED_KEYS = 20 };

static void name_library_changes(struct session *s, const struct changes *changes) {
    struct buffer line = {0};
    append_way_back_for_libraries(&line, s->source, changes->first_function_lsn);
    observer_log(&s->recovery.observer, SEVERITY_WARNING,
                 "Passing over %s, from LSN %" PRIu64 " on; `%s` puts the libraries back. "
                 "Give it --flush to remove those added since, which is needed if one of them has "
                 "taken a function's name",
                 counted(changes->function_count, "FUNCTION command").text,
                 changes->first_function_lsn, buffer_string(&line));
    buffer_free(&line);
}

void report_selection(struct session *s, const struct changes *changes) {
    json_count(&s->json, "writes", changes->write_count);
    json_count(&s->json, "first_lsn", changes->first_lsn);
    json_count(&s->json, "last_lsn", changes->last_lsn);
    json_count(&s->json, "keys", changes_count(changes));
    if (changes->write_count)
        say(s, COLOUR_PLAIN, "Selected %s to %s, in %s.",
            counted(changes->write_count, "write").text,
            counted(changes_count(changes), "key").text,
            lsn_span(changes->first_lsn, changes->last_lsn).text);
    const struct observer *observer = &s->recovery.observer;
    if (changes->function_count) name_library_changes(s, changes);
    if (changes->unsigned_count && author_filter_is_set(&changes->selection->authors))
        observer_log(observer, SEVERITY_WARNING,
                     "Passing over %s whose author the log does not name",
                     counted(changes->unsigned_count, "write").text);
}

static void say_of_key(struct session *s, enum colour colour, const char *verb, struct db_key key,
                       const char *remark) {
    struct buffer name = {0};
    text_append_word(&name, key.name);
    say(s, colour, "%s db%" PRIu32 " %s%s%s", verb, key.db, buffer_string(&name),
        remark[0] ? ": " : "", remark);
    buffer_free(&name);
}

static void explain_leaving(const struct plan *plan, size_t index, struct buffer *out) {
    const struct later_write *obstacle = plan_obstacle(plan, index);
    enum key_fate fate = plan_fate(plan, index);
    if (fate == FATE_TOO_BIG)
        buffer_printf(out, "its %s do not fit client-query-buffer-limit, or 1 GiB",
                      format_size(changes_at(plan->changes, index)->before.payload.size).text);
    else if (fate == FATE_TOO_BUSY)
        buffer_printf(out, "it keeps changing");
    else if (obstacle == &plan->gap)
        buffer_printf(out, "it may have been written in a gap of the history, up to LSN %" PRIu64,
                      obstacle->lsn);
    else
        buffer_printf(out, "written since, at LSN %" PRIu64 ": %s", obstacle->lsn, obstacle->what);
}

static void list_left_keys(struct session *s, const struct plan *plan, const char *verb) {
    struct buffer reason = {0};
    json_begin_array(&s->json, "left_keys");
    for (size_t i = 0; i < changes_count(plan->changes); i++) {
        enum key_fate fate = plan_fate(plan, i);
        if (fate != FATE_LEFT && fate != FATE_TOO_BIG && fate != FATE_TOO_BUSY) continue;
        struct db_key key = changes_at(plan->changes, i)->key;
        reason.size = 0;
        explain_leaving(plan, i, &reason);
        say_of_key(s, COLOUR_YELLOW, verb, key, buffer_string(&reason));
        if (!s->wants_json) continue;
        json_begin_object(&s->json, NULL);
        json_count(&s->json, "db", key.db);
        json_bytes(&s->json, "key", key.name);
        if (fate == FATE_LEFT) json_count(&s->json, "lsn", plan_obstacle(plan, i)->lsn);
        json_text(&s->json, "reason", buffer_string(&reason));
        json_end_object(&s->json);
    }
    json_end_array(&s->json);
    buffer_free(&reason);
}

static void preview(struct session *s, const struct plan *plan) {
    uint64_t count = 0;
    for (size_t i = 0; i < changes_count(plan->changes); i++) {
        enum key_fate fate = plan_fate(plan, i);
        if (fate_is_final(fate) || count++ >= PREVIEWED_KEYS) continue;
        say_of_key(s, COLOUR_PLAIN, fate == FATE_REMOVE ? "Would remove" : "Would restore",
                   changes_at(plan->changes, i)->key,
                   fate == FATE_RESTORE_IF_ABSENT ? "if it is still absent" : "");
    }
    if (count > PREVIEWED_KEYS)
        say(s, COLOUR_PLAIN, "... and %s more; cairn-aof diff shows them all, with their values.",
            format_count(count - PREVIEWED_KEYS).text);
}

static struct undo_counts count_fates(const struct plan *plan, bool is_dry_run) {
    struct undo_counts counts = {0};
    for (size_t i = 0; i < changes_count(plan->changes); i++) {
        enum key_fate fate = plan_fate(plan, i);
        if (is_dry_run && !fate_is_final(fate))
            fate = fate == FATE_REMOVE ? FATE_REMOVED : FATE_RESTORED;
        counts.by_fate[fate]++;
        counts.forced += plan->forces && (fate == FATE_RESTORED || fate == FATE_REMOVED) &&
                         plan_obstacle(plan, i);
        counts.expired += plan_has_expired(plan, i) && fate != FATE_LEFT;
    }
    return counts;
}

struct undo_counts report_outcome(struct session *s, const struct plan *plan, bool is_dry_run) {
    struct undo_counts counts = count_fates(plan, is_dry_run);
    const uint64_t *of = counts.by_fate;
    if (is_dry_run) preview(s, plan);
    list_left_keys(s, plan, is_dry_run ? "Would leave" : "Left");
    json_boolean(&s->json, "dry_run", is_dry_run);
    json_count(&s->json, "restored", of[FATE_RESTORED]);
    json_count(&s->json, "removed", of[FATE_REMOVED]);
    json_count(&s->json, "unchanged", of[FATE_UNCHANGED]);
    json_count(&s->json, "left", of[FATE_LEFT]);
    json_count(&s->json, "forced", counts.forced);
    json_count(&s->json, "expired", counts.expired);

    say(s, COLOUR_GREEN, "%s %s and %s %s.", is_dry_run ? "Would restore" : "Restored",
        counted(of[FATE_RESTORED], "key").text, is_dry_run ? "remove" : "removed",
        format_count(of[FATE_REMOVED]).text);
    if (of[FATE_UNCHANGED])
        say(s, COLOUR_PLAIN, "Nothing to do for %s.", counted(of[FATE_UNCHANGED], "key").text);
    if (counts.expired)
        say(s, COLOUR_PLAIN, "Not brought back: %s whose old deadline has passed.",
            counted(counts.expired, "key").text);
    if (counts.forced)
        say(s, COLOUR_YELLOW, "That overwrites later writes to %s.",
            counted(counts.forced, "key").text);
    if (of[FATE_LEFT])
        say(s, COLOUR_YELLOW, "%s %s with later writes, which --force would overwrite.",
            is_dry_run ? "Would leave" : "Left", counted(of[FATE_LEFT], "key").text);
    return counts;
}
