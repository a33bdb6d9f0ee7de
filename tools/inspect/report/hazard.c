#include "tools/inspect/report/hazard.h"

#include "base/cli/format.h"
#include "recovery/author_filter.h"

struct hazard hazard_begin(const struct change *c, uint64_t lacks_through) {
    struct hazard hazard = {.first_lsn = c->lsn,
                            .last_lsn = c->lsn,
                            .first_ms = c->time_ms,
                            .last_ms = c->time_ms,
                            .db = c->db,
                            .lacks_through = lacks_through};
    change_append_name(&hazard.text, c);
    author_encode(&hazard.author, &c->author);
    return hazard;
}

void hazard_free(struct hazard *hazard) {
    buffer_free(&hazard->text);
    buffer_free(&hazard->author);
}

void hazard_append_title(struct buffer *out, const struct hazard *hazard) {
    struct short_text deleted = counted(hazard->deleted, "key");
    if (hazard->deleted && hazard->overwritten)
        buffer_printf(out, "Deleted %s and %s %s", deleted.text,
                      hazard->may_have_created ? "set" : "overwrote",
                      format_count(hazard->overwritten).text);
    else if (hazard->deleted)
        buffer_printf(out, "Deleted %s", deleted.text);
    else if (hazard->overwritten)
        buffer_printf(out, "%s %s", hazard->may_have_created ? "Set" : "Overwrote",
                      counted(hazard->overwritten, "key").text);
    else
        buffer_append(out, buffer_slice(&hazard->text));
}

void hazard_append_author(struct buffer *out, const struct hazard *hazard) {
    struct author author = hazard_author(hazard);
    author_append_text(out, &author);
    if (hazard->connections > 1)
        buffer_printf(out, " and %s", counted(hazard->connections - 1, "more connection").text);
}
