/* What one client asked and was answered, for the reply oracle to read after a crash. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* What the last reply of an exchange shows. Those before SHOWS_SYNC can be run again. */
enum exchange_kind {
    SHOWS_DATA,
    SHOWS_WATCHED_DATA, /* begins with WATCH and ends with EXEC */
    SHOWS_RELAXED_DATA, /* which a power cut may take */
    SHOWS_SYNC,         /* WAITAOF */
    SHOWS_ITS_ARGUMENT, /* ECHO */
    SHOWS_NOTHING,
};

/* A request, or a few that belong together, as from MULTI to EXEC. */
struct exchange {
    enum exchange_kind kind;
    size_t start, end; /* in `requests` */
    size_t request_count;
};

/* When the server had made `offset` bytes of output, the data was at `lsn` and the clock at
 * `wall_us`. What follows was made at that LSN or later, and at that time. */
struct moment {
    size_t offset;
    uint64_t lsn;
    int64_t wall_us;
};

/* All zeros, but for `protocol`, is an empty one. */
struct transcript {
    unsigned protocol;
    bool is_monitor;         /* Its lines count as messages. */
    struct buffer requests;  /* in RESP */
    struct buffer exchanges; /* of struct exchange */
    struct buffer moments;   /* of struct moment, by offset */
};

void transcript_free(struct transcript *t);
void transcript_note_moment(struct transcript *t, struct moment now);

/* A whole exchange's replies, or a message to a subscriber. */
struct answer {
    const struct exchange *exchange; /* NULL for a message */
    struct slice last;               /* the last reply, or the message */
    bool was_refused;                /* in some part, for a reason that is not in the data */
    struct moment first_moment, last_moment;
};

/* Splits `output` into `answers`, an array of struct answer, as far as they are whole. Returns
 * false if it is not RESP, or has more replies than there were requests. */
MUST_USE bool transcript_read(const struct transcript *t, struct slice output,
                              struct buffer *answers);
/* How many of the exchanges have had all their replies. */
size_t transcript_count_answered(const struct transcript *t, struct slice output);

/* Takes the next request of an exchange, or a message, as `words`, an array of struct slice. */
void transcript_take_words(struct cursor *in, struct buffer *words);
/* Takes one reply with all its items. Fails `in` if it is not whole. */
struct slice transcript_take_reply(struct cursor *in);
