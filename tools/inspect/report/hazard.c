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
    const char *verbs[] = {"deleted", hazard->may_have_created ? "set" : "overwrote", "edited"};
    const uint64_t counts[] = {hazard->deleted, hazard->overwritten, hazard->edited};
    uint64_t left = hazard_key_count(hazard);
    size_t start = out->size;
    if (left == 0) buffer_append(out, buffer_slice(&hazard->text));
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] == 0) continue;
        left -= counts[i];
        if (out->size == start)
            buffer_printf(out, "%c%s %s", ascii_upper((uint8_t)verbs[i][0]), verbs[i] + 1,
                          counted(counts[i], "key").text);
        else
            buffer_printf(out, "%s %s %s", left ? "," : " and", verbs[i],
                          format_count(counts[i]).text);
    }
}

void hazard_append_author(struct buffer *out, const struct hazard *hazard) {
    struct author author = hazard_author(hazard);
    author_append_text(out, &author);
    if (hazard->connections > 1)
        buffer_printf(out, " and %s", counted(hazard->connections - 1, "more connection").text);
}
