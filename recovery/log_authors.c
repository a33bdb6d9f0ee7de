#include "recovery/log_authors.h"

#include "engine/core/effects.h"

static void read_credits(struct roster *roster, const struct aof_frame *frame) {
    roster_read(roster, payload_credits(frame->payload), frame->first_lsn, frame->lsn_count);
}

static void catch_up(struct log_authors *a, uint64_t from_lsn, uint64_t until_lsn) {
    struct aof_reader_options options = a->log;
    options.from_lsn = from_lsn;
    struct aof_reader *reader;
    struct aof_frame frame;
    struct error ignored; /* Damage is for the reader of the frames to report. */
    if (aof_reader_open(a->fs, &options, &reader, &ignored) != STATUS_OK) return;
    while (aof_reader_next(reader, &frame, &ignored) == STATUS_OK && frame.first_lsn < until_lsn)
        read_credits(&a->roster, &frame);
    aof_reader_close(reader);
}

void log_authors_enter(struct log_authors *a, const struct aof_frame *frame) {
    const struct roster *known = &a->roster;
    uint64_t roster_lsn = credits_roster_lsn(payload_credits(frame->payload), frame->first_lsn);
    bool is_known = roster_lsn == known->first_lsn;
    bool lacks_frames = roster_lsn && roster_lsn != frame->first_lsn &&
                        !(is_known && known->next_lsn == frame->first_lsn);
    if (lacks_frames && (is_known || roster_lsn != a->sought_lsn)) {
        bool is_ahead = is_known && known->next_lsn < frame->first_lsn;
        a->sought_lsn = roster_lsn;
        catch_up(a, is_ahead ? known->next_lsn : roster_lsn, frame->first_lsn);
    }
    read_credits(&a->roster, frame);
}

void log_authors_free(struct log_authors *a) {
    roster_free(&a->roster);
}
