#include "tools/recover/findings.h"

#include <inttypes.h>

#include "engine/script/function.h"

void report_recovery(struct session *s, const struct recovery_report *r) {
    if (r->from_checkpoint) {
        json_count(&s->json, "checkpoint_lsn", r->checkpoint_lsn);
        say(s, COLOUR_PLAIN, "Loaded %s from the checkpoint at LSN %" PRIu64 ".",
            counted(r->checkpoint_keys, "key").text, r->checkpoint_lsn);
    } else {
        json_text(&s->json, "checkpoint_lsn", NULL);
    }
    if (r->replayed_lsns)
        say(s, COLOUR_PLAIN, "Replayed %s of the log, through LSN %" PRIu64 ".",
            counted(r->replayed_lsns, "LSN").text, r->lsn);
    json_count(&s->json, "replayed_lsns", r->replayed_lsns);
    json_count(&s->json, "lsn", r->lsn);
    json_count(&s->json, "keys", r->keys);
}

void report_records(struct session *s, const char *json_name, const char *heading,
                    const struct record_list *list) {
    if (list->count) say(s, COLOUR_BOLD, "%s (%s):", heading, counted(list->count, "command").text);
    json_begin_object(&s->json, json_name);
    json_count(&s->json, "count", list->count);
    json_begin_array(&s->json, "commands");
    for (size_t i = 0; i < ARRAY_COUNT(&list->items, struct listed_record); i++) {
        const struct listed_record *item = &ARRAY_ITEMS(&list->items, struct listed_record)[i];
        json_begin_object(&s->json, NULL);
        json_count(&s->json, "lsn", item->lsn);
        json_count(&s->json, "db", item->db);
        json_text(&s->json, "command", item->command);
        json_text(&s->json, "reason", item->reply);
        json_end_object(&s->json);
        if (i < LISTED_IN_TEXT)
            say(s, COLOUR_PLAIN, "  LSN %" PRIu64 ", db %" PRIu32 ": %s%s%s", item->lsn, item->db,
                item->command, item->reply ? " -> " : "", item->reply ? item->reply : "");
    }
    json_end_array(&s->json);
    json_end_object(&s->json);
    if (list->count > LISTED_IN_TEXT) say(s, COLOUR_PLAIN, "  ... --json lists more");
}

void report_gap(struct session *s, const struct log_gap *gap) {
    uint64_t count = gap->last_lsn + 1 - gap->first_lsn;
    struct short_text span = lsn_span(gap->first_lsn, gap->last_lsn);
    json_begin_object(&s->json, NULL);
    json_count(&s->json, "first_lsn", gap->first_lsn);
    json_count(&s->json, "lsn_count", count);
    json_boolean(&s->json, "unlogged", gap->unlogged);
    json_text(&s->json, "file", gap->file.text);
    json_count(&s->json, "offset", gap->offset);
    json_text(&s->json, "cause", gap->cause);
    json_end_object(&s->json);
    if (gap->unlogged)
        say(s, COLOUR_PLAIN, "  %s: %s", span.text, log_gap_excuse(gap));
    else
        say(s, COLOUR_RED, "  %s: byte %" PRIu64 ": %s; %s lost", gap->file.text, gap->offset,
            gap->cause, count ? span.text : "no LSN");
}

/* `library` has been denied its functions, so they are compiled again to learn their names. */
static void name_rival(struct session *s, struct libraries *all, struct library *library) {
    struct buffer ignored = {0};
    bool compiles = library_compile(all, library, false, &ignored);
    for (size_t i = 0; compiles && i < library_function_count(library); i++) {
        const struct function *f = library_function(library, i);
        const struct function *rival = table_get(&all->set.functions, f->folded_name);
        if (!rival) continue;
        observer_log(&s->recovery.observer, SEVERITY_WARNING,
                     "The libraries %.*s and %.*s both have the function %s, so cairn gives one "
                     "of them no functions, and Redis refuses the data. FUNCTION DELETE the "
                     "wrong one, and load the other again with REPLACE",
                     SLICE_ARGS(rival->library->name), SLICE_ARGS(library->name), f->script.name);
        break;
    }
    library_drop_functions(all, library);
    buffer_free(&ignored);
}

void warn_of_function_clashes(struct session *s) {
    struct libraries *all = s->recovery.engine->libraries;
    if (all->set.by_name.count < 2) return;
    libraries_compile(all);
    struct table_iterator it = {0};
    for (struct library *library; (library = table_next(&all->set.by_name, &it));)
        if (library_function_count(library) == 0) name_rival(s, all, library);
}
