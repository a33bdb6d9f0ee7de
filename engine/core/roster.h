/* How the log says who made each record. docs/formats.md has the bytes.
 *
 * A payload ends with its *credits*, which say at which records the author changes. They stand
 * apart from the records so as not to spoil what lz4 makes of those. An author is described once
 * and then known by a number. The numbering is a *roster*, and lasts for a run of payloads. Each
 * payload says where its roster began, so a reader that starts in the middle knows how far to go
 * back. */
#pragma once

#include "engine/core/author.h"

/* ---- Writing ---- */

/* An author, as the writer knows it. Start from all zeros but for `kind`, and perhaps `describe`.
 */
struct signature {
    enum author_kind kind;
    /* Gives author_encode the author, texts and all. It is called about once a roster. */
    void (*describe)(const struct signature *signature, struct buffer *out);
    uint64_t serial; /* the writer's */
};

/* Call when what `describe` would say has changed. */
static inline void signature_renew(struct signature *signature) {
    signature->serial = 0;
}

struct roster_writer {
    bool is_open; /* The next payload may continue the roster. */
    uint64_t first_lsn;
    uint64_t base_serial, last_serial; /* An author's number is its serial less the base. */
    struct buffer successors; /* of uint64_t, by number: the serial that came next last time */
    uint64_t payload_bytes, description_bytes;

    uint64_t current_serial;  /* of the last record's author */
    uint64_t run;             /* records since that author came, or since the payload began */
    struct buffer steps;      /* of this payload */
    uint64_t stride;          /* as they leave it */
    unsigned as_before_count; /* in the last of them */
};

/* Before a payload's first record. */
void roster_writer_begin_payload(struct roster_writer *w, uint64_t first_lsn);
void roster_writer_change_author(struct roster_writer *w, struct signature *signature);

/* For each record. */
static inline void roster_writer_sign(struct roster_writer *w, struct signature *signature) {
    w->run++;
    if (signature->serial != w->current_serial) roster_writer_change_author(w, signature);
}

/* The most that roster_writer_store_credits writes. */
static inline size_t roster_writer_credits_bound(const struct roster_writer *w) {
    return w->steps.size + 2 * VARINT_MAX_SIZE;
}

/* Returns the end of what it wrote. More records may follow, and then it is called again. */
uint8_t *roster_writer_store_credits(const struct roster_writer *w, uint64_t first_lsn,
                                     uint8_t *to);
/* Once the payload has been taken, with records of this size. */
void roster_writer_end_payload(struct roster_writer *w, size_t size);
void roster_writer_free(struct roster_writer *w);

/* ---- Reading ---- */

/* Takes the credits off the end of a payload that has some. False if they cannot be there. */
MUST_USE bool credits_split(struct slice *payload, struct slice *credits);
/* The LSN at which the roster of these credits began; 0 if they are empty or malformed. */
uint64_t credits_roster_lsn(struct slice credits, uint64_t first_lsn);

/* Start from all zeros. It takes any bytes; what it cannot follow has an unknown author. */
struct roster {
    uint64_t first_lsn, next_lsn; /* of what it has followed without a break; 0 for nothing */
    struct buffer descriptions;
    struct buffer entries; /* one for each author */
    uint64_t last_number;  /* of the author of the payload's last record */

    struct buffer changes; /* in the payload */
    size_t next_change;
    uint64_t records; /* that roster_next has been called for */
    struct author author;
};

/* Give it the credits of each payload in turn, from where their roster began. */
void roster_read(struct roster *r, struct slice credits, uint64_t first_lsn, uint32_t unit_count);
/* The author of that payload's next record. Never NULL; good until the next call of either. */
const struct author *roster_next(struct roster *r);
void roster_free(struct roster *r);
